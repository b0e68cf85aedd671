"""Writes one run's part of the report: its findings, and the evidence as HTML."""

import json
from collections.abc import Iterator, Sequence

from probegrid.jobs.job import Job
from probegrid.report import findings
from probegrid.report.grids import score_grids, verdict_grid
from probegrid.report.losses import read_losses
from probegrid.report.origins import origins, papers
from probegrid.report.pictures import embedded
from probegrid.report.rendering import caption, render
from probegrid.report.wording import estimate
from probegrid.scores.tidy import Score, read_scores
from probegrid.tokens.items import Items
from probegrid.verdicts.predicting import Association, read_associations
from probegrid.verdicts.recovery import SHARE
from probegrid.verdicts.table import NOT_TESTED, Verdict, read_verdicts

_PICTURE_BYTES = 350_000
_STIMULI = 5


def run(job: Job) -> None:
    inputs = job.inputs
    provenance = json.loads(job.input("provenance").read_text(encoding="utf-8"))
    scores, recovered = read_scores(inputs["scores"]), read_scores(inputs["recovered"])
    verdicts = [row for path in inputs["verdicts"] for row in read_verdicts(path)]
    associations = [row for path in inputs["predictiveness"] for row in read_associations(path)]
    examples = [row for path in inputs["examples"] for row in json.loads(path.read_bytes())]
    tested = any(v.used != NOT_TESTED for v in verdicts)
    figures = dict(zip(job.settings["figures"], inputs["figures"], strict=True))
    grids = list(score_grids(scores, job.settings["colormap"]))
    html = render(
        "section.html",
        figures=[
            (embedded(p, _PICTURE_BYTES // len(figures)), caption(n)) for n, p in figures.items()
        ],
        grids=[verdict_grid(verdicts), *grids] if tested else grids,
        associations=associations,
        shares=_shares(recovered),
        examples=examples,
        stimuli=[] if examples else _stimuli(Items.load(job.input("items"))),
        losses=read_losses(job.input("dropped")),
        origins=origins(provenance),
        estimate=estimate,
    )
    section = {
        "study": provenance["study"]["name"],
        "model": provenance["model"]["name"],
        "untrained": provenance["model"]["untrained_seed"] is not None,
        "note": job.settings["note"],
        "findings": list(_findings(job, scores, verdicts, associations, recovered)),
        "warnings": job.input("warnings").read_text(encoding="utf-8").splitlines(),
        "smallest_effect": provenance["study"]["smallest_effect"] if tested else None,
        "papers": papers(provenance["study"]),
        "html": html,
    }
    job.output("section").write_text(json.dumps(section), encoding="utf-8")


def _findings(
    job: Job,
    scores: Sequence[Score],
    verdicts: Sequence[Verdict],
    associations: Sequence[Association],
    recovered: Sequence[Score],
) -> Iterator[str]:
    untrained = read_scores(job.inputs["untrained"])
    tested = any(v.used != NOT_TESTED for v in verdicts)
    yield from findings.verdict_findings(verdicts)
    yield from findings.task_findings(scores)
    yield from findings.prediction_findings(associations)
    yield from findings.recovery_findings(recovered)
    if not tested:
        yield from findings.sweep_findings(scores)
    if untrained or not tested:
        yield from findings.probe_findings(scores, untrained)


def _shares(recovered: Sequence[Score]) -> dict[str, dict[str, Score]]:
    """By method and region, over the layers."""
    shares: dict[str, dict[str, Score]] = {}
    for score in recovered:
        if score.metric == SHARE and score.layer is None:
            shares.setdefault(score.method, {})[score.region] = score
    return shares


def _stimuli(items: Items) -> list[tuple[str, str]]:
    """The first test item of each of a few labels."""
    texts: dict[str, str] = {}
    for text, label, split in zip(items.text, items.label, items.split, strict=True):
        if split == "test" and len(texts) < _STIMULI:
            texts.setdefault(items.labels[label], text)
    return [(text, label) for label, text in texts.items()]
