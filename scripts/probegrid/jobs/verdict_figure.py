"""Draws one figure of a run's conclusions, as PNG and PDF."""

from probegrid.jobs.drawing import make_sheet, read_frame, save_figure
from probegrid.jobs.job import Job
from probegrid.verdicts.predicting import read_associations
from probegrid.verdicts.table import read_verdicts


def run(job: Job) -> None:
    sheet = make_sheet(job, read_frame(job.inputs.get("scores", [])))
    associations = map(read_associations, job.inputs.get("predictiveness", []))
    verdicts = read_verdicts(job.input("verdicts"))
    save_figure(job, job.code()(sheet, verdicts, *job.settings["arguments"], *associations), sheet)
