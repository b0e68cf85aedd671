"""Confidence intervals for means and their ratios, which count independent units.

An end is a quantile of the Bayesian bootstrap of the units and one more, unseen, which lies as far
out as a unit can (Gaffke 2005; Learned-Miller and Thomas 2019). So an interval allows for a flip
too rare to be in the sample, and for right-or-wrong items it is Clopper and Pearson's. The quantile
comes from that distribution's first three moments: nothing is drawn, and no order matters.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import NamedTuple

import numpy as np

# The chance of a miss at each end of a 95% interval.
TAIL = 0.025


class Scale(NamedTuple):
    """A metric's limits. Lacking one, the unseen unit is the furthest seen, or of `plausible`."""

    least: float = -inf
    most: float = inf
    plausible: tuple[float | np.ndarray, ...] = ()


SHARE, DIFFERENCE_OF_SHARES = Scale(0, 1), Scale(-1, 1)
AMOUNT = Scale()
# Any unit may turn out to have none of the effect.
EFFECT = Scale(plausible=(0,))


@dataclass(frozen=True)
class Means:
    """Some means side by side, with what their intervals need."""

    value: np.ndarray  # [column]
    errors: np.ndarray  # [unit, column]: how far each unit pulls the value.
    units: np.ndarray  # [column]: how many have a value.
    weight: np.ndarray  # [column]: the share of the value that a typical item's unit has.

    def __getitem__(self, columns: slice | Sequence[int]) -> "Means":
        value, units, weight = self.value[columns], self.units[columns], self.weight[columns]
        return Means(value, self.errors[:, columns], units, weight)

    def __add__(self, other: "Means") -> "Means":
        """The sum of two means over one list of units, either of which may lack some."""
        units, weight = np.minimum(self.units, other.units), np.maximum(self.weight, other.weight)
        return Means(self.value + other.value, self.errors + other.errors, units, weight)

    def __mul__(self, factor: float | np.ndarray) -> "Means":
        return replace(self, value=self.value * factor, errors=self.errors * factor)

    def total(self) -> "Means":
        """The sum of the columns, as one column."""
        value, errors = self.value.sum(keepdims=True), self.errors.sum(1, keepdims=True)
        return Means(value, errors, self.units.min(keepdims=True), self.weight.max(keepdims=True))

    def inflated(self, variance: float) -> "Means":
        """The same values with so many times the variance, for units that are not independent."""
        return replace(self, errors=self.errors * variance**0.5)

    def intervals(self, scale: Scale, tail: float = TAIL) -> np.ndarray:
        """[column, 3]: the value, low and high. Each end misses with probability `tail`."""
        below = self._reach(-1, scale.least, scale.plausible, tail)
        above = self._reach(1, scale.most, scale.plausible, tail)
        ends = np.column_stack([self.value, self.value - below, self.value + above])
        return np.clip(ends, scale.least, scale.most)

    def over(self, divisor: "Means", shares: Sequence[float], tail: float = TAIL) -> np.ndarray:
        """[column, 3]: the ratio of two means. A unit's ratio may plausibly be any of `shares`.

        As in Fieller's method, the ends are infinite unless the divisor is shown not to be 0.
        """
        with np.errstate(invalid="ignore", divide="ignore"):
            ratio = self.value / divisor.value
            linear = (self + divisor * -ratio) * (1 / divisor.value)
            plausible = tuple(share - ratio for share in shares)
            ends = linear.intervals(Scale(plausible=plausible), tail)[:, 1:]
            sure = 1 - divisor.student(tail) / np.abs(divisor.value)
            ends = np.where(sure[:, None] > 0, ratio[:, None] + ends / sure[:, None], [-inf, inf])
        return np.column_stack([ratio, ends])

    def student(self, tail: float) -> np.ndarray:
        """The half-width [column] of Student's interval, which is infinite for one unit."""
        from scipy.special import stdtrit  # Slow to import, and planning needs none.

        freedom = np.maximum(self.units - 1, 1)
        error = np.sqrt((self.errors**2).sum(0) * self.units / freedom)
        return np.where(self.units > 1, -stdtrit(freedom, tail) * error, inf)

    def _reach(
        self, sign: int, limit: float, plausible: Sequence[float | np.ndarray], tail: float
    ) -> np.ndarray:
        """How far one end lies from the value."""
        from scipy.special import gammaincinv

        seen = sign * self.units * self.errors
        unseen = seen.max(0) if np.isinf(limit) else np.zeros(len(self.value))
        for far in plausible if np.isinf(limit) else (limit, *plausible):
            unseen = np.maximum(unseen, self.units * self.weight * sign * (far - self.value))
        # The moments of a mean of these points under flat Dirichlet weights.
        points, squares = self.units + 1, seen * seen
        mean = unseen / points
        second = (squares.sum(0) + unseen**2) / points - mean**2
        third = ((squares * seen).sum(0) + unseen**3) / points - 3 * mean * second - mean**3
        spread = np.sqrt(np.maximum(second, 0) / (points + 1))
        skew = 2 * third / ((points + 1) * (points + 2) * np.maximum(spread, 1e-50) ** 3)
        # The quantile of the gamma distribution that has them.
        skew = np.copysign(np.clip(np.abs(skew), 1e-2, 2), skew)
        shape = 4 / skew**2
        quantile = (gammaincinv(shape, np.where(skew > 0, 1 - tail, tail)) - shape) * skew / 2
        reach = np.maximum(mean + spread * quantile, 0)
        return np.maximum(reach, self.student(tail)) if np.isinf(limit) else reach


