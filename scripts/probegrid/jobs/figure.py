"""Draws one figure, as PNG and PDF."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from probegrid.figures.sheet import Sheet, Style, save
from probegrid.jobs.job import Job
from probegrid.scores.tidy import Score, read_scores
from probegrid.tokens.items import Items


def run(job: Job) -> None:
    settings = job.settings
    sheet = Sheet(
        scores=_frame(job.inputs.get("parts", []), settings["hidden"]),
        title=settings["title"],
        regions=tuple(settings["regions"]),
        layers=tuple(settings["layers"]),
        note=settings["note"],
        untrained=_frame(own, settings["hidden"]) if (own := job.inputs.get("untrained")) else None,
        published=_published(job),
        out_of_reach=tuple(settings["out_of_reach"]),
        example=settings["example"],
        style=Style(**settings["style"]),
    )
    if "points" in job.inputs:
        items = Items.load(job.input("items"))
        points = dict(zip(sheet.layers, map(np.load, job.inputs["points"]), strict=True))
        figure = job.code()(points, [items.labels[code] for code in items.label], sheet)
    else:
        figure = job.code()(sheet, *settings["arguments"])
    save(figure, job.output("png"), job.output("pdf"), sheet.style)


def _frame(paths: Sequence[Path], hidden: Sequence[str]) -> pd.DataFrame:
    scores = [score for score in read_scores(paths) if score.metric not in hidden]
    return pd.DataFrame(scores, columns=Score._fields).astype({"layer": "Int64"})


def _published(job: Job) -> pd.DataFrame | None:
    if "published" not in job.inputs:
        return None
    table = pd.read_csv(job.input("published"), sep="\t", dtype={"subset": str}, comment="#")
    model, task = job.settings["published"]
    own = table[(table["model"] == model) & (table["task"] == task)]
    return own if len(own) else None
