"""A fitted probe's scores, and each test item's outcome."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from probegrid.probes.examples import Examples, Task
from probegrid.probes.fitted import Probe
from probegrid.scores.bootstrap import interval, mean_intervals, resampled_sums
from probegrid.tokens.items import Items

# Subset, metric, value, low, high and n: a score without its cell.
Row = tuple[str, str, float, float, float, int]


@dataclass(frozen=True)
class Judged:
    """For each test token: its item and label, whether the probe was right, and the bits saved."""

    item: np.ndarray
    label: np.ndarray
    right: np.ndarray
    information: np.ndarray

    @classmethod
    def load(cls, path: Path) -> "Judged":
        with np.load(path) as arrays:
            return cls(**arrays)

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            np.savez(file, **vars(self))


def judge(probe: Probe, task: Task, test: Examples) -> Judged:
    """V-information (Xu et al. 2020) is the bits saved over the training label frequencies.

    A label that training never showed is impossible to both, and counts as no saving.
    """
    right, bits = probe.judge(test.states, test.labels)
    prior = np.bincount(task.train.labels, minlength=task.labels)[test.labels] / len(task.train)
    known = (prior > 0) & np.isfinite(bits)
    information = np.zeros(len(test))
    information[known] = -np.log2(prior[known]) - bits[known]
    return Judged(test.item, test.labels, right, information)


def held_out_rows(judged: Judged, items: Items, seed: int) -> Iterator[Row]:
    """`majority` is the accuracy of always guessing the subset's commonest label."""
    groups = items.groups()
    for subset, mask in items.subsets().items():
        if (own := mask[judged.item]).any():
            labels = judged.label[own]
            columns = {
                "accuracy": judged.right[own],
                "v_information": judged.information[own],
                "majority": labels == np.bincount(labels).argmax(),
            }
            yield from _rows(subset, columns, judged.item[own], groups, seed)


def training_rows(probe: Probe, task: Task, items: Items) -> Iterator[Row]:
    right, _ = probe.judge(task.train.states, task.train.labels)
    return _rows("all", {"train_accuracy": right}, task.train.item, items.groups(), task.seed)


def selectivity_rows(real: Judged, control: Judged, items: Items, seed: int) -> Iterator[Row]:
    columns = {"control_accuracy": control.right, "selectivity": real.right - 1.0 * control.right}
    return _rows("all", columns, real.item, items.groups(), seed)


def codelength_rows(costs: np.ndarray, task: Task, coded: int, items: Items) -> Iterator[Row]:
    """The interval resamples the examples' costs; it does not fit the probes again."""
    values = np.column_stack([costs, np.ones(len(costs))])
    sums = resampled_sums(values, items.groups()[task.train.item], task.seed)
    uniform = float(coded * np.log2(task.labels))
    lengths = np.minimum(sums[:, 0] * len(costs) / sums[:, 1], uniform)
    yield ("all", "codelength", *interval(lengths), coded)
    yield ("all", "uniform_codelength", uniform, uniform, uniform, coded)
    shares = np.unique(task.train.labels, return_counts=True)[1] / len(costs)
    entropy = float(-coded * (shares * np.log2(shares)).sum())
    if entropy < 0.99 * uniform:
        yield ("all", "majority_codelength", entropy, entropy, entropy, coded)


def _rows(
    subset: str, columns: dict[str, np.ndarray], item: np.ndarray, groups: np.ndarray, seed: int
) -> Iterator[Row]:
    for metric, found in mean_intervals(columns, groups[item], seed).items():
        yield (subset, metric, *found, len(np.unique(item)))