def means_of(values: np.ndarray, units: np.ndarray) -> Means:
    """The means of `values` [item, column], less any NaN. `units` has each item's unit.

    >>> right = np.arange(24)[:, None] >= [0, 1]
    >>> means_of(right, np.arange(24)).intervals(SHARE).round(2).tolist()
    [[1.0, 0.86, 1.0], [0.96, 0.79, 1.0]]
    """
    order = np.argsort(units, kind="stable")
    starts = np.unique(np.asarray(units)[order], return_index=True)[1]
    values = np.asarray(values, dtype=float)[order]
    known = ~np.isnan(values)
    totals = np.add.reduceat(np.where(known, values, 0), starts)
    sizes = np.add.reduceat(known.astype(float), starts)
    return means_of_totals(totals, sizes)


def means_of_totals(totals: np.ndarray, sizes: np.ndarray) -> Means:
    """The means of some columns, given each unit's sum and count of items [unit, column]."""
    items = np.maximum(sizes.sum(0), 1)
    value = totals.sum(0) / items
    weight = (sizes**2).sum(0) / items**2
    return Means(value, (totals - sizes * value) / items, (sizes > 0).sum(0), weight)


def mean_intervals(
    columns: Mapping[str, tuple[np.ndarray, Scale]],
    units: np.ndarray,
    tail: float = TAIL,
    variance: float = 1,
) -> dict[str, tuple[float, float, float]]:
    """Each column's mean, low and high, given its values [item] and its scale."""
    return {
        name: tuple(means_of(values[:, None], units).inflated(variance).intervals(scale, tail)[0])
        for name, (values, scale) in columns.items()
    }


def mean_of_strata(strata: Sequence[Means], scale: Scale, tail: float = TAIL) -> np.ndarray:
    """The value, low and high of the plain mean of independent samples, each of one column."""
    count, values = len(strata), np.concatenate([stratum.value for stratum in strata])
    errors = []
    for stratum in strata:
        # A stratum's units are measured from their own mean, which a lone unit cannot be.
        (units,), apart = stratum.units, stratum.value[None] - values.mean()
        errors.append(stratum.errors * np.sqrt(units / (units - 1)) if units > 1 else apart)
    if count == 1:
        return strata[0].intervals(scale, tail)[0]
    value, weights = values.mean(keepdims=True), [stratum.weight for stratum in strata]
    whole = Means(
        value,
        np.concatenate(errors) / count,
        np.sum([stratum.units for stratum in strata], 0),
        np.sum(weights, 0) / count**2,
    )
    furthest = value + scale.least - values.max(), value + scale.most - values.min()
    return whole.intervals(scale._replace(plausible=furthest), tail)[0]


def unit_means(values: np.ndarray, units: np.ndarray) -> np.ndarray:
    """The mean of each unit that has a value.

    >>> unit_means(np.array([1, 3, np.nan, 5]), np.array([7, 7, 8, 9])).tolist()
    [2.0, 5.0]
    """
    known = ~np.isnan(values)
    _, unit, sizes = np.unique(units[known], return_inverse=True, return_counts=True)
    return np.bincount(unit, values[known]) / sizes
