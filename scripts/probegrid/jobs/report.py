"""Joins the runs' sections into one self-contained page."""

from probegrid.jobs.job import Job
from probegrid.report.page import report_page


def run(job: Job) -> None:
    sections = [path.read_text(encoding="utf-8") for path in job.inputs["sections"]]
    dropped = dict(zip(job.settings["studies"], job.inputs["dropped"], strict=True))
    figures = dict(zip(job.settings["compared"], job.inputs["figures"], strict=True))
    job.output("page").write_text(report_page(sections, dropped, figures), encoding="utf-8")
