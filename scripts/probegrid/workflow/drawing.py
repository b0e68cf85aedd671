"""The figures of a run. Each reads only the parts that it draws."""

from pathlib import Path
from typing import Any

from probegrid.config.registry import INTERVENTIONS
from probegrid.scores.tidy import UNTOUCHED
from probegrid.tokens.trials import MASK
from probegrid.workflow import stages
from probegrid.workflow.intervening import intervention_part
from probegrid.workflow.memo import file_hash
from probegrid.workflow.plan import Plan, Planned
from probegrid.workflow.probing import cell_job, probe_parts
from probegrid.workflow.runs import Run

PUBLISHED = Path(__file__).parents[1] / "data/published/dubey_layers.tsv"
_PUBLISHED_TASKS = {"conll2000": "phrases", "linzen": "attractors", "linzen_full": "attractors"}
# Each line figure, and the metrics that it draws.
_LINES = {
    "probe_accuracy": ("accuracy", "v_information"),
    "probe_subsets": ("accuracy",),
    "codelength": ("codelength",),
    "selectivity": ("selectivity",),
    "nmi": ("nmi",),
}


def plan_figures(plan: Plan, run: Run, untrained: Run | None) -> dict[str, Planned]:
    figures = _line_figures(plan, run, untrained) | _heat_maps(plan, run)
    if not run.kind.supervised:
        cells = [("tsne", run.regions[0], layer) for layer in run.layers]
        points = [cell_job(plan, run, stages.PROJECT, *cell)["points"] for cell in cells]
        inputs = {"points": points, "items": run.tokens["items"]}
        figures["tsne"] = _figure(plan, run, "tsne", "tsne:tsne", inputs)
    for name, job in figures.items():
        plan.require(job, *run.names, name)
    return figures


def effect_metric(run: Run) -> str:
    """One word's probability is often tiny, so only word classes are drawn as `p_error`."""
    answers = run.study["answers"]
    if answers == "surprisal":
        return "surprisal_change"
    return "p_error" if answers == "english_verb_number" else "error_share"


def sheet_settings(run: Run) -> dict[str, Any]:
    """What `FigureData` needs besides the scores."""
    example = run.stimuli.survey.example
    causal = run.card.checkpoint.causal and bool(run.interventions)
    notes = [run.stimuli.note, "Labels are shuffled." if run.study["shuffle_labels"] else ""]
    return {
        "title": ": ".join(run.names),
        "regions": run.regions,
        "layers": run.layers,
        "note": " ".join(filter(None, notes)),
        "out_of_reach": [r for r in run.regions if causal and r not in run.reachable],
        "example": {r: example[r] for r in run.regions if r in example and r != MASK},
        "style": run.config["figures"],
    }


def _line_figures(plan: Plan, run: Run, untrained: Run | None) -> dict[str, Planned]:
    figures = {}
    corpus = run.study.get("corpus", "")
    task = _PUBLISHED_TASKS.get(corpus, corpus.partition("/")[2])
    for name, metrics in _LINES.items():
        inputs: dict[str, Any] = {"parts": probe_parts(plan, run, *metrics)}
        if not inputs["parts"] or (name == "probe_subsets" and not run.stimuli.survey.has_subsets):
            continue
        more: dict[str, Any] = {"hidden": [m for m in metrics if m not in run.study["metrics"]]}
        if untrained:
            inputs["untrained"] = probe_parts(plan, untrained, *metrics)
        if task and not run.study["shuffle_labels"]:
            inputs["published"] = str(PUBLISHED)
            more["published"] = [Path(run.card.checkpoint.source).name, task]
            more["published_hash"] = file_hash(PUBLISHED)
        figures[name] = _figure(plan, run, name, f"lines:{name}", inputs, more)
    return figures


def _heat_maps(plan: Plan, run: Run) -> dict[str, Planned]:
    figures = {}
    for method in run.interventions:
        # A control has answers of its own, to which the study's baseline does not apply.
        other = INTERVENTIONS[method].answers
        methods = [method] if other else [UNTOUCHED, method]
        inputs = {"parts": [intervention_part(plan, run, own) for own in methods]}
        more = {
            "arguments": {
                "method": method,
                "metric": "error_share" if other else effect_metric(run),
            }
        }
        for suffix in ["", "_subsets"] if run.stimuli.survey.has_subsets else [""]:
            name, code = method + suffix, f"maps:intervention{suffix}"
            figures[name] = _figure(plan, run, name, code, inputs, more)
    return figures


def _figure(
    plan: Plan,
    run: Run,
    name: str,
    code: str,
    inputs: dict[str, Any],
    more: dict[str, Any] | None = None,
) -> Planned:
    settings = {"code": f"probegrid.figures.{code}", "hidden": []}
    return plan.add(
        stages.FIGURE, [*run.names, name], settings | sheet_settings(run) | (more or {}), inputs
    )
