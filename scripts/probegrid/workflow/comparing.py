"""The figures that set things side by side: verdicts, probes and effects, methods, and models."""

from collections.abc import Mapping, Sequence
from typing import Any

from probegrid.tokens.trials import MASK
from probegrid.workflow import stages
from probegrid.workflow.concluding import INTERCHANGE, score_tables
from probegrid.workflow.drawing import sheet_settings
from probegrid.workflow.intervening import intervention_part
from probegrid.workflow.plan import Plan, Planned
from probegrid.workflow.results import Results
from probegrid.workflow.runs import Run


def plan_verdict_figures(
    plan: Plan, results: Results, conclusions: Mapping[str, Planned]
) -> dict[str, Planned]:
    run, figures = results.run, {}

    def add(name: str, code: str, inputs: Mapping[str, str], **arguments: Any) -> None:
        settings = sheet_settings(run) | {"code": f"probegrid.figures.{code}"}
        figures[name] = plan.add(
            stages.VERDICT_FIGURE,
            [*run.names, name],
            settings | {"arguments": arguments},
            {"verdicts": conclusions["verdicts"]["table"], **inputs},
        )
        plan.require(figures[name], *run.names, name)

    if INTERCHANGE in run.interventions:
        add("verdicts", "maps:verdict_map", {}, sentence=_sentence(run))
    if predictiveness := conclusions.get("predictiveness"):
        inputs = {"scores": results.tables["probes"]["table"]}
        inputs["predictiveness"] = predictiveness["table"]
        add("probe_vs_effect", "comparisons:probe_vs_effect", inputs)
    if recovered := conclusions.get("recovered"):
        add("methods", "comparisons:methods_side_by_side", {"scores": recovered["table"]})
    return figures


def plan_models_figure(plan: Plan, results: Sequence[Results]) -> Planned | None:
    """For one study's runs. An untrained baseline is drawn in its own model's figures."""
    trained = [own for own in results if own.run.card.checkpoint.untrained_seed is None]
    if len(trained) < 2:
        return None
    runs, study = [own.run for own in trained], trained[0].run.study
    # Interchange is the full effect; a study without it shows its first intervention.
    methods = sorted(study["interventions"], key=lambda method: method != INTERCHANGE)[:1]
    inputs = {
        own.run.card.name: score_tables(own, "probes")
        + [intervention_part(plan, own.run, m) for m in methods if m in own.run.interventions]
        for own in trained
    }
    settings = sheet_settings(runs[0]) | {
        "title": study["name"],
        "regions": max((run.regions for run in runs), key=len),
        "blocks": [[run.card.name, run.card.blocks] for run in runs],
    }
    job = plan.add(stages.MODELS_FIGURE, [study["name"]], settings, inputs)
    plan.require(job, study["name"], figure="models")
    return job


def _sentence(run: Run) -> list[tuple[str, str]]:
    """Each column's region, if it has cells, and its words in the example."""
    sentence = []
    for column, words in run.stimuli.survey.example.items():
        if column == run.study["target"] and MASK in run.regions:
            sentence.append((MASK, "[mask]"))
        if words or column in run.regions:
            sentence.append((column if column in run.regions else "", words))
    return sentence
