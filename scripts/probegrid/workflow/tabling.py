"""The jobs that write a run's tables."""

from dataclasses import asdict

from probegrid.scores.tidy import UNTOUCHED
from probegrid.workflow import needs, stages
from probegrid.workflow.intervening import intervention_part, sweeps
from probegrid.workflow.plan import Plan, Planned
from probegrid.workflow.probing import cell_job, cells, probe_parts
from probegrid.workflow.runs import Run

# Rows that come with a metric.
_COMPANIONS = {"accuracy": ["train_accuracy"], "selectivity": ["control_accuracy"]}
_FLOORS = ["majority", "uniform_codelength", "majority_codelength"]


def plan_tables(plan: Plan, run: Run) -> dict[str, Planned]:
    """By name: probes, floors, interventions, items and provenance, where the run has them."""
    study, tables = run.study, {}
    parts = probe_parts(plan, run, *study["metrics"])
    shown = sorted(name for m in study["metrics"] for name in [m, *_COMPANIONS.get(m, [])])
    joins: dict[str, tuple[list[str], list[str] | None]] = {"probes": (parts, shown)}
    if parts and run.kind.supervised:
        joins["floors"] = parts, _FLOORS
    methods = [UNTOUCHED, *run.interventions] if run.interventions else []
    if run.kind.interventions:
        joins["interventions"] = [intervention_part(plan, run, method) for method in methods], None
    for name, (own, metrics) in joins.items():
        tables[name] = plan.add(
            stages.JOIN, [*run.names, name], {"metrics": metrics}, {"parts": own}
        )
    if run.kind.supervised:
        tables["items"] = _items(plan, run, methods)
    tables["provenance"] = _provenance(plan, run, tables)
    for job in tables.values():
        plan.require(job, *run.names)
    plan.require(run.stimuli.job, study["name"])
    plan.finals[run.tokens["dropped"]] = (*run.names, "")
    return tables


def _items(plan: Plan, run: Run, methods: list[str]) -> Planned:
    fitted = cells(run) if run.fitted else []
    swept = {(m, layer): path for m in methods for layer, path in sweeps(plan, run, m).items()}
    inputs = {
        "items": [run.tokens["items"]],
        "cells": [cell_job(plan, run, stages.FIT_PROBE, *cell)["outcomes"] for cell in fitted],
        "sweeps": list(swept.values()),
    }
    rows = run.stimuli.survey.items["test"] * (len(fitted) + len(swept) * len(run.reachable))
    settings = {"cells": fitted, "sweeps": list(swept)}
    return plan.add(stages.ITEMS, run.names, settings, inputs, needs.reading(rows // 10))


def _provenance(plan: Plan, run: Run, tables: dict[str, Planned]) -> Planned:
    settings = {
        "study": {
            key: value for key, value in run.study.items() if key not in ("models", "untrained")
        },
        "model": {"name": run.card.name, **asdict(run.card.checkpoint)},
        "settings": {key: run.config[key] for key in ("precision", "tolerance", "cache_dtype")},
        "inputs": run.stimuli.hashes,
        "stand_in": run.stimuli.note,
    }
    made = [job["table"] for job in tables.values()]
    return plan.add(
        stages.PROVENANCE, run.names, settings, {"engine": run.engine["engine"], "tables": made}
    )
