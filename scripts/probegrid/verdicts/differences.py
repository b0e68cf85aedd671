"""`differences.tsv`: two models' scores on the items that both have, with paired intervals."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from probegrid.behaviour.times import GAIN, TimesFit
from probegrid.scores.intervals import (
    DIFFERENCE_OF_SHARES,
    EFFECT,
    TAIL,
    Means,
    Scale,
    mean_of_strata,
    means_of,
)
from probegrid.scores.tidy import UNTOUCHED
from probegrid.sites import CIRCUIT
from probegrid.stimuli.groups import components
from probegrid.tokens.items import Items

_CELL = ["method", "region", "layer", "component", "head"]
_METRICS = ["accuracy", "v_information", "error_share", "log_odds", "surprisal", "surprisal_change"]
_PROBED = ("accuracy", "v_information")
_SHARES = ("accuracy", "error_share", "error_rate")


class Difference(NamedTuple):
    """A row of `differences.tsv`. `value` is `model_value` − `other_value`, on `n` shared items."""

    model: str
    other: str
    method: str
    region: str
    layer: str
    subset: str
    metric: str
    value: float
    low: float
    high: float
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

    `names` names each item as every model does, with its pair or sentence first. `units` [item, 2]
    has its unit in an effect and in a probe's score. `variances` is above 1 for the methods that
    were fitted over folds, and a sweep could have stopped at any of so many `looks`.
    """

    model: str
    blocks: int
    names: pd.MultiIndex
    units: np.ndarray
    measures: dict[Measure, int]
    values: np.ndarray
    variances: dict[str, int]
    looks: int


def read_item_scores(
    path: Path,
    items: Items,
    model: str,
    blocks: int,
    by_text: bool,
    fitted: Collection[str] = (),
    looks: int = 1,
    more_metrics: Sequence[str] = (),
) -> ItemScores:
    """An `items.tsv.gz`. Only `by_text` tells items apart by it, since chat templates differ."""
    measured = [*_METRICS, *more_metrics]
    names = ["stimulus", "label", *["text"] * by_text]
    types = dict.fromkeys([*names, *_CELL], "str") | dict.fromkeys(measured, "float32")
    table = pd.read_csv(
        path,
        sep="\t",
        usecols=lambda name: name in types or name == "item",
        dtype=types,
        keep_default_na=False,
        na_values={name: [""] for name in measured},
    )
    table = table.assign(**{name: "" for name in _CELL if name not in table})
    if "error_share" in table:
        table["error_rate"] = np.heaviside(table["error_share"] - 0.5, 0.5)
    numbers, first, item = np.unique(table["item"], return_index=True, return_inverse=True)
    units = np.column_stack([items.effect_units(), items.probe_units()])[numbers]
    named = table[names].iloc[first]
    named["repeat"] = named.groupby(names).cumcount()
    metrics = table[[name for name in (*measured, "error_rate") if name in table]]
    columns: list[np.ndarray] = []
    measures, scores = {}, metrics.to_numpy(np.float32)
    cells = table.groupby(_CELL, sort=False).indices
    for cell, rows in sorted(cells.items(), key=lambda cell: cell[1][0]):
        for metric, found in zip(metrics, scores[rows].T, strict=True):
            # The untouched model has no change to show.
            unchanged = cell[0] == UNTOUCHED and metric in ("log_odds", "surprisal_change")
            if not (unchanged or np.isnan(found).all()):
                measures[Measure._make([*cell, metric])] = len(columns)
                columns.append(np.full(len(named), np.nan, np.float32))
                columns[-1][item[rows]] = found
    values = np.reshape(columns, (len(columns), len(named))).T
    variances, index = dict.fromkeys(fitted, items.fitted_variance), pd.MultiIndex.from_frame(named)
    return ItemScores(model, blocks, index, units, measures, values, variances, looks)


