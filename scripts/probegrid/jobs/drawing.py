"""What the figure jobs share: a sheet from their settings, and saving what they draw."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from probegrid.figures.sheet import Sheet, Style, save
from probegrid.jobs.job import Job
from probegrid.scores.tidy import Score, read_scores


def read_frame(paths: Iterable[Path]) -> pd.DataFrame:
    return pd.DataFrame(read_scores(paths), columns=Score._fields).astype({"layer": "Int64"})


def make_sheet(job: Job, scores: pd.DataFrame) -> Sheet:
    settings = job.settings
    return Sheet(
        scores=scores,
        title=settings["title"],
        regions=tuple(settings["regions"]),
        layers=tuple(settings["layers"]),
        note=settings["note"],
        out_of_reach=tuple(settings["out_of_reach"]),
        example=settings["example"],
        style=Style(**settings["style"]),
    )


def save_figure(job: Job, figure: Figure, sheet: Sheet) -> None:
    save(figure, job.output("png"), job.output("pdf"), sheet.style)
