"""The share of interchange's effect that each other method recovers, in the used cells."""

from collections.abc import Iterator, Sequence

import numpy as np

from probegrid.scores.bootstrap import interval, resampled_sums
from probegrid.scores.tidy import Score
from probegrid.verdicts.effects import Cell, Effects

METRIC = "recovered_share"


def recovered_shares(
    method: str, part: Effects, full: Effects, used: Sequence[Cell], groups: np.ndarray, seed: int
) -> Iterator[Score]:
    """A row for all used cells (no region), for each region (no layer), and for each cell.

    A share is a ratio of summed effects, and both are resampled over the same pairs. Elsewhere
    than in a used cell it would divide by nearly nothing.
    """
    cells = [cell for cell in used if cell in part.changes]
    if not cells or part.metric != full.metric:
        return
    changes = np.column_stack([own.changes[cell] for own in (part, full) for cell in cells])
    scored = ~np.isnan(changes)
    sums = resampled_sums(np.hstack([np.nan_to_num(changes), scored]), groups[full.item], seed)
    totals, counts = np.hsplit(sums, 2)
    pools: dict[tuple[str, int | None], list[int]] = {}
    for index, (region, layer) in enumerate(cells):
        for pool in (("", None), (region, None), (region, layer)):
            pools.setdefault(pool, []).append(index)
    with np.errstate(invalid="ignore", divide="ignore"):
        found, whole = np.hsplit(totals / counts, 2)
        # Effects of opposite signs must not cancel.
        sign = np.sign(whole[0])
        shares = [(found * sign)[:, i].sum(1) / (whole * sign)[:, i].sum(1) for i in pools.values()]
    for (pool, indices), share in zip(pools.items(), shares, strict=True):
        yield Score(method, *pool, "all", METRIC, *interval(share), int(counts[0, indices].min()))
