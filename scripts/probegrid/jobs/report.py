"""Joins the runs' sections into one self-contained page."""

import json

from probegrid.jobs.job import Job
from probegrid.report.losses import read_losses
from probegrid.report.pictures import embedded
from probegrid.report.rendering import caption, render

_PICTURE_BYTES = 150_000


def run(job: Job) -> None:
    sections = [json.loads(path.read_bytes()) for path in job.inputs["sections"]]
    compared = dict(zip(job.settings["compared"], job.inputs["figures"], strict=True))
    studies = [
        {
            "name": name,
            "runs": [section for section in sections if section["study"] == name],
            "losses": read_losses(dropped),
            "picture": embedded(compared[name], _PICTURE_BYTES) if name in compared else None,
        }
        for name, dropped in zip(job.settings["studies"], job.inputs["dropped"], strict=True)
    ]
    papers = dict.fromkeys(paper for section in sections for paper in section["papers"])
    page = render("page.html", studies=studies, papers=papers, models_caption=caption("models"))
    job.output("page").write_text(page + "\n", encoding="utf-8")
