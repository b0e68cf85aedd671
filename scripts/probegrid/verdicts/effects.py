"""An intervention's effect on each item, its mean, and its share of interchange's."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from probegrid.interventions.outcomes import Outcomes
from probegrid.scores.bootstrap import interval, resampled_sums
from probegrid.scores.tidy import RESIDUAL, Cell, Score

EFFECT, SHARE = "effect", "recovered_share"


@dataclass(frozen=True)
class Effects:
    """Each cell's paired change in `metric` for each of `item`, NaN where it was not scored.

    `sampled` are the cells in which the sweep stopped before it had scored every item.
    """

    metric: str
    item: np.ndarray
    changes: dict[Cell, np.ndarray]
    sampled: frozenset[Cell]


def paired_effects(layers: Mapping[int, Outcomes], component: str | None = RESIDUAL) -> Effects:
    """One method's changes in `error_share`, or in surprisal where no answer is wrong.

    They are those at one component, or with None at all.
    """
    first = next(iter(layers.values()))
    before = first.metrics(first.before)
    metric = "error_share" if "error_share" in before else "surprisal_change"
    changes = {}
    for layer, outcomes in layers.items():
        found = outcomes.metrics(outcomes.after)[metric] - before[metric]
        for cell, own in zip(outcomes.cells(layer), found, strict=True):
            if component in (None, cell.component) and not np.isnan(own).all():
                changes[cell] = own
    sampled = (cell for layer, own in layers.items() for cell in own.stopped(layer))
    return Effects(metric, first.item, changes, frozenset(sampled))


def largest_change(effects: Effects, cell: Cell) -> float:
    """The most that one item's effect can be. Surprisal has no limit, so one has to be assumed."""
    if effects.metric == "error_share":
        return 1.0
    seen = effects.changes.values() if cell in effects.sampled else [effects.changes[cell]]
    return max(1.0, *(float(np.nanmax(np.abs(own))) for own in seen))


def recovery_scores(
    full: Effects, parts: Mapping[str, Effects], used: Sequence[Cell], groups: np.ndarray, seed: int
) -> Iterator[Score]:
    """The rows of `recovered.tsv`, from interchange's effects and those of the other methods."""
    yield from mean_effects("interchange", full, groups, seed)
    for method, part in parts.items():
        # In a study of surprisal, a control's two answers give it another unit.
        if part.metric == full.metric:
            yield from recovered_shares(method, part, full, used, groups, seed)
            yield from mean_effects(method, part, groups, seed)


def mean_effects(method: str, effects: Effects, groups: np.ndarray, seed: int) -> Iterator[Score]:
    """Each cell's mean effect, with an interval that allows for the items not scored."""
    if effects.changes:
        means, counts = _means(list(effects.changes.values()), groups[effects.item], seed)
        for cell, own, n in zip(effects.changes, means.T, counts, strict=True):
            (value, low, high), slack = interval(own), _unseen(cell, n, effects)
            yield Score(method, *cell[:2], "all", EFFECT, value, low - slack, high + slack, int(n))


def recovered_shares(
    method: str, part: Effects, full: Effects, used: Sequence[Cell], groups: np.ndarray, seed: int
) -> Iterator[Score]:
    """`part`'s effect over `full`'s: in all used cells, in each region's, and in each cell.

    Elsewhere it would divide by nearly nothing. `part`'s effect is a regression estimate: a
    multiple of `full`'s, plus the mean residual over the items that both scored.
    """
    cells = [cell for cell in used if cell in part.changes]
    if not cells:
        return
    y, x = (np.array([own.changes[cell] for cell in cells]) for own in (part, full))
    slope = np.nansum(x * y, 1) / np.maximum(np.nansum(x**2 * ~np.isnan(y), 1), 1e-12)
    slope *= [cell in part.sampled for cell in cells]  # With no item missing it adds nothing.
    means, counts = _means([*(y - slope[:, None] * x), *x], groups[full.item], seed)
    # Effects of opposite signs must not cancel.
    residual, whole = (own * np.sign(means[0, len(cells) :]) for own in np.hsplit(means, 2))
    found = residual + slope * whole
    pools: dict[tuple[str, int | None], list[int]] = {}
    for index, (region, layer, *_) in enumerate(cells):
        for key in (("", None), (region, None), (region, layer)):
            pools.setdefault(key, []).append(index)
    for pool, own in pools.items():
        with np.errstate(invalid="ignore", divide="ignore"):
            value, low, high = interval(found[:, own].sum(1) / whole[:, own].sum(1))
        # The share's error is the mean of y − share · x over the mean of x.
        unseen = sum(_unseen(cells[index], counts[index], part, full) for index in own)
        slack, n = unseen * (1 + abs(value)) / float(whole[0, own].sum()), int(counts[own].min())
        yield Score(method, *pool, "all", SHARE, value, low - slack, high + slack, n)


def _unseen(cell: Cell, n: int, *methods: Effects) -> float:
    """How far items that are too rare to be among n can move a mean, by the rule of three."""
    if not any(cell in own.sampled for own in methods):
        return 0.0
    share = (1 - n / len(methods[0].item)) * min(1, 3 / n)
    return float(share * max(largest_change(own, cell) for own in methods))


def _means(
    changes: Sequence[np.ndarray], groups: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The means [1 + resample, column] of the scored items, and their number [column]."""
    table = np.column_stack(changes)
    sums = resampled_sums(np.hstack([np.nan_to_num(table), ~np.isnan(table)]), groups, seed)
    totals, counts = np.hsplit(sums, 2)
    with np.errstate(invalid="ignore"):
        return totals / counts, counts[0]
