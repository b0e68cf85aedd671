"""Draws one figure, as PNG and PDF."""

from dataclasses import replace

import numpy as np
import pandas as pd

from probegrid.jobs.drawing import make_sheet, read_frame, save_figure
from probegrid.jobs.job import Job
from probegrid.tokens.items import Items


def run(job: Job) -> None:
    sheet = replace(
        make_sheet(job, _shown(job, "parts")),
        untrained=_shown(job, "untrained") if job.inputs.get("untrained") else None,
        published=_published(job),
    )
    if "points" in job.inputs:
        items = Items.load(job.input("items"))
        points = dict(zip(sheet.layers, map(np.load, job.inputs["points"]), strict=True))
        figure = job.code()(points, [items.labels[code] for code in items.label], sheet)
    else:
        figure = job.code()(sheet, *job.settings["arguments"])
    save_figure(job, figure, sheet)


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
