"""How the jobs that leave stimuli out write `dropped.tsv`."""

from collections.abc import Iterable

from probegrid.jobs.job import Job
from probegrid.scores.tidy import write_table
from probegrid.stimuli.records import Dropped


def write_dropped(job: Job, dropped: Iterable[Dropped]) -> None:
    rows = ((own.item, own.text, own.reason) for own in dropped)
    write_table(job.output("dropped"), ("stimulus", "text", "reason"), rows)
