"""Fits one cell's probe, and scores it."""

from probegrid.clock import CLOCK
from probegrid.jobs.cells import read_cell, write_cell
from probegrid.jobs.job import Job
from probegrid.probes.metrics import held_out_rows, judge, training_rows


def run(job: Job) -> None:
    cell = read_cell(job)
    fit = job.code()
    with CLOCK.mathematics():
        probe = fit(cell.task)
        judged = judge(probe, cell.task, cell.test)
        rows = [*held_out_rows(judged, cell.items, cell.task.seed)]
        rows += training_rows(probe, cell.task, cell.items)
    probe.save(job.output("probe"))
    judged.save(job.output("outcomes"))
    write_cell(job, rows)
