"""From a complete config to its plan."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from probegrid.models.source import resolve_model
from probegrid.workflow import stages
from probegrid.workflow.drawing import plan_figures
from probegrid.workflow.memo import files_hash
from probegrid.workflow.plan import Plan
from probegrid.workflow.reporting import plan_report
from probegrid.workflow.results import Results
from probegrid.workflow.runs import plan_run
from probegrid.workflow.sources import plan_stimuli
from probegrid.workflow.tabling import plan_tables


def make_plan(config: Mapping[str, Any]) -> tuple[Plan, list[Results]]:
    plan, results = Plan(), []
    cards = {
        name: resolve_model(
            name,
            own["source"],
            own.get("revision"),
            own.get("trust_remote_code", False),
            files_hash,
        )
        for name, own in config["models"].items()
    }
    for study in config["studies"]:
        stimuli = plan_stimuli(plan, study, config["corpora"])
        for name in study["models"]:
            card, untrained = cards[name], None
            tolerance = config["models"][name].get("tolerance", config["tolerance"])
            settings = {**config, "tolerance": tolerance}
            run = plan_run(plan, settings, study, card, stimuli)
            if name in study["untrained"] and study["probes"] and study["metrics"]:
                checkpoint = replace(card.checkpoint, untrained_seed=config["seed"])
                card = replace(card, name=f"{name}-untrained", checkpoint=checkpoint)
                untrained = plan_run(plan, settings, study, card, stimuli)
            results.append(Results(run, plan_tables(plan, run), plan_figures(plan, run, untrained)))
            if untrained:
                results.append(Results(untrained, plan_tables(plan, untrained), {}))
    _plan_scores(plan, results)
    plan_report(plan, results)
    return plan, results


def _plan_scores(plan: Plan, results: list[Results]) -> None:
    tables = [
        (own.run.names, own.tables[name]["table"])
        for own in results
        for name in ("probes", "interventions")
        if name in own.tables
    ]
    owners, paths = zip(*tables, strict=True)
    plan.require(plan.add(stages.GATHER, [], {"owners": owners}, {"tables": paths}))
