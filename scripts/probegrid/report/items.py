"""`items.tsv.gz`: each test item's outcome in each cell."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np

from probegrid.interventions.outcomes import Outcomes
from probegrid.probes.metrics import Judged
from probegrid.scores.tidy import UNTOUCHED, gzipped_table, rounded
from probegrid.sites import NO_LAYER, Site
from probegrid.tokens.items import Items

_METRICS = (
    "accuracy", "v_information", "p_error", "p_correct", "error_share", "log_odds", "surprisal",
    "surprisal_change", "answer_log_odds",
)  # fmt: skip
# Each probe's method, cell and outcomes; each sweep's method and outcomes.
Probed = Iterable[tuple[str, Site, Judged]]
Swept = Iterable[tuple[str, Outcomes]]
# A method, a cell, its items, and their values by metric.
_Part = tuple[str, Site, np.ndarray, Mapping[str, np.ndarray]]


def write_items(path: Path, items: Items, probed: Probed, swept: Swept) -> None:
    """Write a gzipped row for each cell and item. An item of several tokens gets their mean."""
    parts = list(_parts(probed, swept))
    found = dict.fromkeys(name for *_, values in parts for name in values if name != "error_rate")
    metrics = list(dict.fromkeys([*filter(found.__contains__, _METRICS), *found]))

    def rows() -> Iterator[list[object]]:
        for method, cell, scored, values in parts:
            where = method, cell.region, None if cell.layer == NO_LAYER else cell.layer
            columns = [values[m].tolist() if m in values else [""] * len(scored) for m in metrics]
            for item, *measured in zip(scored.tolist(), *columns, strict=True):
                what = items.stimulus[item], items.text[item], items.labels[items.label[item]]
                notes = (column[item] for column in items.annotations.values())
                yield [
                    item,
                    *what,
                    *where,
                    *measured,
                    *notes,
                    *items.fold[item : item + 1],
                    *cell[2:],
                ]

    header = ["item", "stimulus", "text", "label", "method", "region", "layer", *metrics]
    header += [f"#{name}" for name in items.annotations] + (["fold"] if items.fold else [])
    with gzipped_table(path, [*header, "component", "head"]) as write:
        write(rounded(rows()))


def _parts(probed: Probed, swept: Swept) -> Iterator[_Part]:
    for method, cell, judged in probed:
        judged_items, place, tokens = np.unique(
            judged.item, return_inverse=True, return_counts=True
        )
        values = {"accuracy": judged.right, "v_information": judged.information}
        means = {name: np.bincount(place, value) / tokens for name, value in values.items()}
        yield method, cell, judged_items, means
    for method, outcomes in swept:
        if method == UNTOUCHED:
            yield method, Site("", NO_LAYER, ""), outcomes.item, outcomes.metrics(outcomes.before)
            continue
        for cell, logs in zip(outcomes.cells(), outcomes.after, strict=True):
            scored = ~np.isnan(logs[:, 0])
            values = {name: column[scored] for name, column in outcomes.metrics(logs).items()}
            yield method, cell, outcomes.item[scored], values
