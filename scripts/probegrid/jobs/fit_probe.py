"""Fits one cell's probe, and scores it."""

from probegrid.jobs.cells import read_cell, write_cell
from probegrid.jobs.job import Job
from probegrid.probes.scoring import held_out_rows, judge, training_rows


def run(job: Job) -> None:
    cell = read_cell(job)
    probe = job.code()(cell.task)
    judged = judge(probe, cell.task, cell.test)
    probe.save(job.output("probe"))
    judged.save(job.output("outcomes"))
    rows = held_out_rows(judged, cell.items, cell.task.seed)
    write_cell(job, [*rows, *training_rows(probe, cell.task, cell.items)])
