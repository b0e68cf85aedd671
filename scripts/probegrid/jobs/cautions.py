"""Warns where a run's results mean little, on screen and in a file of one warning a line."""

import logging

from probegrid.jobs.job import Job
from probegrid.scores.tidy import read_scores
from probegrid.verdicts.cautions import probe_cautions, task_cautions, verdict_cautions
from probegrid.verdicts.verdict import read_verdicts


def run(job: Job) -> None:
    settings, scores = job.settings, read_scores(job.inputs["scores"])
    found = list(task_cautions(scores, settings["own_words"]))
    if "verdicts" in job.inputs:
        verdicts = read_verdicts(job.input("verdicts"))
        found += verdict_cautions(verdicts, settings["probes"], settings["sampled"])
    else:
        found += probe_cautions(scores)
    for text in found:
        logging.warning("%s", text)
    job.output("warnings").write_text("".join(f"{text}\n" for text in found), encoding="utf-8")
