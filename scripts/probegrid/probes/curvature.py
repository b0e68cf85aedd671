"""Approximate inverses of logistic regression's Hessian, I + Xᵀ D X with an unpenalised bias."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

# An example that adds less than this to the identity is far from the boundary, and is left out.
_NEGLIGIBLE = 0.1
_MOST_ROWS = 2048
# With more outputs than this, they share one inverse.
_MOST_INVERSES = 64


@dataclass(frozen=True)
class Inverse:
    """`apply` maps a gradient [width + 1, output] to a step. Making it took `flops`."""

    apply: Callable[[np.ndarray], np.ndarray]
    flops: float


def invert(x: np.ndarray, squares: np.ndarray, curvatures: np.ndarray) -> Inverse:
    """Each output on its own. `squares` is each example's ‖x‖², `curvatures` [example, output]."""
    outputs = curvatures.shape[1]
    if outputs == 1 or outputs > _MOST_INVERSES:
        return _invert_one(x, squares, curvatures.mean(1))
    parts = [_invert_one(x, squares, column) for column in curvatures.T]

    def apply(gradient: np.ndarray) -> np.ndarray:
        gradient = gradient - gradient.mean(1, keepdims=True)
        step = np.hstack([part.apply(gradient[:, [k]]) for k, part in enumerate(parts)])
        # Softmax ignores what all labels' weights share, and the optimum has none of it.
        return step - step.mean(1, keepdims=True)

    return Inverse(apply, sum(part.flops for part in parts))


def _invert_one(x: np.ndarray, squares: np.ndarray, curvatures: np.ndarray) -> Inverse:
    """With fewer examples than dimensions, it is solved in their span (Woodbury's identity)."""
    width, total = x.shape[1], curvatures.sum() + 1e-12
    centre = (curvatures / total).astype(np.float32) @ x  # This decouples the bias.
    rows, weights = _telling_rows(curvatures * squares)
    a = x[rows]
    a -= centre
    a *= np.sqrt(weights / squares[rows], dtype=np.float32)[:, None]
    in_span = len(rows) < width
    gram = a @ a.T if in_span else a.T @ a
    ridge = 1 + 1e-6 * gram.trace()  # Above float32's rounding, so that it always factorises.
    gram[np.diag_indices(len(gram))] += ridge
    factor = lapack.spotrf(gram.T, overwrite_a=True, clean=False)[0] if len(rows) else None

    def apply(gradient: np.ndarray) -> np.ndarray:
        w = (gradient[:-1] - centre[:, None] * gradient[-1]).astype(np.float32)
        if factor is not None and in_span:
            w = (w - a.T @ lapack.spotrs(factor, a @ w)[0]) / ridge
        elif factor is not None:
            w = lapack.spotrs(factor, w)[0]
        return np.vstack([w, gradient[-1] / total - centre @ w])

    side = len(gram)
    return Inverse(apply, side**2 * (max(a.shape) + side / 2) + 60 * a.size + 10 * x.size)


def _telling_rows(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows that matter, and their weights. Of too many, an even sample in proportion."""
    rows = np.flatnonzero(weights > _NEGLIGIBLE)
    if len(rows) <= _MOST_ROWS:
        return rows, weights[rows]
    running = np.cumsum(weights)
    share = running[-1] / _MOST_ROWS
    picks = np.searchsorted(running, (np.arange(_MOST_ROWS) + 0.5) * share)
    rows, times = np.unique(picks, return_counts=True)
    return rows, times * share
