"""The stages that take a study's stimuli to one model's tokens, and those to its states."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from probegrid.jobs.hashes import sha256
from probegrid.jobs.records import earlier_record
from probegrid.jobs.stage import EXTENT, RUN, Code, File, Needs, Output, RunStage, once
from probegrid.sites import RESIDUAL, Site
from probegrid.stages.models import TOKENS_PER_WORD, EngineSetup, FetchModel, running
from probegrid.stages.runs import Run
from probegrid.stages.stimuli import write_dropped
from probegrid.stimuli.records import Corpus, PairTable
from probegrid.stimuli.storage import read_stimuli
from probegrid.tokens.items import Items
from probegrid.tokens.layout import Layout
from probegrid.tokens.tokenised import Tokenisation, Tokenised, check_tokenised
from probegrid.tokens.tokenizer import Tokenizer
from probegrid.tokens.trials import save_trials
from probegrid.tokens.units import with_units


@dataclass(frozen=True, kw_only=True)
class Tokenise(RunStage, name="tokenise"):
    """The stimuli in one model's tokens, less those that cannot be aligned."""

    stimuli: File
    tokenizer: File
    code: Code
    settings: Tokenisation
    supervised: bool
    split_by: str | None
    # Its key without `supervised`, which adds checks and changes no token.
    tokens_key: str = field(default="", metadata=EXTENT)

    measures = True
    items = Output(RUN + "/tokens/items.json")
    layout = Output(RUN + "/tokens/layout.npz")
    trials = Output(RUN + "/tokens/trials.json")
    dropped = Output(RUN + "/dropped.tsv")
    warnings = Output(RUN + "/tokens/warnings.txt")
    start_record = Output(RUN + "/tokens/start_token.txt")  # The token's name, or empty.

    @classmethod
    @once
    def plan(cls, run: Run) -> Self:
        study, methods = run.study, map(run.methods.intervention, run.study.interventions)
        reads_regions = study.is_probed or any(method.cached for method in methods)
        job = cls(
            **run.names,
            stimuli=run.origin.job.stimuli,
            tokenizer=FetchModel.plan(run).tokenizer,
            code=Code.of(run.kind.tokens),
            settings=Tokenisation(
                target=study.target,
                unequal=study.unequal,
                both_directions=study.both_directions,
                size=study.size.model_dump(),
                seed=study.seed,
                pooling=study.pooling,
                spacing=study.spacing,
                start_token=run.start_token,
                chat=run.chat,
                folds=study.folds,
                cut_at_difference=run.survey.cut_at_difference,
                every_trial=bool(study.transfer) or not all(s.held_out for s in study.discover),
                keeps_lead=reads_regions or not study.has_prompts,
                prompts=study.has_prompts,
                positions=len(run.survey.regions) - 2 if study.regions == "tokens" else 0,
            ),
            supervised=False,
            split_by=study.split_by,
            needs=Needs.reading(run.survey.sentences + sum(run.survey.items.values())),
        )
        # A study that would fit something with nothing to train on has been refused by now.
        supervised = run.fits_labels and bool(study.folds or run.survey.items["train"])
        return replace(job, supervised=supervised, tokens_key=job.key)

    def key_of(self, role: str) -> str:
        return self.key if role == "warnings" else self.tokens_key

    @classmethod
    def finals(cls, runs: Sequence[Run]) -> Iterable[File]:
        return [cls.plan(run).dropped for run in runs]

    def tokenise(self, stimuli: PairTable | Corpus, tokenizer: Tokenizer) -> Tokenised:
        """The work without its files, which `probegrid check` does too."""
        tokenised: Tokenised = self.code.load()(stimuli, tokenizer, self.settings)
        warnings, test = (
            check_tokenised(tokenised, self.supervised),
            tokenised.trials.get("test", []),
        )
        items = with_units(tokenised.items, test, stimuli, self.settings.target, self.split_by)
        return replace(tokenised, items=items, warnings=warnings)

    def run(self) -> None:
        done = self.tokenise(read_stimuli(self.stimuli.path), Tokenizer.load(self.tokenizer.path))
        done.items.save(self.draft(self.items))
        done.rows.finish().save(self.draft(self.layout))
        save_trials(done.trials, self.draft(self.trials))
        write_dropped(self.draft(self.dropped), done.dropped)
        self.draft(self.start_record).write_text(done.start, encoding="utf-8")
        for text in done.warnings:
            logging.warning("%s", text)
        lines = "".join(f"{text}\n" for text in done.warnings)
        self.draft(self.warnings).write_text(lines, encoding="utf-8")


@dataclass(frozen=True, kw_only=True)
class Extract(RunStage, name="extract"):
    """One component's cache at every layer, from one pass. `outputs` has them by layer."""

    stimuli: File
    items: File
    layout: File
    engine: EngineSetup
    blocks: int
    width: int
    dtype: str
    component: str = RESIDUAL
    units: int = 0

    reuses = True
    caches = Output(
        RUN + "/activations/{component}/layer_{layer}.h5", RUN + "/activations/layer_{layer}.h5"
    )

    @classmethod
    @once
    def plan(cls, run: Run, component: str) -> Self:
        tokens = Tokenise.plan(run)
        return cls(
            **run.names,
            stimuli=tokens.stimuli,
            items=tokens.items,
            layout=tokens.layout,
            engine=EngineSetup.plan(run),
            blocks=run.card.blocks,
            width=run.card.width,
            dtype=run.config.cache_dtype,
            needs=running(run, run.survey.sentences * run.survey.words * TOKENS_PER_WORD),
            component=component,
            units=run.units.get(component, 0),
        )

    @property
    def sites(self) -> list[Site]:
        """What each output holds. Only the residual stream has a layer 0."""
        layers = range(self.component != RESIDUAL, self.blocks + 1)
        return [Site.at(layer, self.component) for layer in layers]

    @cached_property
    def outputs(self) -> list[File]:
        paths = (Extract.caches.path({**self.place, "layer": site.layer}) for site in self.sites)
        return [File(path, self.key, self) for path in paths]

    def run(self) -> None:
        from probegrid.activations.earlier import Earlier
        from probegrid.activations.extraction import fill_caches

        layout, items = Layout.load(self.layout.path), Items.load(self.items.path)
        origin = {
            "model": self.engine.checkpoint.source,
            "revision": self.engine.checkpoint.revision,
            "precision": self.engine.precision,
            "stimuli_sha256": sha256(self.stimuli.path),
            "key": self.key,
        }
        engine = self.engine.start(sample=layout.ids[slice(*layout.bounds[-2:])].tolist())
        drafts = [self.draft(cache) for cache in self.outputs]
        inside, width = [], self.width
        if self.component != RESIDUAL:  # A block's units together need not be as wide as the model.
            engine.require(inside := self.sites)
            ids = engine.indices(layout.ids[None, : layout.bounds[1]])
            width = engine.values(ids, inside[:1])[inside[0]].shape[-1]
            origin["heads"] = str(self.units)
        record = earlier_record(self)
        earlier = Earlier([*map(self.earlier, self.outputs)], record.key) if record else None
        rest = width, self.dtype, origin, self.journal, inside, earlier
        fill_caches(engine, layout, items, drafts, *rest)


def cache_of(run: Run, site: Site) -> File:
    """The cache of a site's component and layer."""
    job = Extract.plan(run, site.component)
    return job.outputs[job.sites.index(site.whole)]
