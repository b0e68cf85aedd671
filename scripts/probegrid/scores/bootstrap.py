"""95% percentile intervals, from resampling whole pairs or sentences."""

import numpy as np

RESAMPLES = 1000
_DRAWS_AT_ONCE = 2**21


def resampled_sums(values: np.ndarray, groups: np.ndarray, seed: int) -> np.ndarray:
    """[1 + resample, column]: the sums of `values` [example, column], as found and resampled.

    Examples of one group are drawn together. The seed and the groups alone decide the draws.
    """
    names, group = np.unique(groups, return_inverse=True)
    count = len(names)
    totals = np.zeros((count, values.shape[1]))
    np.add.at(totals, group, values)
    rng = np.random.default_rng(seed)
    sums = [totals.sum(0, keepdims=True)]
    step = max(1, _DRAWS_AT_ONCE // count)
    for done in range(0, RESAMPLES, step):
        rounds = min(step, RESAMPLES - done)
        draws = rng.integers(count, size=(rounds, count)) + count * np.arange(rounds)[:, None]
        sums.append(np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape) @ totals)
    return np.concatenate(sums)


def group_means(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The mean of each group that has a value.

    >>> group_means(np.array([1, 3, np.nan, 5]), np.array([7, 7, 8, 9])).tolist()
    [2.0, 5.0]
    """
    known = ~np.isnan(values)
    _, group, sizes = np.unique(groups[known], return_inverse=True, return_counts=True)
    return np.bincount(group, values[known]) / sizes


def interval(estimates: np.ndarray) -> tuple[float, float, float]:
    """The value, low and high, from an estimate followed by its resamples."""
    value, resamples = float(estimates[0]), estimates[1:]
    low, high = np.quantile(resamples[~np.isnan(resamples)], [0.025, 0.975])
    return value, min(value, float(low)), max(value, float(high))


def mean_intervals(
    columns: dict[str, np.ndarray], groups: np.ndarray, seed: int
) -> dict[str, tuple[float, float, float]]:
    """Each column's mean, low and high. A boolean column is a share of successes."""
    sums = resampled_sums(np.column_stack([np.ones(len(groups)), *columns.values()]), groups, seed)
    found = {name: interval(sums[:, i + 1] / sums[:, 0]) for i, name in enumerate(columns)}
    for name, column in columns.items():
        if column.dtype == bool:
            found[name] = open_certainty(*found[name], len(np.unique(groups)))
    return found


def open_certainty(value: float, low: float, high: float, n: int) -> tuple[float, float, float]:
    """The value, low and high, with the exact binomial bound where a share is 0 or 1.

    >>> [round(x, 2) for x in open_certainty(1.0, 1.0, 1.0, n=4)]
    [1.0, 0.4, 1.0]
    """
    bound = 0.025 ** (1 / n)
    return value, bound if value == 1 else low, 1 - bound if value == 0 else high
