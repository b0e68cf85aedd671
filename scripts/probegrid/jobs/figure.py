"""Draws one figure, as PNG and PDF."""

from dataclasses import replace

import numpy as np
import pandas as pd

from probegrid.figures.page import read_frame
from probegrid.jobs.drawing import figure_data, save_figure
from probegrid.jobs.job import Job
from probegrid.tokens.items import Items


def run(job: Job) -> None:
    data = replace(
        figure_data(job, _shown(job, "parts")),
        untrained=_shown(job, "untrained") if job.inputs.get("untrained") else None,
        published=_published(job),
    )
    if "points" in job.inputs:
        items = Items.load(job.input("items"))
        points = dict(zip(data.layers, map(np.load, job.inputs["points"]), strict=True))
        data = replace(data, points=points, labels=[items.labels[code] for code in items.label])
    save_figure(job, job.code()(data), data)


def _shown(job: Job, role: str) -> pd.DataFrame:
    scores = read_frame(job.inputs.get(role, []))
    return scores[~scores["metric"].isin(job.settings["hidden"])]


def _published(job: Job) -> pd.DataFrame | None:
    if "published" not in job.inputs:
        return None
    table = pd.read_csv(job.input("published"), sep="\t", dtype={"subset": str}, comment="#")
    model, task = job.settings["published"]
    own = table[(table["model"] == model) & (table["task"] == task)]
    return own if len(own) else None
