"""Each cell's verdict, read off intervals that hold for all of a run's cells at once."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from probegrid.probes.metrics import Judged
from probegrid.scores.tidy import read_rows, write_table
from probegrid.verdicts.bounds import Estimate, bounded_mean
from probegrid.verdicts.effects import Cell, Effects, group_means, largest_change

USED, ENCODED_UNUSED, NOT_ENCODED = "used", "encoded_unused", "not_encoded"
UNDECIDED, NOT_TESTED = "undecided", "not_tested"
YES, NO = "yes", "no"
NAN = float("nan")
FAMILY_ERROR = 0.05
# "Not encoded" is a balanced accuracy shown to be less than this far above chance. A thousand
# coin flips in each of a hundred cells are known to about ± 0.075.
CHANCE_MARGIN = 0.1


class Verdict(NamedTuple):
    """A row of `verdicts.tsv`. `encoded` and `used` are yes, no, undecided or not_tested.

    `accuracy` is balanced over the labels. Bounds hold for all cells at once, and n counts pairs.
    """

    region: str
    layer: int
    verdict: str
    encoded: str = NOT_TESTED
    used: str = NOT_TESTED
    probe: str = ""
    chance: float = NAN
    accuracy: float = NAN
    accuracy_low: float = NAN
    accuracy_high: float = NAN
    accuracy_n: int = 0
    effect_metric: str = ""
    smallest_effect: float = NAN
    effect: float = NAN
    effect_low: float = NAN
    effect_high: float = NAN
    effect_n: int = 0

    @property
    def effect_estimate(self) -> Estimate:
        """The effect with its bounds and n."""
        return Estimate(self.effect, self.effect_low, self.effect_high, self.effect_n)


def write_verdicts(path: Path, verdicts: Iterable[Verdict]) -> None:
    """Write `verdicts.tsv`. Evidence that a cell lacks is left empty."""
    rows = ([value if value == value else "" for value in row] for row in verdicts)
    write_table(path, Verdict._fields, rows)


def read_verdicts(path: Path) -> list[Verdict]:
    """The rows of a `verdicts.tsv`."""
    return read_rows(path, Verdict)


def risk_per_bound(intervals: int) -> float:
    """The chance of error allowed to each end of so many intervals, by Bonferroni's rule."""
    return FAMILY_ERROR / (2 * max(1, intervals))


def decide(
    cells: Sequence[Cell],
    probes: Mapping[Cell, Mapping[str, Judged]],
    effects: Effects | None,
    groups: np.ndarray,
    smallest_effect: float,
) -> list[Verdict]:
    """A verdict for each cell. `probes` has its probes by name, and `groups` each item's pair."""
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
    reach = largest_change(effects, cell)
    if effects.metric != "error_share":
        reach = max(reach, 10 * smallest)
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
