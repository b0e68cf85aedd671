"""Joins every model's tables into `scores.tsv`."""

from probegrid.jobs.job import Job
from probegrid.scores.tidy import Score, read_scores, write_table


def run(job: Job) -> None:
    tables = zip(job.settings["owners"], job.inputs["tables"], strict=True)
    rows = ((*owner, *score) for owner, path in tables for score in read_scores([path]))
    write_table(job.output("table"), ("study", "model", *Score._fields), rows)
