"""The jobs that draw conclusions from one run's outcomes."""

from probegrid.workflow import needs, stages
from probegrid.workflow.intervening import sweeps
from probegrid.workflow.plan import Plan, Planned
from probegrid.workflow.probing import cell_job
from probegrid.workflow.results import Results
from probegrid.workflow.runs import Run

INTERCHANGE = "interchange"


def plan_conclusions(plan: Plan, results: Results) -> dict[str, Planned]:
    """By name: verdicts, predictiveness, recovered and warnings, where the run has them."""
    run, jobs = results.run, {}
    seed, causal = {"seed": run.study["seed"]}, {}
    if run.kind.interventions:
        jobs["verdicts"] = _verdicts(plan, run)
    if INTERCHANGE in run.interventions:
        causal = {"verdicts": jobs["verdicts"]["table"]}
        if run.study["probes"] and run.study["metrics"]:
            inputs = causal | {"probes": results.tables["probes"]["table"]}
            jobs["predictiveness"] = plan.add(stages.PREDICTIVENESS, run.names, seed, inputs)
        if others := [method for method in run.interventions if method != INTERCHANGE]:
            jobs["recovered"] = plan.add(
                stages.RECOVERED,
                run.names,
                seed | {"methods": others, "layers": run.layers},
                {**causal, "items": run.tokens["items"], **swept(plan, run, INTERCHANGE, *others)},
                needs.reading(run.stimuli.survey.items["test"] * _cells(run), 200),
            )
    settings = {
        "own_words": run.study.get("answers") in ("pair", "surprisal"),
        "probes": len(run.fitted),
        "sampled": bool(causal and run.config["tolerance"]),
    }
    scores = {"scores": score_tables(results, "probes", "interventions")}
    jobs["warnings"] = plan.add(stages.CAUTIONS, run.names, settings, {**causal, **scores})
    for job in jobs.values():
        plan.require(job, *run.names)
    return jobs


def swept(plan: Plan, run: Run, *methods: str) -> dict[str, list[str]]:
    """The outcome files of those of `methods` that the run has, in the order of its layers."""
    return {m: list(sweeps(plan, run, m).values()) for m in methods if m in run.interventions}


def score_tables(results: Results, *names: str) -> list[str]:
    return [results.tables[name]["table"] for name in names if name in results.tables]


def _cells(run: Run) -> int:
    return len(run.regions) * len(run.layers)


def _verdicts(plan: Plan, run: Run) -> Planned:
    inputs = {"items": [run.tokens["items"]], **swept(plan, run, INTERCHANGE)}
    for probe in run.fitted:
        inputs[probe] = [
            cell_job(plan, run, stages.FIT_PROBE, probe, region, layer)["outcomes"]
            for region in run.regions
            for layer in run.layers
        ]
    settings = {
        "regions": run.regions,
        "layers": run.layers,
        "probes": run.fitted,
        "smallest_effect": run.study["smallest_effect"],
    }
    own = needs.reading(run.stimuli.survey.items["test"] * _cells(run), 200)
    return plan.add(stages.VERDICTS, run.names, settings, inputs, own)
