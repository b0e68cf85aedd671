"""Scores one intervention's cells, or the untouched model, from the items' outcomes."""

from probegrid.clock import CLOCK
from probegrid.interventions.outcomes import Outcomes, baseline_scores, cell_scores
from probegrid.jobs.job import Job
from probegrid.scores.tidy import UNTOUCHED, write_scores
from probegrid.tokens.items import Items


def run(job: Job) -> None:
    items = Items.load(job.input("items"))
    method, seed = job.settings["method"], job.settings["seed"]
    outcomes = [Outcomes.load(path) for path in job.inputs["outcomes"]]
    if method == UNTOUCHED:
        scores = baseline_scores(outcomes[0], items, seed)
    else:
        layers = dict(zip(job.settings["layers"], outcomes, strict=True))
        scores = cell_scores(method, layers, items, seed)
    with CLOCK.mathematics():
        rows = list(scores)
    write_scores(job.output("scores"), rows)
