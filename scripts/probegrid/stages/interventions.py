"""The stages that edit a model's states and score its answers."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self
from zipfile import BadZipFile

from probegrid.config.schema import Linear, Mlp
from probegrid.interventions.outcomes import READ, Outcomes, baseline_scores, cell_scores
from probegrid.interventions.scope import Design
from probegrid.interventions.stopping import Decided, Schedule
from probegrid.jobs.stage import EXTENT, RUN, Code, File, Needs, Output, RunStage, once
from probegrid.scores.betting import risk_per_bound
from probegrid.scores.intervals import TAIL
from probegrid.scores.tidy import UNTOUCHED, Score, write_scores
from probegrid.sites import RESIDUAL, Site
from probegrid.stages.activations import Tokenise, cache_of
from probegrid.stages.models import TOKENS_PER_WORD, EngineSetup, running
from probegrid.stages.probes import FitProbe, probed_cells, stored_at
from probegrid.stages.runs import Run
from probegrid.stimuli.prompts import LISTED
from probegrid.studies.series import Member
from probegrid.tokens.answers import AnswerKey, answer_key
from probegrid.tokens.items import Items
from probegrid.tokens.layout import Layout
from probegrid.tokens.rivals import Rivals, rival_keys
from probegrid.tokens.tokenizer import Tokenizer
from probegrid.tokens.trials import Trial, load_trials
from probegrid.tokens.twins import check_trials
from probegrid.usage import CLOCK

if TYPE_CHECKING:
    from probegrid.interventions.experiment import Experiment

# In paths, the study's own answers, as opposed to those of a control.
_OWN = "study"
# Training a direction costs about as much as scoring this many items.
_TRAINING_ITEMS = 4000


@dataclass(frozen=True, kw_only=True)
class SpellAnswers(RunStage, name="answers"):
    """Each trial's right and wrong answers, in one model's tokens."""

    answer_set: str
    words: str | dict[str, list[str]]
    seed: int
    spacing: str
    word_boundary: bool
    patched: bool  # Then twins must differ where the target is predicted.
    items: File
    trials: File
    tokenizer: File

    measures = True
    answers = Output(RUN + "/tokens/answers.{answer_set}.json")
    rivals = Output(RUN + "/tokens/rivals.{answer_set}.json")

    @classmethod
    @once
    def plan(cls, run: Run, answer_set: str) -> Self:
        tokens = Tokenise.plan(run)
        return cls(
            **run.names,
            answer_set=answer_set,
            words=run.study.answers if answer_set == _OWN else answer_set,
            seed=run.study.seed,
            spacing=run.study.spacing,
            word_boundary=run.study.word_boundary,
            patched=bool(run.interventions),
            items=tokens.items,
            trials=tokens.trials,
            tokenizer=tokens.tokenizer,
        )

    def run(self) -> None:
        splits = load_trials(self.trials.path).values()
        # With folds, the training trials are test trials too.
        trials = list({trial.item: trial for split in splits for trial in split}.values())
        items, tokenizer = Items.load(self.items.path), Tokenizer.load(self.tokenizer.path)
        check_trials(trials if self.patched else [], items)

        def spell(trials: Sequence[Trial], labels: Sequence[str]) -> AnswerKey:
            settings = self.seed, self.spacing, self.word_boundary
            return answer_key(self.words, trials, labels, tokenizer, *settings)

        spell(trials, items.labels).save(self.draft(self.answers))
        rival_keys(self.words, trials, items.labels, spell).save(self.draft(self.rivals))


@dataclass(frozen=True, kw_only=True)
class AnswerStage(RunStage):
    """A stage that has the model answer, starting from the `caches` where it can."""

    stimuli: File
    items: File
    layout: File
    trials: File
    answers: File
    tokenizer: File
    caches: list[tuple[Site, File]]
    engine: EngineSetup
    metrics: dict[str, Code]

    reuses = True

    @classmethod
    def of(cls, run: Run, answer_set: str, cached: set[Site], /, **fields: Any) -> Self:
        """The job that reads the caches of some whole sites, with its stage's own `fields`."""
        tokens = Tokenise.plan(run)
        return cls(
            **run.names,
            stimuli=tokens.stimuli,
            items=tokens.items,
            layout=tokens.layout,
            trials=tokens.trials,
            answers=SpellAnswers.plan(run, answer_set).answers,
            tokenizer=tokens.tokenizer,
            caches=[(site, cache_of(run, site)) for site in sorted(cached)],
            engine=EngineSetup.plan(run),
            metrics={metric.name: Code.of(metric.code, metric.reads) for metric in run.metrics},
            **fields,
        )

    @contextmanager
    def opened(self, *methods: Code) -> "Iterator[Experiment]":
        """The job's inputs, with its caches open. `methods` will be given them."""
        from probegrid.activations.cache import open_cache
        from probegrid.engines.engine import Stored
        from probegrid.interventions.calls import with_metrics
        from probegrid.interventions.experiment import Experiment
        from probegrid.interventions.rows import Rows

        items, trials = Items.load(self.items.path), load_trials(self.trials.path)
        key, table = AnswerKey.load(self.answers.path), Rows(self.stimuli.path, items)
        sees_rows = any(code.is_plugin for code in (*methods, *self.metrics.values()))
        known = []
        with suppress(OSError, ValueError, EOFError, BadZipFile):
            known = [Outcomes.load(self.earlier(self.outputs[0]))]
        with ExitStack() as files:
            caches = {
                site: files.enter_context(open_cache(file.path, site.layer, file.key))
                for site, file in self.caches
            }
            readers = {s: cache.states for s, cache in caches.items() if s.component == RESIDUAL}
            layout = Layout.load(self.layout.path)
            yield Experiment(
                start=self.engine.start,
                train=trials["train"],
                test=trials["test"],
                rest=trials.get("rest", ()),
                tokenizer=partial(Tokenizer.load, self.tokenizer.path),
                key=key,
                readout=with_metrics(key, {n: f.load() for n, f in self.metrics.items()}, table),
                items=items,
                table=table,
                known=known,
                context=[table.content] * sees_rows,
                stored=Stored(layout.whole_sentences(), readers, layout.lead())
                if readers
                else Stored(),
                caches=caches,
            )


