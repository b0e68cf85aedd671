"""Measures one cell's online codelength."""

import numpy as np

from probegrid.clock import CLOCK, Progress
from probegrid.jobs.cells import read_cell, write_cell
from probegrid.jobs.job import Job
from probegrid.probes.metrics import codelength_rows, online_code, shuffles


def run(job: Job) -> None:
    cell, count = read_cell(job), job.settings["shuffles"]
    progress, costs = Progress(count, "shuffles"), np.zeros(len(cell.task.train))
    for index, order in enumerate(shuffles(cell.task, cell.fewest, count)):
        saved, draft = job.scratch / f"shuffle-{index}.npy", job.scratch / "draft.npy"
        if not saved.exists():
            fit = job.code()
            with CLOCK.mathematics():
                bits = online_code(fit, cell.task, order)
            np.save(draft, bits)
            draft.replace(saved)
        costs[order] += np.load(saved) / count
        progress.update(index + 1)
    with CLOCK.mathematics():
        rows = list(codelength_rows(costs, cell.task, cell.fewest, cell.items))
    write_cell(job, rows)
