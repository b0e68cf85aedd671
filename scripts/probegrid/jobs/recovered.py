"""Compares each method's effect with that of interchange."""

from probegrid.jobs.effects import read_effects
from probegrid.jobs.job import Job
from probegrid.scores.tidy import write_scores
from probegrid.tokens.items import Items
from probegrid.verdicts.effects import recovery_scores
from probegrid.verdicts.verdict import USED, read_verdicts


def run(job: Job) -> None:
    used = [(v.region, v.layer) for v in read_verdicts(job.input("verdicts")) if v.verdict == USED]
    groups, full = Items.load(job.input("items")).groups(), read_effects(job, "interchange")
    parts = {method: read_effects(job, method) for method in job.settings["methods"]}
    rows = recovery_scores(full, parts, used, groups, job.settings["seed"])
    write_scores(job.output("table"), rows)
