"""Writes each test item's outcome in each cell."""

import gzip
import io
from collections.abc import Iterator, Mapping
from itertools import chain

import numpy as np

from probegrid.interventions.outcomes import Outcomes
from probegrid.jobs.job import Job
from probegrid.probes.scoring import Judged
from probegrid.scores.tidy import UNTOUCHED, write_rows
from probegrid.tokens.items import Items

_VALUES = (
    "accuracy", "v_information", "p_error", "p_correct", "error_share", "log_odds", "surprisal",
    "surprisal_change",
)  # fmt: skip
# A cell's method, region and layer; its items; and their values by metric.
_Part = tuple[tuple[str, str, int | None], np.ndarray, Mapping[str, np.ndarray]]


def run(job: Job) -> None:
    items = Items.load(job.input("items"))
    parts = list(chain(_probed(job), _intervened(job)))
    metrics = [name for name in _VALUES if any(name in values for *_, values in parts)]

    def rows() -> Iterator[list[object]]:
        for cell, own, values in parts:
            columns = [values[m].tolist() if m in values else [""] * len(own) for m in metrics]
            for item, *found in zip(own.tolist(), *columns, strict=True):
                what = items.stimulus[item], items.text[item], items.labels[items.label[item]]
                notes = (column[item] for column in items.annotations.values())
                yield [item, *what, *cell, *found, *notes]

    header = ["item", "stimulus", "text", "label", "method", "region", "layer", *metrics]
    with (
        job.output("table").open("wb") as file,
        gzip.GzipFile("", "wb", compresslevel=3, fileobj=file, mtime=0) as packed,
        io.TextIOWrapper(packed, encoding="utf-8", newline="") as text,
    ):
        write_rows(text, header + [f"#{name}" for name in items.annotations], rows())


def _probed(job: Job) -> Iterator[_Part]:
    """An item of several tokens gets their mean."""
    for (method, region, layer), path in zip(
        job.settings["cells"], job.inputs["cells"], strict=True
    ):
        judged = Judged.load(path)
        own, place, tokens = np.unique(judged.item, return_inverse=True, return_counts=True)
        values = {"accuracy": judged.right, "v_information": judged.information}
        means = {name: np.bincount(place, value) / tokens for name, value in values.items()}
        yield (method, region, layer), own, means


def _intervened(job: Job) -> Iterator[_Part]:
    for (method, layer), path in zip(job.settings["sweeps"], job.inputs["sweeps"], strict=True):
        outcomes = Outcomes.load(path)
        if method == UNTOUCHED:
            yield (method, "", None), outcomes.item, outcomes.metrics(outcomes.before)
        for region, logs in zip(outcomes.regions.tolist(), outcomes.after, strict=True):
            scored = ~np.isnan(logs[:, 0])
            values = {name: own[scored] for name, own in outcomes.metrics(logs).items()}
            yield (method, region, layer), outcomes.item[scored], values
