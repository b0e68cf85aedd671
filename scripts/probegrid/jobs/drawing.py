"""What the figure jobs share: the data from their settings, and saving what they draw."""

import pandas as pd
from matplotlib.figure import Figure

from probegrid.figures.page import FigureData, save
from probegrid.figures.style import Style
from probegrid.jobs.job import Job


def figure_data(job: Job, scores: pd.DataFrame) -> FigureData:
    settings = job.settings
    return FigureData(
        scores=scores,
        title=settings["title"],
        regions=tuple(settings["regions"]),
        layers=tuple(settings["layers"]),
        note=settings["note"],
        out_of_reach=tuple(settings["out_of_reach"]),
        example=settings["example"],
        style=Style(**settings["style"]),
        **settings.get("arguments", {}),
    )


def save_figure(job: Job, figure: Figure, data: FigureData) -> None:
    save(figure, job.output("png"), job.output("pdf"), data.style)
