"""Each method's effect, and the share of interchange's that it recovers in the used cells."""

from collections.abc import Iterator, Sequence

import numpy as np

from probegrid.scores.bootstrap import interval, resampled_sums
from probegrid.scores.tidy import Score
from probegrid.verdicts.effects import Cell, Effects

EFFECT, SHARE = "effect", "recovered_share"


def mean_effects(method: str, effects: Effects, groups: np.ndarray, seed: int) -> Iterator[Score]:
    """Each method is measured from its own baseline, so a control compares with the rest."""
    if effects.changes:
        means, counts = _means(list(effects.changes.values()), groups[effects.item], seed)
        for cell, own, count in zip(effects.changes, means.T, counts, strict=True):
            yield Score(method, *cell, "all", EFFECT, *interval(own), int(count))


def recovered_shares(
    method: str, part: Effects, full: Effects, used: Sequence[Cell], groups: np.ndarray, seed: int
) -> Iterator[Score]:
    """A row for all used cells (no region), for each region (no layer), and for each cell.

    A share is a ratio of summed effects, and both are resampled over the same pairs. Elsewhere
    than in a used cell it would divide by nearly nothing.
    """
    cells = [cell for cell in used if cell in part.changes]
    if not cells:
        return
    changes = [own.changes[cell] for own in (part, full) for cell in cells]
    means, counts = _means(changes, groups[full.item], seed)
    pools: dict[tuple[str, int | None], list[int]] = {}
    for index, (region, layer) in enumerate(cells):
        for key in (("", None), (region, None), (region, layer)):
            pools.setdefault(key, []).append(index)
    # Effects of opposite signs must not cancel.
    found, whole = (own * np.sign(means[0, len(cells) :]) for own in np.hsplit(means, 2))
    for pool, own in pools.items():
        with np.errstate(invalid="ignore", divide="ignore"):
            share = found[:, own].sum(1) / whole[:, own].sum(1)
        yield Score(method, *pool, "all", SHARE, *interval(share), int(counts[own].min()))


def _means(
    changes: Sequence[np.ndarray], groups: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The means [1 + resample, column] of the scored items, and their number [column]."""
    table = np.column_stack(changes)
    sums = resampled_sums(np.hstack([np.nan_to_num(table), ~np.isnan(table)]), groups, seed)
    totals, counts = np.hsplit(sums, 2)
    with np.errstate(invalid="ignore"):
        return totals / counts, counts[0]
