"""Draws a study's models side by side, as PNG and PDF."""

import pandas as pd

from probegrid.figures.models import models_side_by_side
from probegrid.figures.sheet import Sheet, Style, save
from probegrid.jobs.job import Job
from probegrid.scores.tidy import Score, read_scores


def run(job: Job) -> None:
    settings, blocks = job.settings, dict(job.settings["blocks"])
    rows = [(model, *score) for model in blocks for score in read_scores(job.inputs[model])]
    sheet = Sheet(
        scores=pd.DataFrame(rows, columns=["model", *Score._fields]).astype({"layer": "Int64"}),
        title=settings["title"],
        regions=tuple(settings["regions"]),
        layers=(),
        note=settings["note"],
        style=Style(**settings["style"]),
    )
    save(models_side_by_side(sheet, blocks), job.output("png"), job.output("pdf"), sheet.style)
