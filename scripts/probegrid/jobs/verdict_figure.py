"""Draws one figure of a run's conclusions, as PNG and PDF."""

from dataclasses import replace

from probegrid.figures.page import read_frame
from probegrid.jobs.drawing import figure_data, save_figure
from probegrid.jobs.job import Job
from probegrid.verdicts.predictiveness import read_associations
from probegrid.verdicts.verdict import read_verdicts


def run(job: Job) -> None:
    data = figure_data(job, read_frame(job.inputs.get("scores", [])))
    associations = [a for p in job.inputs.get("predictiveness", []) for a in read_associations(p)]
    data = replace(data, verdicts=read_verdicts(job.input("verdicts")), associations=associations)
    save_figure(job, job.code()(data), data)
