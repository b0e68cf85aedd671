"""Confidence bounds that hold for many means at once: by betting, or by a bootstrap.

Betting (Waudby-Smith and Ramdas 2024) holds at any sample size and for any bounded distribution.
The bootstrap needs fewer pairs, but never allows for a large effect too rare to be in the sample.
"""

from collections.abc import Mapping
from typing import NamedTuple, TypeVar

import numpy as np

from probegrid.scores.bootstrap import resampled_sums

Key = TypeVar("Key")
FAMILY_ERROR = 0.05
FEWEST_TO_RESAMPLE = 20
# The share of its wealth that each bettor stakes on every value. Staking all is best where the
# values hardly vary, as in a cell with no effect, so that bettor starts with the most.
_STAKES = 0.65 ** np.arange(12)
_LOG_START = np.log([0.45, *[0.05] * 11])
_HALVINGS = 24


class Estimate(NamedTuple):
    """A mean, its confidence bounds, and the number of values behind it."""

    value: float
    low: float
    high: float
    n: int


class Sample(NamedTuple):
    """A value in [least, most] for each of some pairs, which are taken to be independent."""

    pairs: np.ndarray
    values: np.ndarray
    least: float
    most: float


def risk_per_bound(intervals: int) -> float:
    """The chance of error allowed to each end of so many intervals, by Bonferroni's rule."""
    return FAMILY_ERROR / (2 * max(1, intervals))


def bootstrap_bounds(samples: Mapping[Key, Sample], seed: int) -> dict[Key, Estimate]:
    """Each sample's mean ± a multiple of its standard error: a sup-t band, which is approximate.

    The multiple covers the largest standardised deviation of any mean in 95% of the resamples of
    pairs. It is then widened from the normal to Student's t, since the errors are estimated.
    """
    from scipy.special import ndtr, stdtrit  # Slow to import, and betting needs none.

    pairs = np.unique(np.concatenate([s.pairs for s in samples.values()]))
    table = np.zeros((len(pairs), 2, len(samples)))
    for column, s in enumerate(samples.values()):
        rows, spread = np.searchsorted(pairs, s.pairs), s.values.std()
        # Rounding is no variation.
        standard = (s.values - s.values.mean()) / spread if spread > 1e-9 else 0
        table[rows, 0, column], table[rows, 1, column] = standard, 1
    sums, counts = np.hsplit(resampled_sums(table.reshape(len(pairs), -1), pairs, seed), 2)
    deviations = np.abs(sums[1:]) / np.maximum(counts[1:], 1) * np.sqrt(counts[0])
    tail = ndtr(-np.quantile(deviations.max(1), 1 - FAMILY_ERROR))
    found = {}
    for key, s in samples.items():
        mean, n = float(s.values.mean()), len(s.values)
        half = float(-stdtrit(n - 1, tail) * s.values.std(ddof=1) / np.sqrt(n))
        found[key] = Estimate(mean, max(s.least, mean - half), min(s.most, mean + half), n)
    return found


def bounded_mean(values: np.ndarray, least: float, most: float, risk: float) -> Estimate:
    """The mean of independent values in [least, most], and bounds that each fail at ≤ `risk`.

    >>> round(bounded_mean(np.zeros(1000), -1, 1, 0.025).high, 3)
    0.004
    >>> round(bounded_mean(np.zeros(4), -1, 1, 0.025).high, 1)
    0.7
    """
    low = least + _lower_bound(values - least, risk)
    high = most - _lower_bound(most - values, risk)
    return Estimate(float(values.mean()), low, high, len(values))


def _lower_bound(values: np.ndarray, risk: float) -> float:
    """The largest mean of non-negative values against which the bettors win 1 / `risk`.

    If the mean is m or less, their expected wealth is at most 1: Markov's inequality does the rest.
    """
    distinct, counts = np.unique(np.maximum(values, 0), return_counts=True)
    refuted, possible = 0.0, float(values.mean())
    for _ in range(_HALVINGS if possible > 0 else 0):
        mean = (refuted + possible) / 2
        with np.errstate(divide="ignore"):
            wealth = np.log1p(np.outer(_STAKES, distinct / mean - 1)) @ counts
        if np.logaddexp.reduce(_LOG_START + wealth) >= -np.log(risk):
            refuted = mean
        else:
            possible = mean
    return refuted


def fewest_values(margin: float, risk: float) -> int:
    """How many zeros show that a mean of values in [-1, 1] is within `margin` of zero, at most.

    >>> fewest_values(0.05, 0.025)
    88
    """
    return int(np.ceil((np.log(risk) + _LOG_START[0]) / np.log1p(-min(margin, 0.99))))