@dataclass(frozen=True, kw_only=True)
class Baseline(AnswerStage, name="baseline"):
    """Each test item's outcome under the untouched model, and under a full swap."""

    answer_set: str
    rivals: File
    patched: bool
    # As `task_cautions` takes them, for the study's own answers.
    cautions: tuple[bool, bool] | None = field(compare=False)

    outcomes = Output(RUN + "/sweeps/untouched.{answer_set}.npz")

    @classmethod
    @once
    def plan(cls, run: Run, answer_set: str) -> Self:
        return cls.of(
            run,
            answer_set,
            {Site.at(run.card.blocks)} if _is_extracted(run) else set(),
            patched=bool(run.interventions),
            cautions=task_kind(run) if answer_set == _OWN and run.trained else None,
            answer_set=answer_set,
            rivals=SpellAnswers.plan(run, answer_set).rivals,
            needs=running(run, _tokens(run)),
        )

    def run(self) -> None:
        from probegrid.interventions import sweep

        with self.opened() as given:
            task, rivals = (
                replace(given.task(), patched=self.patched),
                Rivals.load(self.rivals.path),
            )
            outcomes = sweep.with_full_swap(task, sweep.run_baseline(task))
            outcomes = sweep.with_preferred(task, outcomes, given.items.labels, rivals)
        outcomes.save(self.draft(self.outcomes))
        if self.cautions:  # The sweeps may take hours, and all wait for this job.
            from probegrid.verdicts.cautions import task_cautions

            for text in task_cautions([*baseline_scores(outcomes, given.items)], *self.cautions):
                logging.warning("%s", text)


def task_kind(run: Run) -> tuple[bool, bool]:
    """Whether an answer is one word, which may be unlikely, and whether it is all the rest."""
    endings = run.survey.cut_at_difference and run.study.target == "TARGET"
    return run.is_answered and run.study.answers in ("pair", "surprisal", LISTED), endings


