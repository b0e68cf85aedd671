"""Joins the parts of one model's table."""

from probegrid.jobs.job import Job
from probegrid.scores.tidy import read_scores, write_scores


def run(job: Job) -> None:
    metrics = job.settings["metrics"]
    scores = read_scores(job.inputs["parts"])
    write_scores(job.output("table"), (s for s in scores if metrics is None or s.metric in metrics))
