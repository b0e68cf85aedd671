"""Writes one run's part of the report: its findings, and the evidence as HTML."""

import json

from probegrid.jobs.job import Job
from probegrid.report.page import (
    RunResults,
    run_section,
)
from probegrid.scores.tidy import read_scores
from probegrid.tokens.items import Items
from probegrid.verdicts.predictiveness import read_associations
from probegrid.verdicts.verdict import read_verdicts


def run(job: Job) -> None:
    inputs = job.inputs
    results = RunResults(
        provenance=json.loads(job.input("provenance").read_bytes()),
        scores=read_scores(inputs["scores"]),
        untrained=read_scores(inputs["untrained"]),
        recovered=read_scores(inputs["recovered"]),
        verdicts=[row for path in inputs["verdicts"] for row in read_verdicts(path)],
        associations=[row for path in inputs["predictiveness"] for row in read_associations(path)],
        examples=[row for path in inputs["examples"] for row in json.loads(path.read_bytes())],
        items=Items.load(job.input("items")),
        warnings=job.input("warnings").read_text(encoding="utf-8").splitlines(),
        dropped=job.input("dropped"),
        figures=dict(zip(job.settings["figures"], inputs["figures"], strict=True)),
    )
    section = run_section(results, job.settings["note"], job.settings["colormap"])
    job.output("section").write_text(section, encoding="utf-8")
