"""Compares each method's effect with that of interchange."""

from probegrid.jobs.effects import read_effects
from probegrid.jobs.job import Job
from probegrid.scores.tidy import write_scores
from probegrid.tokens.items import Items
from probegrid.verdicts.recovery import mean_effects, recovered_shares
from probegrid.verdicts.table import USED, read_verdicts


def run(job: Job) -> None:
    used = [(v.region, v.layer) for v in read_verdicts(job.input("verdicts")) if v.verdict == USED]
    groups, full = Items.load(job.input("items")).groups(), read_effects(job, "interchange")
    seed = job.settings["seed"]
    rows = list(mean_effects("interchange", full, groups, seed))
    for method in job.settings["methods"]:
        part = read_effects(job, method)
        # In a study of surprisal, a control's two answers give it another unit.
        if part.metric == full.metric:
            rows += recovered_shares(method, part, full, used, groups, seed)
            rows += mean_effects(method, part, groups, seed)
    write_scores(job.output("table"), rows)