def _is_extracted(run: Run) -> bool:
    """Whether some job needs the caches. The untouched model's answers alone are not worth one."""
    methods = map(run.methods.intervention, run.interventions)
    return any(method.cached or not method.whole for method in methods) or run.study.is_probed


@dataclass(frozen=True, kw_only=True)
class Sweep(AnswerStage, name="sweep"):
    """Each test item's outcome under one method, in the cells of one `layer` or else in all."""

    method: str  # As in file names.
    layer: int | None = None
    code: Code
    design: Design
    probes: list[tuple[Site, File]]
    uses: dict[str, Code]
    classifiers: dict[str, tuple[Code, Linear | Mlp | None]]
    risk: float
    baseline: File
    seed: int
    tolerance: float | None = field(metadata=EXTENT)
    stop: Decided | None = field(metadata=EXTENT)

    outcomes = Output(RUN + "/sweeps/{method}/{layer}.npz", RUN + "/sweeps/{method}/all.npz")

    @classmethod
    @once
    def plan(cls, run: Run, name: str, layer: int | None) -> Self:
        method, design = run.methods.intervention(name), run.design(name)
        cached, needs = set[Site](), running(run, _tokens(run) * design.passes)
        if layer is not None:
            design = replace(design, scope=replace(design.scope, layers=[layer]))
            cached = _cached_sites(run, design.scope.sites(), method.cached)
            trainings = (run.study.folds or 1) if method.trains else 0
            tokens = _tokens(run, trainings * _TRAINING_ITEMS) * len(design.scope.cells())
            needs = running(run, tokens, 1 - min(cached).layer / run.card.blocks)
        known, kinds = run.methods.interventions, run.methods.probes
        used = [known[name] for name in design.uses if name in known and known[name].direction]
        probes = [kinds[name] for name in design.uses if name in kinds]
        if method.whole and method.cached:
            cached = _cached_sites(run, design.scope.sites(), True)
        # A method that is given the probes' code fits them itself.
        probe = "" if probes else next(filter(None, (m.probe for m in (method, *used))), "")
        probed = design.scope.sites() if probe else []
        return cls.of(
            run,
            method.answers or _OWN,
            cached,
            method=_file_name(name),
            layer=layer,
            code=Code.of(method.code, method.reads),
            design=design,
            probes=[(site, FitProbe.plan(run, probe, site).probe) for site in probed],
            uses={m.name: Code.of(m.code, m.reads) for m in used},
            classifiers={
                p.name: (Code.of(p.code, p.reads), getattr(run.study, p.settings, None))
                for p in probes
            },
            risk=risk_per_bound(count_claims(run)) if probes else TAIL,
            baseline=Baseline.plan(run, method.answers or _OWN).outcomes,
            seed=run.study.seed,
            tolerance=run.model.tolerance,
            stop=stopping(run),
            needs=needs,
        )

    def run(self) -> None:
        from probegrid.probes.calls import fitting

        baseline, function = Outcomes.load(self.baseline.path), self.code.load()
        with self.opened(self.code, *self.uses.values()) as given:
            stops = self.tolerance, self.stop
            outcomes = replace(
                given,
                design=self.design,
                before=baseline.before,
                baseline=baseline,
                interventions={name: code.load() for name, code in self.uses.items()},
                classifiers={n: (fitting(f.load()), o) for n, (f, o) in self.classifiers.items()},
                risk=self.risk,
                seed=self.seed,
                schedule=Schedule(*stops, given.items, self.seed, self.journal, baseline),
                probes={site: stored_at(file.path, site) for site, file in self.probes},
            ).run(function)
        outcomes.save(self.draft(self.outcomes))


def _cached_sites(run: Run, sites: Sequence[Site], fits_on_them: bool) -> set[Site]:
    """The whole sites whose caches an edit at `sites` reads."""
    # The engine starts from the residual stream below a block's component.
    layers = {layer for site in sites for layer in (site.start, site.layer)}
    if run.card.checkpoint.causal and run.config.cache_dtype == "float32":
        # The tokens before a patch are the untouched sentence's, in every layer above.
        layers.update(range(min(layers), run.card.blocks))
    return {*map(Site.at, layers), *(site.whole for site in sites if fits_on_them)}


