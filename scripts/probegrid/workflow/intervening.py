"""The intervention jobs of a run: one sweep for each method and layer."""

from typing import Any

from probegrid.config.registry import INTERVENTIONS
from probegrid.scores.tidy import UNTOUCHED
from probegrid.workflow import needs, stages
from probegrid.workflow.plan import Plan, Planned
from probegrid.workflow.probing import cell_job
from probegrid.workflow.runs import TOKENS_PER_WORD, Run

# Training a direction costs about as much as scoring this many items.
_TRAINING_ITEMS = 4000


def sweeps(plan: Plan, run: Run, method: str) -> dict[int | None, str]:
    """A method's outcome files by layer."""
    if method == UNTOUCHED:
        return {None: _baseline(plan, run, "")["outcomes"]}
    return {layer: _sweep(plan, run, method, layer)["outcomes"] for layer in run.layers}


def intervention_part(plan: Plan, run: Run, method: str) -> str:
    outcomes = sweeps(plan, run, method)
    settings = {"method": method, "layers": list(outcomes), "seed": run.study["seed"]}
    inputs = {"items": [run.tokens["items"]], "outcomes": list(outcomes.values())}
    own = needs.reading(run.stimuli.survey.items["test"] * len(run.reachable) * len(outcomes), 100)
    return plan.add(stages.SCORE, [*run.names, method], settings, inputs, own)["scores"]


def _patching(
    plan: Plan, run: Run, layer: int, other: str
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The settings and inputs of a job that runs the model. `other` replaces the answers."""
    answers = plan.add(
        stages.ANSWERS,
        [*run.names, other or "study"],
        {"answers": other or run.study["answers"], "seed": run.study["seed"]},
        {"items": run.tokens["items"], "trials": run.tokens["trials"], **run.fetched.outputs},
    )
    settings, cache = run.cache(layer)
    tokens = {role: run.tokens[role] for role in ("items", "layout", "trials")}
    inputs = {**cache, **tokens, **run.engine.outputs, **answers.outputs}
    return settings | {"precision": run.config["precision"]}, inputs


def _tokens(run: Run, more: int = 0) -> float:
    survey = run.stimuli.survey
    # Answers of several tokens take several passes.
    passes = 1 if run.study["answers"] == "english_verb_number" else 3
    return (survey.items["test"] + more) * survey.words * TOKENS_PER_WORD * passes


def _baseline(plan: Plan, run: Run, other: str) -> Planned:
    settings, inputs = _patching(plan, run, run.card.blocks, other)
    own = needs.running(run.card, _tokens(run))
    return plan.add(stages.BASELINE, [*run.names, other or "study"], settings, inputs, own)


def _sweep(plan: Plan, run: Run, method: str, layer: int) -> Planned:
    intervention = INTERVENTIONS[method]
    settings, inputs = _patching(plan, run, layer, intervention.answers)
    settings |= {
        "code": intervention.code,
        "trains": intervention.trains,
        "regions": run.reachable,
        "seed": run.study["seed"],
        "tolerance": run.config["tolerance"],
    }
    inputs["baseline"] = _baseline(plan, run, intervention.answers)["outcomes"]
    if intervention.uses_probe:
        fits = (cell_job(plan, run, stages.FIT_PROBE, "linear", r, layer) for r in run.reachable)
        inputs["probes"] = [fit["probe"] for fit in fits]
    tokens = _tokens(run, _TRAINING_ITEMS if intervention.trains else 0) * len(run.reachable)
    own = needs.running(run.card, tokens, 1 - layer / run.card.blocks)
    return plan.add(stages.SWEEP, [*run.names, method, layer], settings, inputs, own)
