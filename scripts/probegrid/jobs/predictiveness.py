"""Measures how well each probe metric predicts the causal effect."""

from probegrid.jobs.job import Job
from probegrid.scores.tidy import read_scores, write_table
from probegrid.verdicts.predictiveness import Association, associations
from probegrid.verdicts.verdict import read_verdicts


def run(job: Job) -> None:
    scores, verdicts = read_scores(job.inputs["probes"]), read_verdicts(job.input("verdicts"))
    rows = associations(scores, verdicts, job.settings["seed"])
    write_table(job.output("table"), Association._fields, rows)
