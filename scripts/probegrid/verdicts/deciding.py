"""Each cell's verdict, read off intervals that hold for all of a run's cells at once."""

from collections.abc import Mapping, Sequence

import numpy as np

from probegrid.probes.scoring import Judged
from probegrid.verdicts.bounds import Estimate, bounded_mean
from probegrid.verdicts.effects import Cell, Effects, group_means
from probegrid.verdicts.table import (
    ENCODED_UNUSED,
    NO,
    NOT_ENCODED,
    NOT_TESTED,
    UNDECIDED,
    USED,
    YES,
    Verdict,
)

FAMILY_ERROR = 0.05
# "Not encoded" is a balanced accuracy shown to be less than this far above chance. A thousand
# coin flips in each of a hundred cells are known to about ± 0.075.
CHANCE_MARGIN = 0.1


def risk_per_bound(intervals: int) -> float:
    """Bonferroni's share, which holds however the cells depend on each other."""
    return FAMILY_ERROR / (2 * max(1, intervals))


def decide(
    cells: Sequence[Cell],
    probes: Mapping[Cell, Mapping[str, Judged]],
    effects: Effects | None,
    groups: np.ndarray,
    smallest_effect: float,
) -> list[Verdict]:
    """`probes` has each cell's probes by name, and `groups` each item's pair."""
    changes = effects.changes if effects else {}
    risk = risk_per_bound(sum(map(len, probes.values())) + len(changes))
    verdicts = []
    for cell in cells:
        row = Verdict(*cell, NOT_TESTED)
        if probes.get(cell):
            row = _with_encoding(row, probes[cell], groups, risk)
        if effects and cell in changes:
            row = _with_use(row, effects, groups, smallest_effect, risk)
        verdicts.append(row._replace(verdict=_verdict(row.encoded, row.used)))
    return verdicts


def _verdict(encoded: str, used: str) -> str:
    if used in (YES, NOT_TESTED):
        return USED if used == YES else NOT_TESTED
    if encoded == NO:
        return NOT_ENCODED
    return ENCODED_UNUSED if (encoded, used) == (YES, NO) else UNDECIDED


def balanced_accuracy(judged: Judged, groups: np.ndarray, risk: float) -> Estimate:
    """The mean of the labels' accuracies: 1 / labels for any guess that ignores the label."""
    items, first = np.unique(judged.item, return_index=True)
    right = group_means(judged.right.astype(float), judged.item)
    _, label, sizes = np.unique(judged.label[first], return_inverse=True, return_counts=True)
    names, group = np.unique(groups[items], return_inverse=True)
    weight = len(names) / (len(sizes) * sizes[label])
    most = float(np.bincount(group, weight).max())
    found = bounded_mean(np.bincount(group, weight * right), 0, most, risk)
    return found._replace(high=min(1.0, found.high))


def _with_encoding(
    row: Verdict, probes: Mapping[str, Judged], groups: np.ndarray, risk: float
) -> Verdict:
    """One probe that beats chance shows a yes, and a no must hold for every probe."""
    found = {name: balanced_accuracy(judged, groups, risk) for name, judged in probes.items()}
    labels = len(np.unique(next(iter(probes.values())).label))
    chance = 1 / labels
    name = max(found, key=lambda name: (found[name].low > chance, found[name].high))
    best = found[name]
    encoded = YES if best.low > chance else NO if best.high < chance + CHANCE_MARGIN else UNDECIDED
    return row._replace(
        encoded=encoded if labels > 1 else UNDECIDED,
        probe=name,
        chance=chance,
        accuracy=best.value,
        accuracy_low=best.low,
        accuracy_high=best.high,
        accuracy_n=best.n,
    )


def _with_use(
    row: Verdict, effects: Effects, groups: np.ndarray, smallest: float, risk: float
) -> Verdict:
    cell = row.region, row.layer
    reach = _reach(effects, cell, smallest)
    changes = group_means(effects.changes[cell], groups[effects.item])
    effect = bounded_mean(changes, -reach, reach, risk)
    beyond = effect.low > smallest or effect.high < -smallest
    within = -smallest < effect.low and effect.high < smallest
    return row._replace(
        used=YES if beyond else NO if within else UNDECIDED,
        effect_metric=effects.metric,
        smallest_effect=float(smallest),
        effect=effect.value,
        effect_low=effect.low,
        effect_high=effect.high,
        effect_n=effect.n,
    )


def _reach(effects: Effects, cell: Cell, smallest: float) -> float:
    """The most that one item can change. Surprisal has no limit, so one has to be assumed."""
    if effects.metric == "error_share":
        return 1.0
    seen = effects.changes.values() if cell in effects.sampled else [effects.changes[cell]]
    return max(1.0, 10 * smallest, *(float(np.nanmax(np.abs(own))) for own in seen))
