"""A run is one study on one model, with the regions and layers that the study asks of it."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

from probegrid.config.registry import KINDS, Kind
from probegrid.config.schema import Config, Model, Study
from probegrid.errors import UserError, choose
from probegrid.models.card import Checkpoint, ModelCard
from probegrid.models.commits import moving_name, recorded_revision
from probegrid.models.folder import base_model
from probegrid.models.hub import download_tokenizer
from probegrid.models.source import resolve_model
from probegrid.stages.stimuli import Origin, plan_origins
from probegrid.stimuli.survey import Survey
from probegrid.tokens.tokenizer import MAX_TOKENS, Tokenizer
from probegrid.tokens.trials import MASK
from probegrid.tokens.twins import check_lookalikes
from probegrid.workflow.fingerprints import fingerprint
from probegrid.workflow.hashes import files_hash, remembered


@dataclass(frozen=True, eq=False)
class Run:
    """What every stage's `plan` starts from."""

    config: Config
    study: Study
    model: Model
    card: ModelCard
    origin: Origin
    regions: list[str]  # Those to probe.
    reachable: list[str]  # Those from which an intervention can reach the target.
    layers: list[int]
    untrained: "Run | None" = None  # The same study on this model with random weights.

    @property
    def names(self) -> dict[str, Any]:
        """The wildcards that every job of this run has."""
        return {"study": self.study.name, "model": self.card.name}

    @property
    def kind(self) -> Kind:
        """The study's entry in the registry."""
        return KINDS[self.study.kind]

    @property
    def survey(self) -> Survey:
        """The size and shape of the stimuli."""
        return self.origin.survey

    @property
    def note(self) -> str:
        """A warning for the figures and the report: a stand-in corpus, or shuffled labels."""
        shuffled = " Labels are shuffled." if self.study.shuffle_labels else ""
        return (self.origin.note + shuffled).strip()

    @property
    def trained(self) -> bool:
        """False for a baseline with random weights, which is only probed."""
        return self.card.checkpoint.untrained_seed is None

    @property
    def start_token(self) -> bool | None:
        """The study's `start_token`, or else the model's, or else that of the study's suite."""
        said = (self.study.start_token, self.model.start_token, self.survey.start_token)
        return next((own for own in said if own is not None), None)

    @property
    def interventions(self) -> list[str]:
        """The study's interventions, if they can be done on this model."""
        return self.study.interventions if self.trained and self.reachable else []

    @property
    def fitted(self) -> list[str]:
        """The probes that are scored on the test split. Codelength alone needs none."""
        return self.study.probes if set(self.study.metrics) - {"codelength"} else []

    @property
    def cells(self) -> list[tuple[str, int]]:
        """Each region at each layer."""
        return [(region, layer) for region in self.regions for layer in self.layers]


def make_runs(config: Config) -> list[Run]:
    """Every study on each of its models. An untrained baseline follows its model."""
    models = {model.name: model for study in config.studies for model in study.models}
    cards = {name: card_of(model) for name, model in models.items()}
    runs: list[Run] = []
    for study, origin in zip(config.studies, plan_origins(config), strict=True):
        study = study.model_copy(update={"answers": study.answers or origin.survey.answers})
        for model in study.models:
            card = cards[model.name]
            if study.pooling == "first" and card.checkpoint.causal:
                raise UserError(
                    f"Study {study.name}: in {card.name}, a causal model, the first token sees "
                    "nothing of the sentence. Set `pooling` to last or mean, or remove it."
                )
            regions, reachable = _regions(study, card, origin.survey)
            run = Run(config, study, model, card, origin, regions, reachable, _layers(study, card))
            _check_text(run)
            if model.untrained and study.probes and study.metrics:
                checkpoint = replace(card.checkpoint, untrained_seed=config.seed)
                card = replace(card, name=f"{card.name}-untrained", checkpoint=checkpoint)
                run = replace(run, untrained=replace(run, card=card))
            runs += filter(None, [run, run.untrained])
    return runs


def card_of(model: Model) -> ModelCard:
    """The checkpoint that an entry of `models` names, and its size."""
    revision = recorded_revision(model.source, model.revision)
    trust = model.trust_remote_code
    return resolve_model(
        model.name, model.source, revision, trust, files_hash, model.tokenizer, recorded_revision
    )