@dataclass(frozen=True)
class Swept:
    """One method's outcomes, or the untouched model's, and how they are scored."""

    method: str
    outcomes: list[File]
    baseline: File
    restored: bool = False
    fitted: bool = False
    whole: bool = True
    patches: bool = False  # If it does not, it is judged by its errors and not by an effect.

    @classmethod
    @once
    def plan(cls, run: Run, name: str) -> Self:
        if name == UNTOUCHED:
            baseline = Baseline.plan(run, _OWN).outcomes
            return cls(name, [baseline], baseline)
        method = run.methods.intervention(name)
        layers = dict.fromkeys(None if method.whole else c.layer for c in run.scope(name).cells())
        return cls(
            method=name,
            outcomes=[Sweep.plan(run, name, layer).outcomes for layer in layers],
            baseline=Baseline.plan(run, method.answers or _OWN).outcomes,
            restored=run.study.restored and not method.answers,
            fitted=method.learns,
            whole=method.whole,
            patches=method.outcome != READ,
        )

    def load(self) -> list[Outcomes]:
        """The outcomes of each of its jobs."""
        return [Outcomes.load(file.path) for file in self.outcomes]

    def scores(self, items: Items, tail: float = TAIL) -> list[Score]:
        """The scores. Each end of an interval misses with probability `tail`."""
        baseline = Outcomes.load(self.baseline.path)
        if self.method == UNTOUCHED:
            scores = baseline_scores(baseline, items, tail)
        else:
            settings = self.restored, self.fitted, tail
            scores = cell_scores(self.method, self.load(), items, baseline, *settings)
        with CLOCK.mathematics():
            return list(scores)


@dataclass(frozen=True, kw_only=True)
class ScoreSweeps(RunStage, name="score"):
    """One intervention's scores with their intervals, or those of the untouched model."""

    method: str  # As in file names.
    items: File
    swept: Swept

    scores = Output(RUN + "/sweeps/{method}.tsv")

    @classmethod
    @once
    def plan(cls, run: Run, method: str) -> Self:
        cells = 1 if method == UNTOUCHED else len(run.scope(method).cells())
        return cls(
            **run.names,
            method=_file_name(method),
            items=Tokenise.plan(run).items,
            swept=Swept.plan(run, method),
            needs=Needs.reading(run.survey.items["test"] * cells, 400),
        )

    def run(self) -> None:
        write_scores(self.draft(self.scores), self.swept.scores(Items.load(self.items.path)))


@once
def stopping(run: Run) -> Decided | None:
    """When the run's cells are decided, if they stop then. An effect in bits has no bound."""
    if run.model.stop != "decided" or run.study.answers == "surprisal":
        return None
    return Decided(run.study.smallest_effect, risk_per_bound(count_claims(run)))


@once
def claimed_cells(run: Run) -> dict[str, int]:
    """How many of each method's cells the findings choose among, other than by their verdicts."""
    in_series = run.is_answered and isinstance(run.model, Member)
    counts = {UNTOUCHED: int(in_series)}
    for name in run.interventions:
        design, whole = run.design(name), run.methods.intervention(name).whole
        # In the residual stream, an edit has a heat map and no claim.
        cells = sum(whole or cell.component != RESIDUAL for cell in design.scope.cells())
        counts[name] = cells if design.claims is None else design.claims
    return {name: count for name, count in counts.items() if count}


@once
def count_claims(run: Run) -> int:
    """How many intervals share the run's chance of error: its verdicts', and its other claims'."""
    effects = len(run.scope(run.deciding).cells()) if run.deciding else 0
    return effects + len(run.fitted) * len(probed_cells(run)) + sum(claimed_cells(run).values())


def _file_name(method: str) -> str:
    return method.replace(":", ".")  # Not every file system takes a colon.


def _tokens(run: Run, more_items: int = 0) -> float:
    # Answers of several tokens take several passes.
    passes = 1 if run.study.answers in ("english_verb_number", LISTED) else 3
    return (run.survey.items["test"] + more_items) * run.survey.words * TOKENS_PER_WORD * passes
