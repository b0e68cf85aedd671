"""The probe jobs of a run: one for each cell and task."""

from typing import Any

from probegrid.config.registry import PROBES
from probegrid.workflow import needs, stages
from probegrid.workflow.plan import Plan, Planned
from probegrid.workflow.runs import Run
from probegrid.workflow.stages import Stage

# The job that gives each metric.
_STAGES = {
    "accuracy": stages.FIT_PROBE,
    "v_information": stages.FIT_PROBE,
    "selectivity": stages.CONTROL_TASK,
    "codelength": stages.CODELENGTH,
    "nmi": stages.CLUSTER,
}
_PASSES = 400


def cells(run: Run) -> list[tuple[str, str, int]]:
    """Each probe, region and layer."""
    probes = run.study["probes"]
    return [(p, region, layer) for p in probes for region in run.regions for layer in run.layers]


def probe_parts(plan: Plan, run: Run, *metrics: str) -> list[str]:
    """The files that hold those of `metrics` that the study asks for, and their companions."""
    asked = [metric for metric in metrics if metric in run.study["metrics"]]
    needed = [_STAGES[metric] for metric in asked]
    if "selectivity" in asked:
        needed.insert(0, stages.FIT_PROBE)
    return [
        cell_job(plan, run, stage, *cell)["scores"]
        for cell in cells(run)
        for stage in dict.fromkeys(needed)
    ]


def cell_job(plan: Plan, run: Run, stage: Stage, method: str, region: str, layer: int) -> Planned:
    study, survey = run.study, run.stimuli.survey
    settings, inputs = run.cache(layer)
    settings |= {"region": region, "seed": study["seed"]}
    width, outputs, passes = run.card.width, survey.labels, _PASSES
    if method in PROBES:
        options: dict[str, Any] = study[method]
        settings |= {"code": PROBES[method], "method": method, "options": options}
        settings["shuffle_labels"] = study["shuffle_labels"]
        outputs += options.get("units", 0)
        passes *= len(options.get("l2", [0]))
    else:
        width *= 4
        settings |= {"options": study[method]} if method in study else {}
    if stage is stages.CODELENGTH:
        settings["shuffles"] = study["codelength"]["shuffles"]
        passes *= settings["shuffles"]
    if stage is not stages.PROJECT:
        inputs["items"] = run.tokens["items"]
    if stage is stages.CONTROL_TASK:
        fitted = cell_job(plan, run, stages.FIT_PROBE, method, region, layer)
        inputs["outcomes"] = fitted["outcomes"]
    own = needs.probing(sum(survey.items.values()), width, outputs, passes)
    return plan.add(stage, [*run.names, method, region, layer], settings, inputs, own)
