"""Builds a study's stimuli."""

from probegrid.jobs.dropped import write_dropped
from probegrid.jobs.job import Job
from probegrid.stimuli.records import Recipe, Source
from probegrid.stimuli.storage import write_stimuli


def run(job: Job) -> None:
    files = {role: job.input(role) for role in job.settings["roles"]}
    stimuli = job.code()(Source(job.settings["corpus"], files), Recipe(**job.settings["options"]))
    write_stimuli(stimuli, job.output("stimuli"))
    write_dropped(job, stimuli.dropped)
