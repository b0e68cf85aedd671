"""Fits one cell's probe to the control task, and scores selectivity."""

from dataclasses import replace

from probegrid.clock import CLOCK
from probegrid.jobs.cells import read_cell, write_cell
from probegrid.jobs.job import Job
from probegrid.probes.metrics import Judged, control_labels, judge, selectivity_rows


def run(job: Job) -> None:
    cell = read_cell(job)
    labels = control_labels(cell.items, cell.task.seed)
    task = replace(
        cell.task, train=cell.task.train.labelled(labels), dev=cell.task.dev.labelled(labels)
    )
    fit = job.code()
    with CLOCK.mathematics():
        control = judge(fit(task), task, cell.test.labelled(labels))
    real = Judged.load(job.input("outcomes"))
    write_cell(job, selectivity_rows(real, control, cell.items, task.seed))
