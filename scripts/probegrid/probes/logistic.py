"""scikit-learn's logistic regression, ½‖W‖² + C Σ cross-entropy, solved in fewer passes.

It is L-BFGS with an exact line search, started anew from an approximate inverse Hessian whenever
the steps since the last one have cost about as much as making it.
"""

import logging
from collections import deque
from collections.abc import Sequence

import numpy as np

from probegrid.probes.curvature import Inverse, invert

_MOST_STEPS = 2000
_MEMORY = 10


def solve(
    states: np.ndarray,
    labels: np.ndarray,
    c: float,
    guess: np.ndarray | None,
    tolerance: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Weights [width, output] and biases [output]. Two labels have one output, as in sklearn.

    It stops when one more step should lower the objective by less than the share `tolerance`.
    """
    count = labels.max() + 1
    outputs = 1 if count == 2 else count
    target = labels[:, None] == np.arange(count - outputs, count)
    # The bias is not penalised, so centring changes nothing but the rounding.
    mean = states.mean(0, dtype=np.float64).astype(np.float32)
    x = states.astype(np.float32, copy=False) - mean
    squares = np.einsum("ij,ij->i", x, x)
    theta = np.zeros((x.shape[1] + 1, outputs))  # The last row is the bias.
    logits = np.zeros(target.shape)

    def advance(direction: np.ndarray) -> np.ndarray:
        along = x @ direction[:-1].astype(np.float32) + direction[-1]
        length = _line_search(logits, along, target, theta[:-1], direction[:-1], c)
        np.add(logits, length * along, out=logits)
        np.add(theta, length * direction, out=theta)
        return length * direction

    if guess is not None and guess.any():
        advance(np.vstack([guess, np.zeros(outputs)]))
    # Passes over the states wait for memory, so a step counts as more than its arithmetic.
    step_flops = x.size * (32 + 4 * outputs) + 2e7
    history: deque[tuple[np.ndarray, np.ndarray]] = deque(maxlen=_MEMORY)
    due, moved, last_gradient = 0.0, theta, theta
    for step in range(_MOST_STEPS):
        p = _probabilities(logits)
        residual = c * (p - target)
        gradient = np.vstack([(residual.astype(np.float32).T @ x).T + theta[:-1], residual.sum(0)])
        if step >= due:
            inverse = invert(x, squares, c * p * (1 - p))
            # With several outputs the inverse is rougher, and the history makes up for more.
            due = step + max(1.5 * inverse.flops / step_flops, 1 if outputs == 1 else 2 + step / 2)
            history.clear()
        elif np.vdot(moved, gradient - last_gradient) > 0:
            history.append((moved, gradient - last_gradient))
        direction = -_two_loops(gradient, history, inverse)
        objective = np.vdot(theta[:-1], theta[:-1]) / 2 + np.abs(residual).sum()  # Roughly.
        if -np.vdot(gradient, direction) / 2 <= tolerance * objective:
            break
        moved, last_gradient = advance(direction), gradient
    else:
        logging.warning("the linear probe did not converge in %d steps.", _MOST_STEPS)
    return theta[:-1], theta[-1] - mean @ theta[:-1]


def _probabilities(logits: np.ndarray) -> np.ndarray:
    if logits.shape[1] == 1:
        return (1 + np.tanh(logits / 2)) / 2
    p = np.exp(logits - logits.max(1, keepdims=True))
    return p / p.sum(1, keepdims=True)


def _line_search(
    logits: np.ndarray,
    along: np.ndarray,
    target: np.ndarray,
    w: np.ndarray,
    d: np.ndarray,
    c: float,
) -> float:
    """The best step along d, by Newton's method within a bracket. It never reads the states."""
    start, norm = np.vdot(w, d) - c * along[target].sum(), np.vdot(d, d)
    length, low, high = 1.0, 0.0, np.inf
    for _ in range(30):
        weighted = _probabilities(logits + length * along) * along
        means = weighted.sum(1)
        slope = start + length * norm + c * means.sum()
        curvature = norm + c * (np.vdot(weighted, along) - means @ means)
        low, high = (length, high) if slope < 0 else (low, length)
        newton = length - slope / max(curvature, 1e-100)
        if abs(newton - length) <= 0.05 * length:
            return newton
        fallback = (low + high) / 2 if high < np.inf else 4 * length
        length = newton if low < newton < min(high, 4 * length) else fallback
    return length


def _two_loops(
    gradient: np.ndarray, history: Sequence[tuple[np.ndarray, np.ndarray]], inverse: Inverse
) -> np.ndarray:
    """Algorithm 7.4 of Nocedal and Wright, Numerical Optimization."""
    q, alphas = gradient, []
    for s, y in reversed(history):
        alphas.append(np.vdot(s, q) / np.vdot(s, y))
        q = q - alphas[-1] * y
    r = inverse.apply(q)
    for (s, y), alpha in zip(history, reversed(alphas), strict=True):
        r = r + (alpha - np.vdot(y, r) / np.vdot(s, y)) * s
    return r
