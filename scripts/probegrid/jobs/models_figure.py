"""Draws a study's models side by side, as PNG and PDF."""

from dataclasses import replace

import pandas as pd

from probegrid.figures.comparisons import models_side_by_side
from probegrid.figures.page import read_frame
from probegrid.jobs.drawing import figure_data, save_figure
from probegrid.jobs.job import Job


def run(job: Job) -> None:
    blocks = dict(job.settings["blocks"])
    frames = [read_frame(job.inputs[model]).assign(model=model) for model in blocks]
    data = figure_data(job, pd.concat(frames, ignore_index=True))
    save_figure(job, models_side_by_side(replace(data, blocks=blocks)), data)
