"""`differences.tsv`: two models' scores on the items that both have, with paired intervals."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from probegrid.scores.betting import bounded_mean
from probegrid.scores.bootstrap import group_means, interval, open_certainty, resampled_sums
from probegrid.scores.tidy import CIRCUIT, NO_LAYER, UNTOUCHED, Cell

_CELL = ["method", "region", "layer", "component", "head"]
_METRICS = ["accuracy", "v_information", "error_share", "log_odds", "surprisal", "surprisal_change"]
_RIGHT_OR_WRONG = ("accuracy", "error_rate")
_SHARES = ("error_share", "error_rate")
_COLUMNS_AT_ONCE = 256


class Difference(NamedTuple):
    """A row of `differences.tsv`. `value` is `model_value` − `other_value`, on `n` shared items.

    `basis` is how the interval was found. It is empty where no interval would hold.
    """

    model: str
    other: str
    method: str
    region: str
    layer: str
    subset: str
    metric: str
    value: float
    low: float | None
    high: float | None
    n: int
    component: str
    head: str
    other_layer: str
    model_value: float
    other_value: float
    basis: str = "bootstrap"


class Measure(NamedTuple):
    """A metric in a cell, with each part as `items.tsv.gz` spells it."""

    method: str
    region: str
    layer: str
    component: str
    head: str
    metric: str


@dataclass(frozen=True)
class ItemScores:
    """One model's `values` [item, measure], NaN where an item was not scored.

    `items` names each item as every model does, with its pair or sentence first. `stopped` has
    the cells, each a measure less its metric, whose sweep chose how many items to score.
    """

    model: str
    blocks: int
    items: pd.MultiIndex
    measures: dict[Measure, int]
    values: np.ndarray
    stopped: set[tuple[str, ...]]


def read_item_scores(
    path: Path, model: str, blocks: int, by_text: bool, stopped: Iterable[tuple[str, Cell]] = ()
) -> ItemScores:
    """An `items.tsv.gz`. Only `by_text` tells items apart by it, since chat templates differ.

    `stopped` has the method and cell of each sweep that stopped early.
    """
    names = ["stimulus", "label", *["text"] * by_text]
    types = dict.fromkeys([*names, *_CELL], "str") | dict.fromkeys(_METRICS, "float32")
    table = pd.read_csv(
        path,
        sep="\t",
        usecols=lambda name: name in types or name == "item",
        dtype=types,
        keep_default_na=False,
        na_values={name: [""] for name in _METRICS},
    )
    table = table.assign(**{name: "" for name in _CELL if name not in table})
    if "error_share" in table:
        table["error_rate"] = np.ceil(table["error_share"] - 0.5).abs()
    _, first, item = np.unique(table["item"], return_index=True, return_inverse=True)
    items = table[names].iloc[first]
    items["repeat"] = items.groupby(names).cumcount()
    metrics = table[[name for name in (*_METRICS, "error_rate") if name in table]]
    columns: list[np.ndarray] = []
    measures, numbers = {}, metrics.to_numpy(np.float32)
    cells = table.groupby(_CELL, sort=False).indices
    for cell, rows in sorted(cells.items(), key=lambda own: own[1][0]):
        for metric, found in zip(metrics, numbers[rows].T, strict=True):
            # The untouched model has no change to show.
            unchanged = cell[0] == UNTOUCHED and metric in ("log_odds", "surprisal_change")
            if not (unchanged or np.isnan(found).all()):
                measures[Measure._make([*cell, metric])] = len(columns)
                columns.append(np.full(len(items), np.nan, np.float32))
                columns[-1][item[rows]] = found
    values = np.reshape(columns, (len(columns), len(items))).T
    early: set[tuple[str, ...]] = {
        (method, region, "" if layer == NO_LAYER else str(layer), component, head)
        for method, (region, layer, component, head) in stopped
    }
    return ItemScores(model, blocks, pd.MultiIndex.from_frame(items), measures, values, early)


def cell_differences(
    model: ItemScores, other: ItemScores, heads: bool, seed: int
) -> Iterator[Difference]:
    """Each cell's differences. `heads` says that a head's number means the same in both models."""
    shared = model.items.intersection(other.items, sort=False)
    if shared.empty:
        return
    groups = pd.factorize(shared.get_level_values(0))[0]
    here, there = model.items.get_indexer(shared), other.items.get_indexer(shared)
    layers = matching_layers(_layers(model), model.blocks, _layers(other), other.blocks)
    named = {"": ""} | {str(own): str(match) for own, match in layers.items()}
    matched = [
        (own, match)
        for own in model.measures
        if own.layer in named and (heads or not (own.head or own.component == CIRCUIT))
        if (match := own._replace(layer=named[own.layer])) in other.measures
    ]
    for start in range(0, len(matched), _COLUMNS_AT_ONCE):
        some = matched[start : start + _COLUMNS_AT_ONCE]
        a = model.values[np.ix_(here, [model.measures[own] for own, _ in some])]
        b = other.values[np.ix_(there, [other.measures[match] for _, match in some])]
        each = zip(some, _paired(a, b, groups, seed), (a - b).T, strict=True)
        for (own, match), paired, gaps in each:
            if paired.n:
                row = paired.row(model.model, other.model, own, "all", match.layer)
                early = own[:-1] in model.stopped or match[:-1] in other.stopped
                yield _after_stopping(row, group_means(gaps, groups)) if early else row


def _after_stopping(row: Difference, gaps: np.ndarray) -> Difference:
    """The row with bounds that hold however many pairs were scored, which only a share has."""
    if row.metric not in _SHARES:
        return row._replace(low=None, high=None, basis="")
    _, low, high, _ = bounded_mean(gaps, -1, 1, 0.025)
    return row._replace(low=min(low, row.value), high=max(high, row.value), basis="betting")


def suite_differences(
    names: tuple[str, str], method: str, right: Sequence[Mapping[str, pd.Series]], seed: int
) -> Iterator[Difference]:
    """The differences in accuracy, by suite and in the mean over suites.

    `right` has, for each of the two models and each suite, whether each (row, item) is right.
    """
    suites = {}
    for suite in (suite for suite in right[0] if suite in right[1]):
        a, b = right[0][suite].align(right[1][suite], join="inner")
        if len(a):
            here, there = (own.to_numpy(float)[:, None] for own in (a, b))
            (suites[f"suite={suite}"],) = _paired(here, there, a.index.get_level_values(0), seed)
    if found := list(suites.values()):
        suites["all"] = _Paired(
            np.mean([own.model for own in found], 0),
            np.mean([own.other for own in found], 0),
            sum(own.n for own in found),
            len(found) * min(own.independent for own in found),
        )
    for subset, paired in suites.items():
        yield paired.row(*names, Measure(method, "", "", "", "", "accuracy"), subset, "")


def matching_layers(
    layers: Sequence[int], blocks: int, others: Sequence[int], other_blocks: int
) -> dict[int, int]:
    """Each layer's match in another model: the two are each other's nearest in relative depth.

    >>> matching_layers(range(5), 4, range(3), 2)
    {0: 0, 2: 1, 4: 2}
    """
    if not (layers and others):
        return {}
    apart = np.abs(np.subtract.outer(np.array(layers) * other_blocks, np.array(others) * blocks))
    across, back = apart.argmin(1), apart.argmin(0)
    return {layers[own]: others[match] for own, match in enumerate(across) if back[match] == own}


class _Paired(NamedTuple):
    """Two models' means [1 + resample] on the same draws of `n` items."""

    model: np.ndarray
    other: np.ndarray
    n: int
    independent: int

    def row(self, model: str, other: str, own: Measure, subset: str, layer: str) -> Difference:
        value, low, high = interval(self.model - self.other)
        if own.metric in _RIGHT_OR_WRONG and low == high == 0:
            # No item tells the two apart, which does not show that none would.
            high = open_certainty(0, 0, 0, self.independent)[2]
            low = -high
        found = own.metric, value, low, high, self.n, own.component, own.head, layer
        means = float(self.model[0]), float(self.other[0])
        return Difference(model, other, own.method, own.region, own.layer, subset, *found, *means)


def _paired(
    model: np.ndarray, other: np.ndarray, groups: np.ndarray, seed: int
) -> Iterator[_Paired]:
    both = np.isfinite(model) & np.isfinite(other)
    table = np.hstack([np.where(both, model, 0), np.where(both, other, 0), both])
    a, b, n = np.hsplit(resampled_sums(table.astype(float), groups, seed), 3)
    with np.errstate(invalid="ignore"):
        a, b = a / n, b / n
    for column, scored in enumerate(both.T):
        yield _Paired(a[:, column], b[:, column], int(n[0, column]), len(np.unique(groups[scored])))


def _layers(scores: ItemScores) -> list[int]:
    return sorted({int(own.layer) for own in scores.measures if own.layer})