def commits_of(runs: Iterable[Run]) -> dict[str, str]:
    """The commit that each branch or tag among the runs' models was taken to stand for."""
    commits = {}
    for run in runs:
        own = run.card.checkpoint
        commits[moving_name(run.model.source, run.model.revision)] = own.revision
        if own.base and (named := base_model(own.source, own.folder())):
            commits[moving_name(*named)] = own.base.revision
    return {name: commit for name, commit in commits.items() if name}


def check_unchanged(checkpoint: Checkpoint) -> None:
    """Raises if a model's folder no longer holds the files that were planned with."""
    if checkpoint.base:
        check_unchanged(checkpoint.base)
    if checkpoint.local:
        entry = Model(source=checkpoint.source, trust_remote_code=checkpoint.trust_remote_code)
        entry = entry.model_copy(update={"tokenizer": checkpoint.tokenizer})
        if card_of(entry).checkpoint.revision != checkpoint.revision:
            raise UserError(f"{entry.source} has changed since this run was planned. Run again.")


def _check_text(run: Run) -> None:
    """Refuses a reply that begins at no column, and twins that the model cannot tell apart."""
    study, checkpoint, survey = run.study, run.card.checkpoint, run.survey
    if study.chat and study.chat.reply_from not in survey.example:
        column = study.chat.reply_from
        advice = choose(column, survey.example)
        raise UserError(f"Study {study.name}, `chat`: it has no column {column!r}. {advice}")

    pairs, source, intervened = (
        survey.lookalikes,
        str(run.origin.job.source),
        bool(run.interventions),
    )

    def check() -> None:
        tokens = partial(_tokens, checkpoint)
        model = run.card.name
        check_lookalikes(pairs, source, study.target, model, checkpoint.causal, intervened, tokens)

    if pairs:  # Remembered, since it may have to load the tokenizer.
        remembered([pairs, checkpoint, intervened, fingerprint(f"{__name__}:_check_text")], check)


def _tokens(checkpoint: Checkpoint, text: str) -> object:
    tokenizer = _bare_tokenizer(checkpoint)
    return tokenizer.encode(text).ids if tokenizer else text


@cache
def _bare_tokenizer(checkpoint: Checkpoint) -> Tokenizer | None:
    """The checkpoint's tokenizer.json, read without torch. If it has none, a job must check."""
    download_tokenizer(checkpoint)
    if not (path := checkpoint.tokenizer_folder() / "tokenizer.json").exists():
        return None
    return Tokenizer(path.read_text(encoding="utf-8"), None, None, [], MAX_TOKENS)


def _regions(study: Study, card: ModelCard, survey: Survey) -> tuple[list[str], list[str]]:
    columns = survey.regions
    known, regions, reachable = columns, columns, []
    if study.target:
        cut = columns.index(study.target)
        regions = known = [*columns[:cut], MASK, *columns[cut:]]
        reachable = [region for region in regions if region != study.target]
        if card.checkpoint.causal:
            regions, reachable = columns, columns[:cut]
    wanted = list(study.regions or known)
    for region in tuple(wanted):
        if region not in known:
            advice = choose(region, known)
            raise UserError(f"Study {study.name}, `regions`: it has no {region!r}. {advice}")
        if region in survey.sparse:
            fault = f"Study {study.name}: {region} is empty in all of test or nearly all of train"
            if study.regions:
                raise UserError(f"{fault}. Fill it in more pairs, or remove it from `regions`.")
            print(f"Warning: {fault}, so it gets no cells.", file=sys.stderr)
            wanted.remove(region)
    if not set(wanted) & set(regions):
        raise UserError(
            f"Study {study.name}: {card.name} is a causal model, which has no {MASK}. "
            "Add another region to `regions`."
        )
    reachable = [region for region in reachable if region in wanted]
    if study.interventions and not reachable:
        fault = (
            f"Study {study.name}: in {card.name}, no intervention on the chosen regions can reach "
            f"{study.target}. Add a region that comes before it to `regions`."
        )
        if not (study.probes and study.metrics):
            raise UserError(fault)
        print(f"Warning: {fault} Only the probes are run.", file=sys.stderr)
    return [region for region in regions if region in wanted], reachable


def _layers(study: Study, card: ModelCard) -> list[int]:
    layers = sorted(study.layers or range(card.blocks + 1))
    if layers[-1] > card.blocks:
        raise UserError(
            f"Study {study.name}, `layers`: {card.name} has layers 0 to {card.blocks}, not "
            f"{layers[-1]}. Remove it, or give that model a study of its own."
        )
    return layers
