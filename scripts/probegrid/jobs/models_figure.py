"""Draws a study's models side by side, as PNG and PDF."""

import pandas as pd

from probegrid.figures.models import models_side_by_side
from probegrid.jobs.drawing import make_sheet, read_frame, save_figure
from probegrid.jobs.job import Job


def run(job: Job) -> None:
    blocks = dict(job.settings["blocks"])
    frames = [read_frame(job.inputs[model]).assign(model=model) for model in blocks]
    sheet = make_sheet(job, pd.concat(frames, ignore_index=True))
    save_figure(job, models_side_by_side(sheet, blocks), sheet)
