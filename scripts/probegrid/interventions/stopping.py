"""`stop: decided`: pairs are scored in a random order until a cell's verdict on use is certain."""

from dataclasses import dataclass

import numpy as np

from probegrid.scores.betting import refutes
from probegrid.scores.bootstrap import group_means

# The fewest pairs between two looks. No cell is decided on fewer, and batches stay efficient.
_ROUND = 16
# The verdicts find their bounds by bisection, a little less tight than they are.
_MARGIN = 1e-6


@dataclass(frozen=True)
class Decided:
    """The verdicts' threshold, and a `risk` for each bound that is no larger than theirs."""

    smallest_effect: float
    risk: float

    def holds(self, changes: np.ndarray, pairs: np.ndarray) -> bool:
        """Whether the mean change is shown to be beyond the smallest effect, or to be within it.

        `changes` [trial] lie in [-1, 1], or are NaN. `pairs` has each trial's pair.
        """
        if np.isnan(changes).all():
            return False
        means, smallest = group_means(changes, pairs), self.smallest_effect
        sides = 1 + means, 1 - means
        if any(refutes(own, 1 + smallest + _MARGIN, self.risk) for own in sides):
            return True
        return all(refutes(own, max(0, 1 - smallest) + _MARGIN, self.risk) for own in sides)


def rounds_of_pairs(pairs: np.ndarray, seed: int) -> list[np.ndarray]:
    """The trials of each round: whole pairs in a random order, a twelfth more each time.

    >>> [len(own) for own in rounds_of_pairs(np.arange(80) // 2, seed=0)]
    [32, 32, 16]
    """
    names, pair = np.unique(pairs, return_inverse=True)
    rank, ends = np.random.default_rng(seed).permutation(len(names))[pair], [_ROUND]
    while ends[-1] < len(names):
        ends.append(ends[-1] + max(_ROUND, ends[-1] // 12))
    order = np.argsort(rank, kind="stable")
    return np.split(order, np.searchsorted(rank[order], ends[:-1]))
