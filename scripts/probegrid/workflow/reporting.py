"""The jobs that draw conclusions from the tables: verdicts, comparisons and the report."""

from collections.abc import Mapping
from pathlib import Path

from probegrid.workflow import needs, stages
from probegrid.workflow.comparing import plan_models_figure, plan_verdict_figures
from probegrid.workflow.concluding import INTERCHANGE, plan_conclusions, score_tables, swept
from probegrid.workflow.drawing import sheet_settings
from probegrid.workflow.memo import files_hash
from probegrid.workflow.plan import Plan, Planned
from probegrid.workflow.results import Results
from probegrid.workflow.runs import Run

TEMPLATES = Path(__file__).parents[1] / "data/report"
_EXAMPLE_TOKENS = 2000


def plan_report(plan: Plan, results: list[Results]) -> None:
    studies: dict[str, list[Results]] = {}
    for own in results:
        studies.setdefault(own.run.study["name"], []).append(own)
    sections = [_section(plan, own, runs)["section"] for runs in studies.values() for own in runs]
    figures = {name: job for name, own in studies.items() if (job := plan_models_figure(plan, own))}
    settings = {
        "studies": list(studies),
        "compared": list(figures),
        "templates": _templates("page.html", "page.css", "page.js"),
    }
    inputs = {
        "sections": sections,
        "figures": [job["png"] for job in figures.values()],
        "dropped": [runs[0].run.stimuli.job["dropped"] for runs in studies.values()],
    }
    plan.require(plan.add(stages.REPORT, [], settings, inputs))


def _section(plan: Plan, results: Results, study: list[Results]) -> Planned:
    run, conclusions = results.run, plan_conclusions(plan, results)
    # The page draws each intervention's heat map itself, with the details on hover.
    figures = plan_verdict_figures(plan, results, conclusions) | {
        name: job for name, job in results.figures.items() if name not in run.interventions
    }
    untrained = [own for own in study if own.run.card.checkpoint.untrained_seed is not None]
    baselines = [own for own in untrained if own.run.card.name == f"{run.card.name}-untrained"]
    settings = {
        "figures": list(figures),
        "note": sheet_settings(run)["note"],
        "colormap": run.config["figures"].get("colormap", "viridis"),
        "templates": _templates("section.html"),
    }
    inputs: dict[str, str | list[str]] = {
        "scores": score_tables(results, "probes", "floors", "interventions"),
        "untrained": [path for own in baselines for path in score_tables(own, "probes")],
        **_tables(conclusions, "verdicts", "predictiveness", "recovered"),
        "warnings": conclusions["warnings"]["warnings"],
        "figures": [job["png"] for job in figures.values()],
        "examples": [_examples(plan, run)["examples"]] if INTERCHANGE in run.interventions else [],
        "items": run.tokens["items"],
        "dropped": run.tokens["dropped"],
        "provenance": results.tables["provenance"]["provenance"],
    }
    own = needs.reading(sum(run.stimuli.survey.items.values()))
    return plan.add(stages.SECTION, run.names, settings, inputs, own)


def _tables(jobs: Mapping[str, Planned], *names: str) -> dict[str, list[str]]:
    return {name: [jobs[name]["table"]] if name in jobs else [] for name in names}


def _examples(plan: Plan, run: Run) -> Planned:
    """It reads no cache and no probe, so neither a deleted cache nor a new probe touches it."""
    settings = {"layers": run.layers, "precision": run.config["precision"]}
    tokens = {role: run.tokens[role] for role in ("items", "trials")}
    inputs = {**tokens, **run.fetched.outputs, **run.engine.outputs}
    own = needs.running(run.card, _EXAMPLE_TOKENS)
    return plan.add(
        stages.EXAMPLES, run.names, settings, inputs | swept(plan, run, INTERCHANGE), own
    )


def _templates(*names: str) -> str:
    """Fingerprints cover only Python, so the templates' hash goes into the settings."""
    return files_hash([TEMPLATES / name for name in (*names, "parts.html", "figure.rst")])
