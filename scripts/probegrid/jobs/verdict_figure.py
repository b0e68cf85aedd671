"""Draws one figure of a run's conclusions, as PNG and PDF."""

import pandas as pd

from probegrid.figures.sheet import Sheet, Style, save
from probegrid.jobs.job import Job
from probegrid.scores.tidy import Score, read_scores
from probegrid.verdicts.predicting import read_associations
from probegrid.verdicts.table import read_verdicts


def run(job: Job) -> None:
    settings = job.settings
    scores = pd.DataFrame(read_scores(job.inputs.get("scores", [])), columns=Score._fields)
    sheet = Sheet(
        scores=scores.astype({"layer": "Int64"}),
        title=settings["title"],
        regions=tuple(settings["regions"]),
        layers=tuple(settings["layers"]),
        note=settings["note"],
        style=Style(**settings["style"]),
    )
    more = [*settings["arguments"], *map(read_associations, job.inputs.get("predictiveness", []))]
    figure = job.code()(sheet, read_verdicts(job.input("verdicts")), *more)
    save(figure, job.output("png"), job.output("pdf"), sheet.style)
