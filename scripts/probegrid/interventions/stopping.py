"""When a sweep's cell has had enough items: by `tolerance`, and by `stop: decided`."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from probegrid.interventions.outcomes import Outcomes
from probegrid.scores.betting import fewest_to_rule_out, refutes
from probegrid.scores.intervals import unit_means
from probegrid.tokens.items import Items
from probegrid.tokens.units import turn

# The pairs of the first rounds. Hardly a cell is decided on fewer.
_ROUND = 16
# The verdicts find their bounds by bisection, a little less tight than they are.
_MARGIN = 1e-6
# Under `tolerance`, the items of a round and the metrics that must be known so closely.
_SAMPLE = 64
_WATCHED = ("p_error", "error_share", "surprisal_change")


@dataclass(frozen=True)
class Decided:
    """The verdicts' threshold, and a `risk` for each bound that is no larger than theirs."""

    smallest_effect: float
    risk: float

    def holds(self, changes: np.ndarray, full: np.ndarray, units: np.ndarray) -> bool:
        """Whether the mean change is shown to be beyond its share of a full swap's, or within it.

        `changes` and `full` [trial] lie in [-1, 1], and a change may be NaN.
        """
        if np.isnan(changes).all():
            return False
        share, most = self.smallest_effect, 1 + self.smallest_effect
        sides = [unit_means(sign * changes - share * full, units) for sign in (1, -1)]
        if refutes(most + max(sides, key=np.mean), most + _MARGIN, self.risk):
            return True
        return all(refutes(most - excess, most + _MARGIN, self.risk) for excess in sides)

    def rounds(self, units: np.ndarray, seed: int, full: float = 1) -> list[np.ndarray]:
        """The trials of each round: whole units, in a random order. `full` is a full swap's effect.

        A unit's name decides its turn, so models that drop different pairs start on the same ones.
        Small batches are slow, so rounds grow. One ends just when a cell with no effect is decided.

        >>> np.cumsum([len(own) for own in Decided(0.05, 1e-4).rounds(np.arange(400), 0)]).tolist()
        [16, 32, 48, 72, 108, 162, 226, 282, 352, 400]
        """
        names, unit = np.unique(units, return_inverse=True)
        share, ends = self.smallest_effect, [_ROUND]
        enough = int(1.05 * fewest_to_rule_out(share * max(full, 0.01), share, self.risk))
        while (last := ends[-1]) < len(names):
            end = last + max(_ROUND, last // (2 if last < enough else 4))
            ends.append(enough if last < enough < 1.2 * end else end)
        turns = [turn(seed, name) for name in names.tolist()]
        rank = np.argsort(np.argsort(turns))[unit]
        order = np.argsort(rank, kind="stable")
        return np.split(order, np.searchsorted(rank[order], ends[:-1]))


@dataclass(frozen=True)
class Schedule:
    """How a sweep takes its trials. With no `tolerance` and no `stop`, each cell gets them all.

    Otherwise a cell stops once all that are given are met. Only `stop` needs the study's `items`
    and its `baseline`. A killed sweep resumes from its `journal`.
    """

    tolerance: float | None = None
    stop: Decided | None = None
    items: Items = field(default_factory=lambda: Items([]))
    seed: int = 0
    journal: Path | None = None
    baseline: Outcomes | None = None

    def rounds(self, item: np.ndarray) -> list[np.ndarray] | None:
        """The trials of each round, given each trial's item. It is None if any order serves."""
        if self.stop:
            firsts = np.unique(self._units, return_index=True)[1]
            names = np.array(self.items.stimulus)[firsts][self._units[item]]
            return self.stop.rounds(names, self.seed, float(self._full(item).mean()))
        if not self.tolerance:
            return None
        order = np.random.default_rng(self.seed).permutation(len(item))
        return np.split(order, range(_SAMPLE, len(order), _SAMPLE))

    def is_open(self, outcomes: Outcomes, cell: int) -> bool:
        """Whether a cell needs more items: its verdict is open, or its effect is not known to ±.

        That interval is the 95% one for the mean paired difference over the whole test split.
        """
        n, total = (~np.isnan(outcomes.after[cell, :, 0])).sum(), outcomes.eligible[cell].sum()
        if n == total or not (self.tolerance or self.stop):
            return bool(n < total)
        before, after = outcomes.metrics(outcomes.before), outcomes.metrics(outcomes.after[cell])
        changes = {name: after[name] - before[name] for name in _WATCHED if name in before}
        # What is drawn at random: whole units, or else single items.
        drawn = self._units[outcomes.item] if self.stop else outcomes.item
        if self.stop and not self.stop.holds(
            changes["error_share"], self._full(outcomes.item), drawn
        ):
            return True
        if not self.tolerance or n < _SAMPLE:
            return bool(self.tolerance)
        means = [unit_means(change, drawn) for change in changes.values()]
        error = max(mean.std(ddof=1) for mean in means) * np.sqrt((1 - n / total) / len(means[0]))
        return bool(1.96 * error > self.tolerance)

    def _full(self, item: np.ndarray) -> np.ndarray:
        assert self.baseline is not None
        return self.baseline.full_swap("error_share", item)

    @cached_property
    def _units(self) -> np.ndarray:
        return self.items.effect_units()
