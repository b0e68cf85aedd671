"""A cell's states as labelled examples."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from probegrid.probes.fitted import Probe


@dataclass(frozen=True)
class Examples:
    """One row a token. `item` indexes the study's items."""

    states: np.ndarray
    labels: np.ndarray
    item: np.ndarray

    def __len__(self) -> int:
        return len(self.item)

    def __getitem__(self, rows: np.ndarray | slice) -> "Examples":
        return Examples(self.states[rows], self.labels[rows], self.item[rows])

    def labelled(self, by_item: np.ndarray) -> "Examples":
        return replace(self, labels=by_item[self.item])


@dataclass(frozen=True)
class Task:
    """What a probe is fitted to. `options` are the study's settings for that probe."""

    train: Examples
    dev: Examples
    labels: int
    options: Mapping[str, Any]
    seed: int


class Fit(Protocol):
    """A kind of probe is one such function. `repeats` and `start` serve the online code."""

    def __call__(self, task: Task, repeats: int = 1, start: Probe | None = None) -> Probe: ...


def read_examples(
    states: Callable[[slice], np.ndarray], run: slice, item: np.ndarray, wanted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The states and items of a run's rows whose item is `wanted`, without holding the rest."""
    keep = wanted[item]
    kept = np.empty((keep.sum(), states(slice(0, 0)).shape[1]), dtype=np.float32)
    done, step = 0, 8192
    for start in range(0, len(item), step):
        if (own := keep[start : start + step]).any():
            part = states(slice(run.start + start, run.start + start + len(own)))[own]
            kept[done : done + len(part)], done = part, done + len(part)
    return kept, item[keep]
