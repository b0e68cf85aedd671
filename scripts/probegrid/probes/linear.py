"""The linear probe: logistic regression with an L2 penalty, on unscaled states."""

import numpy as np

from probegrid.probes.examples import Task
from probegrid.probes.fitted import Probe, over_all_labels
from probegrid.probes.logistic import solve

# A block of the online code is one of a hundred fits, whose small errors average out.
_TOLERANCE, _BLOCK_TOLERANCE = 1e-9, 1e-5


def fit(task: Task, repeats: int = 1, start: Probe | None = None) -> Probe:
    """Repeating each example `repeats` times is the same as multiplying C by that."""
    states = task.train.states
    seen, labels = np.unique(task.train.labels, return_inverse=True)
    if len(seen) == 1:
        weights, biases = np.zeros((states.shape[1], 1)), np.zeros(1)
    else:
        guess = None if start is None else start.weights[0][:, seen]
        if guess is not None and len(seen) == 2:
            guess = guess[:, 1:] - guess[:, :1]
        tolerance = _TOLERANCE if repeats == 1 else _BLOCK_TOLERANCE
        weights, biases = solve(states, labels, task.options["C"] * repeats, guess, tolerance)
    weights, biases = over_all_labels(weights, biases, seen, task.labels)
    return Probe((weights,), (biases,))
