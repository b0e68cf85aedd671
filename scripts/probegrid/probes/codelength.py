"""The online code of the labels given the states (Voita and Titov 2020)."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from probegrid.probes.examples import Fit, Task

PERCENTS = (0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 6.25, 12.5, 25, 50, 100)


def cuts(examples: int, labels: int) -> list[tuple[int, int]]:
    """Where each block ends, with ⌊100 / percent⌋. A cut needs as many examples as labels.

    >>> cuts(40, 3)
    [(5, 8), (10, 4), (20, 2), (40, 1)]
    """
    ends = {int(examples * percent / 100 + 1e-9): int(100 / percent) for percent in PERCENTS}
    return [(end, repeats) for end, repeats in ends.items() if end >= labels or end == examples]


def online_code(fit: Fit, task: Task, order: np.ndarray) -> np.ndarray:
    """The cost in bits of each training example in `order`, given all the blocks before its own."""
    shuffled = task.train[order]
    costs = np.full(len(order), np.log2(task.labels))
    probe = None
    for (end, repeats), (next_end, _) in pairwise(cuts(len(order), task.labels)):
        probe = fit(replace(task, train=shuffled[:end]), repeats, probe)
        block = shuffled[end:next_end]
        predicted = 2 ** -probe.judge(block.states, block.labels)[1]
        # The uniform share gives a label not yet seen a finite cost.
        uniform = 1 / (end + 1)
        costs[end:next_end] = -np.log2((1 - uniform) * predicted + uniform / task.labels)
    return costs


def shuffles(task: Task, coded: int, count: int) -> list[np.ndarray]:
    rng = np.random.default_rng(task.seed)
    return [rng.permutation(len(task.train))[:coded] for _ in range(count)]
