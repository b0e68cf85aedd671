"""Confidence bounds that hold for many means at once, by a bootstrap.

It needs fewer pairs than `scores.betting`, but never allows for a large effect that is too rare to
be in the sample.
"""

from collections.abc import Mapping
from typing import NamedTuple, TypeVar

import numpy as np

from probegrid.scores.betting import FAMILY_ERROR, Estimate
from probegrid.scores.bootstrap import resampled_sums

Key = TypeVar("Key")
FEWEST_TO_RESAMPLE = 20


class Sample(NamedTuple):
    """A value in [least, most] for each of some pairs, which are taken to be independent."""

    pairs: np.ndarray
    values: np.ndarray
    least: float
    most: float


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
