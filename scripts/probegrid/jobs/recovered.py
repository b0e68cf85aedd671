"""Compares each method's effect with that of interchange."""

from probegrid.jobs.effects import read_effects
from probegrid.jobs.job import Job
from probegrid.scores.tidy import Score, write_scores
from probegrid.tokens.items import Items
from probegrid.verdicts.recovery import recovered_shares
from probegrid.verdicts.table import USED, read_verdicts


def run(job: Job) -> None:
    used = [(v.region, v.layer) for v in read_verdicts(job.input("verdicts")) if v.verdict == USED]
    groups, full = Items.load(job.input("items")).groups(), read_effects(job, "interchange")
    rows: list[Score] = []
    for method in job.settings["methods"]:
        part = read_effects(job, method)
        rows += recovered_shares(method, part, full, used, groups, job.settings["seed"])
    write_scores(job.output("table"), rows)
