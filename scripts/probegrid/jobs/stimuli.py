"""Builds a study's stimuli."""

from probegrid.jobs.job import Job
from probegrid.scores.tidy import write_table
from probegrid.stimuli.corpora.source import Source
from probegrid.stimuli.stored import write_stimuli


def run(job: Job) -> None:
    files = {role: job.input(role) for role in job.settings["roles"]}
    stimuli = job.code()(Source(job.settings["corpus"], files), **job.settings["options"])
    write_stimuli(stimuli, job.output("stimuli"))
    rows = ((own.item, own.text, own.reason) for own in stimuli.dropped)
    write_table(job.output("dropped"), ("stimulus", "text", "reason"), rows)
