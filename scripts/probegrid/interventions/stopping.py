"""`stop: decided`: pairs are scored in a random order until a cell's verdict on use is certain."""

import random
from dataclasses import dataclass

import numpy as np

from probegrid.scores.betting import fewest_values, refutes
from probegrid.scores.bootstrap import group_means

# The pairs of the first rounds. Hardly a cell is decided on fewer.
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

    def rounds(self, pairs: np.ndarray, seed: int) -> list[np.ndarray]:
        """The trials of each round: whole pairs, in a random order.

        A pair's name decides its turn, so models that drop different pairs start on the same ones.
        Small batches are slow, so rounds grow. One ends just when a cell with no effect is decided.

        >>> np.cumsum([len(own) for own in Decided(0.05, 1e-4).rounds(np.arange(400), 0)]).tolist()
        [16, 32, 48, 72, 108, 162, 205, 256, 320, 400]
        """
        names, pair = np.unique(pairs, return_inverse=True)
        enough, ends = int(1.05 * fewest_values(self.smallest_effect, self.risk)), [_ROUND]
        while (last := ends[-1]) < len(names):
            end = last + max(_ROUND, last // (2 if last < enough else 4))
            ends.append(enough if last < enough < 1.2 * end else end)
        turns = [random.Random(f"{seed} {name}").random() for name in names.tolist()]
        rank = np.argsort(np.argsort(turns))[pair]
        order = np.argsort(rank, kind="stable")
        return np.split(order, np.searchsorted(rank[order], ends[:-1]))
