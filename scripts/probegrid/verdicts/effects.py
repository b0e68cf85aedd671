"""An intervention's effect on each item: the paired change from the untouched model."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from probegrid.interventions.outcomes import Outcomes

Cell = tuple[str, int]


@dataclass(frozen=True)
class Effects:
    """`changes` has a value for each of `item`, NaN where it was not scored.

    `sampled` are the cells in which the sweep stopped before it had scored every item.
    """

    metric: str
    item: np.ndarray
    changes: dict[Cell, np.ndarray]
    sampled: frozenset[Cell]


def paired_effects(layers: Mapping[int, Outcomes]) -> Effects:
    """The change in `error_share`, or `surprisal_change` where there is no wrong answer."""
    first = next(iter(layers.values()))
    before = first.metrics(first.before)
    metric = "error_share" if "error_share" in before else "surprisal_change"
    changes, sampled = {}, set()
    for layer, outcomes in layers.items():
        found = outcomes.metrics(outcomes.after)[metric] - before[metric]
        for region, own, eligible in zip(outcomes.regions, found, outcomes.eligible, strict=True):
            if not np.isnan(own).all():
                changes[str(region), layer] = own
            if np.isnan(own[eligible]).any():
                sampled.add((str(region), layer))
    return Effects(metric, first.item, changes, frozenset(sampled))


def group_means(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The mean of each group that has a value.

    >>> group_means(np.array([1, 3, np.nan, 5]), np.array([7, 7, 8, 9])).tolist()
    [2.0, 5.0]
    """
    known = ~np.isnan(values)
    _, group, sizes = np.unique(groups[known], return_inverse=True, return_counts=True)
    return np.bincount(group, values[known]) / sizes
