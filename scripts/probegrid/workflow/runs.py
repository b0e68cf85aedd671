"""A run is one study on one model. These are its jobs as far as the caches."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from probegrid.config.registry import KINDS, Kind
from probegrid.engines.registry import FAMILIES
from probegrid.errors import UserError
from probegrid.models.card import ModelCard
from probegrid.workflow import needs, stages
from probegrid.workflow.plan import Plan, Planned
from probegrid.workflow.selection import select_layers, select_regions
from probegrid.workflow.sources import Stimuli

TOKENS_PER_WORD = 1.5


@dataclass(frozen=True)
class Run:
    """`regions` and `layers` are the selected ones; `reachable` can be intervened on."""

    config: Mapping[str, Any]
    study: Mapping[str, Any]
    card: ModelCard
    stimuli: Stimuli
    regions: list[str]
    reachable: list[str]
    layers: list[int]
    fetched: Planned
    engine: Planned
    tokens: Planned
    extraction: Planned

    @property
    def names(self) -> tuple[str, str]:
        return self.study["name"], self.card.name

    @property
    def kind(self) -> Kind:
        return KINDS[self.study["kind"]]

    @property
    def interventions(self) -> list[str]:
        """A model with random weights is a baseline for probes only."""
        trained = self.card.checkpoint.untrained_seed is None
        return self.study["interventions"] if trained and self.reachable else []

    @property
    def fitted(self) -> list[str]:
        """The probes that are scored on the test split. Codelength alone needs none."""
        return self.study["probes"] if set(self.study["metrics"]) - {"codelength"} else []

    def cache(self, layer: int) -> tuple[dict[str, Any], dict[str, str]]:
        """The settings and inputs of a job that reads this layer."""
        settings = {"layer": layer, "cache_key": self.extraction.key}
        return settings, {"cache": self.extraction.outputs["caches"][layer]}


def plan_run(
    plan: Plan,
    config: Mapping[str, Any],
    study: Mapping[str, Any],
    card: ModelCard,
    stimuli: Stimuli,
) -> Run:
    kind, survey, names = KINDS[study["kind"]], stimuli.survey, (study["name"], card.name)
    regions, reachable = select_regions(study, card, survey)
    if study["pooling"] == "first" and card.checkpoint.causal:
        raise UserError(
            f"Study {names[0]}: in {card.name}, a causal model, the first token sees nothing of "
            "the sentence. Set `pooling` to last or mean, or remove it."
        )
    model = {"checkpoint": asdict(card.checkpoint)}
    fetched = plan.add(stages.FETCH_MODEL, [card.name], model, needs=needs.Needs(1, 2000, 1e14))
    tokenizer = {"tokenizer": fetched["tokenizer"]}
    family = FAMILIES.get(card.model_type) if config["engine"] == "tuned" else None
    choice = {**model, "code": family} if family else model
    engine = plan.add(stages.CHECK_ENGINE, [card.name], choice, tokenizer, needs.loading(card))
    tokens = plan.add(
        stages.TOKENISE,
        names,
        {
            "code": kind.tokens,
            "supervised": kind.supervised,
            "study": {key: study[key] for key in kind.tokenising},
        },
        {"stimuli": stimuli.job["stimuli"], **tokenizer},
        needs.reading(survey.sentences + sum(survey.items.values())),
    )
    origin = {"model": card.checkpoint.source, "revision": card.checkpoint.revision}
    extraction = plan.add(
        stages.EXTRACT,
        names,
        {
            "width": card.width,
            "dtype": config["cache_dtype"],
            "precision": config["precision"],
            "origin": origin | {"precision": config["precision"]},
        },
        {
            "stimuli": stimuli.job["stimuli"],
            **{role: tokens[role] for role in ("items", "layout")},
            **engine.outputs,
        },
        needs.running(card, survey.sentences * survey.words * TOKENS_PER_WORD),
        {"caches": stages.caches(card.blocks, *names)},
    )
    layers = select_layers(study, card)
    jobs = fetched, engine, tokens, extraction
    return Run(config, study, card, stimuli, regions, reachable, layers, *jobs)