def cell_differences(model: ItemScores, other: ItemScores, heads: bool) -> Iterator[Difference]:
    """Each cell's differences. `heads` says that a head's number means the same in both models."""
    shared = model.names.intersection(other.names, sort=False)
    if shared.empty:
        return
    here, there = model.names.get_indexer(shared), other.names.get_indexer(shared)
    # Items that are one unit to either model are one in the difference.
    units = [
        np.array(components(map(enumerate, zip(*both, strict=True))))
        for both in zip(model.units[here].T.tolist(), other.units[there].T.tolist(), strict=True)
    ]
    layers = matching_layers(_layers(model), model.blocks, _layers(other), other.blocks)
    named = {"": ""} | {str(layer): str(match) for layer, match in layers.items()}
    largest = _largest_changes(model, other)
    for measure, column in model.measures.items():
        comparable = heads or not (measure.head or measure.component == CIRCUIT)
        match = measure._replace(layer=named.get(measure.layer, "none"))
        if not comparable or match not in other.measures:
            continue
        a, b = model.values[here, column], other.values[there, other.measures[match]]
        if not (both := np.isfinite(a) & np.isfinite(b)).any():
            continue
        a, b, is_probe = a[both].astype(float), b[both].astype(float), measure.metric in _PROBED
        gap = means_of((a - b)[:, None], units[is_probe][both])
        gap = gap.inflated(model.variances.get(measure.method, 1))
        flip = largest.get(measure.metric, 0)
        scale = (
            DIFFERENCE_OF_SHARES if measure.metric in _SHARES else Scale(plausible=(-flip, flip))
        )
        looks = 1 if is_probe or measure.method == UNTOUCHED else max(model.looks, other.looks)
        ends, names = gap.intervals(scale, TAIL / looks)[0], (model.model, other.model)
        yield _row(names, measure, "all", ends, len(a), match.layer, a.mean(), b.mean())


def _largest_changes(*models: ItemScores) -> dict[str, float]:
    """The largest mean change of any cell, by metric: as much may one item differ by elsewhere."""
    largest = dict.fromkeys(("log_odds", "surprisal_change"), 0.0)
    for scores in models:
        for measure, column in scores.measures.items():
            if measure.metric in largest:
                change = abs(float(np.nanmean(scores.values[:, column])))
                largest[measure.metric] = max(largest[measure.metric], change)
    return largest


def suite_differences(
    names: tuple[str, str], method: str, right: Sequence[Mapping[str, pd.Series]]
) -> Iterator[Difference]:
    """The differences in accuracy, by suite and in the mean over suites.

    `right` has, for each of the two models and each suite, whether each (unit, item) is right.
    """
    measure, rows, gaps = Measure(method, "", "", "", "", "accuracy"), [], list[Means]()
    for suite in (suite for suite in right[0] if suite in right[1]):
        a, b = (each.astype(float) for each in right[0][suite].align(right[1][suite], join="inner"))
        if len(a):
            gaps.append(
                means_of((a - b).to_numpy()[:, None], a.index.get_level_values(0).to_numpy())
            )
            ends = gaps[-1].intervals(DIFFERENCE_OF_SHARES)[0]
            rows.append(
                _row(names, measure, f"suite={suite}", ends, len(a), "", a.mean(), b.mean())
            )
    yield from rows
    if rows:
        ends, n = mean_of_strata(gaps, DIFFERENCE_OF_SHARES), sum(row.n for row in rows)
        means = np.mean([(row.model_value, row.other_value) for row in rows], 0)
        yield _row(names, measure, "all", ends, n, "", *means)


def gain_differences(
    names: tuple[str, str], method: str, fit: TimesFit, other: TimesFit
) -> Iterator[Difference]:
    """The difference of two outputs' gains in predicting reading times, word by word."""
    gains = np.column_stack([fit.gains[:, 0], other.gains[:, 0]])
    if (both := ~np.isnan(gains).any(1)).any():
        ends = means_of(gains[both, :1] - gains[both, 1:], fit.units[both]).intervals(EFFECT)[0]
        measure = Measure(method, "word", "", "", "", GAIN)
        yield _row(names, measure, "all", ends, int(both.sum()), "", *gains[both].mean(0))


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
    return {
        layers[index]: others[match] for index, match in enumerate(across) if back[match] == index
    }


def _row(
    names: tuple[str, str],
    measure: Measure,
    subset: str,
    ends: np.ndarray,
    n: int,
    other_layer: str,
    *means: float,
) -> Difference:
    method, region, layer, component, head, metric = measure
    found = metric, *ends.tolist(), n, component, head, other_layer, *map(float, means)
    return Difference._make([*names, method, region, layer, subset, *found, "bootstrap"])


def _layers(scores: ItemScores) -> list[int]:
    return sorted({int(measure.layer) for measure in scores.measures if measure.layer})
