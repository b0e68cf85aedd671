"""`items.tsv.gz`: each test item's outcome in each cell."""

import gzip
import io
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np

from probegrid.interventions.outcomes import Outcomes
from probegrid.probes.metrics import Judged
from probegrid.scores.tidy import UNTOUCHED, write_rows
from probegrid.tokens.items import Items

_METRICS = (
    "accuracy", "v_information", "p_error", "p_correct", "error_share", "log_odds", "surprisal",
    "surprisal_change",
)  # fmt: skip
# Each probe's method, region, layer and outcomes; each sweep's method, layer and outcomes.
Probed = Iterable[tuple[str, str, int, Judged]]
Swept = Iterable[tuple[str, int | None, Outcomes]]
# A cell's method, region and layer; its items; and their values by metric.
_Part = tuple[tuple[str, str, int | None], np.ndarray, Mapping[str, np.ndarray]]


def write_items(path: Path, items: Items, probed: Probed, swept: Swept) -> None:
    """Write a gzipped row for each cell and item. An item of several tokens gets their mean."""
    parts = list(_parts(probed, swept))
    metrics = [name for name in _METRICS if any(name in values for *_, values in parts)]

    def rows() -> Iterator[list[object]]:
        for cell, own, values in parts:
            columns = [values[m].tolist() if m in values else [""] * len(own) for m in metrics]
            for item, *found in zip(own.tolist(), *columns, strict=True):
                what = items.stimulus[item], items.text[item], items.labels[items.label[item]]
                notes = (column[item] for column in items.annotations.values())
                yield [item, *what, *cell, *found, *notes, *items.fold[item : item + 1]]

    header = ["item", "stimulus", "text", "label", "method", "region", "layer", *metrics]
    header += [f"#{name}" for name in items.annotations] + (["fold"] if items.fold else [])
    with (
        path.open("wb") as file,
        gzip.GzipFile("", "wb", compresslevel=3, fileobj=file, mtime=0) as packed,
        io.TextIOWrapper(packed, encoding="utf-8", newline="") as text,
    ):
        write_rows(text, header, rows())


def _parts(probed: Probed, swept: Swept) -> Iterator[_Part]:
    for method, region, depth, judged in probed:
        own, place, tokens = np.unique(judged.item, return_inverse=True, return_counts=True)
        values = {"accuracy": judged.right, "v_information": judged.information}
        means = {name: np.bincount(place, value) / tokens for name, value in values.items()}
        yield (method, region, depth), own, means
    for method, layer, outcomes in swept:
        if method == UNTOUCHED:
            yield (method, "", None), outcomes.item, outcomes.metrics(outcomes.before)
        for region, logs in zip(outcomes.regions.tolist(), outcomes.after, strict=True):
            scored = ~np.isnan(logs[:, 0])
            values = {name: own[scored] for name, own in outcomes.metrics(logs).items()}
            yield (method, region, layer), outcomes.item[scored], values
