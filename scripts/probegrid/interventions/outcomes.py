"""Each test item's outcome under an intervention, and the scores that follow from it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from probegrid.scores.bootstrap import interval, mean_intervals, open_certainty, resampled_sums
from probegrid.scores.tidy import UNTOUCHED, Score
from probegrid.tokens.items import Items

SHARES = ("p_error", "p_correct", "error_share", "error_rate")


@dataclass(frozen=True)
class Outcomes:
    """One layer's. The last axis is log P(right), log P(wrong); -inf if there is no wrong answer.

    `after` is NaN where an item has no such region, or where the sweep stopped before it.
    """

    regions: np.ndarray  # [region]
    item: np.ndarray  # [trial]
    sign: np.ndarray  # [trial]: 1 if the item's label is listed before its twin's, else -1
    eligible: np.ndarray  # [region, trial]
    before: np.ndarray  # [trial, 2]
    after: np.ndarray  # [region, trial, 2]

    @classmethod
    def load(cls, path: Path) -> "Outcomes":
        """Reads the file that `save` wrote."""
        with np.load(path) as arrays:
            return cls(**arrays)

    def save(self, path: Path) -> None:
        """Writes the arrays as an npz file."""
        with path.open("wb") as file:
            np.savez(file, **vars(self))

    def metrics(self, logs: np.ndarray) -> dict[str, np.ndarray]:
        """Each item's value of each metric. `logs` is `before` or `after`."""
        right, wrong = logs[..., 0], logs[..., 1]
        if np.isneginf(self.before[:, 1]).all():
            # Signed, or the two directions of a pair would cancel.
            change = self.sign * (self.before[:, 0] - right) / np.log(2)
            surprisal = -right / np.log(2)
            return {"p_correct": np.exp(right), "surprisal": surprisal, "surprisal_change": change}
        odds = wrong - right
        return {
            "p_error": np.exp(wrong),
            "p_correct": np.exp(right),
            "error_share": (1 + np.tanh(odds / 2)) / 2,
            "error_rate": np.heaviside(odds, 0),
            "log_odds": odds - (self.before[:, 1] - self.before[:, 0]),
        }


def baseline_scores(outcomes: Outcomes, items: Items, seed: int) -> Iterator[Score]:
    """Yields the untouched model's mean of each metric in each subset, with its interval."""
    metrics, groups = outcomes.metrics(outcomes.before), items.groups()[outcomes.item]
    for subset, mask in _subsets(outcomes, items).items():
        columns = {name: values[mask] for name, values in metrics.items()}
        if "error_rate" in columns:
            columns["error_rate"] = columns["error_rate"] > 0
        for name, found in mean_intervals(columns, groups[mask], seed).items():
            yield Score(UNTOUCHED, "", None, subset, name, *found, int(mask.sum()))


def cell_scores(
    method: str, layers: Mapping[int, Outcomes], items: Items, seed: int
) -> Iterator[Score]:
    """Yields each cell's scores: the untouched mean plus the mean change among the scored items.

    With all of them scored, that is their plain mean. With n of N, an effect on a share of up to
    3/n of the rest can have gone unseen, and the interval is widened by that much.
    """
    first = next(iter(layers.values()))
    groups, before = items.groups()[first.item], first.metrics(first.before)
    subsets = _subsets(first, items)
    for layer, outcomes in layers.items():
        after = outcomes.metrics(outcomes.after)
        scored = ~np.isnan(outcomes.after[..., 0])
        changes = {name: np.nan_to_num(after[name] - before[name]) for name in before}
        # A share can change by 1. Other metrics have no bound, so the largest change seen serves.
        reach = {n: 1 if n in SHARES else np.abs(own).max(initial=0) for n, own in changes.items()}
        table = [outcomes.eligible, scored]
        table += [own * outcomes.eligible for own in before.values()] + list(changes.values())
        for subset, mask in subsets.items():
            values = np.concatenate(table)[:, mask].T
            sums = resampled_sums(values, groups[mask], seed).T.reshape(len(table), len(scored), -1)
            total, n = sums[:2]
            with np.errstate(invalid="ignore"):
                means = sums[2 : 2 + len(before)] / total + sums[2 + len(before) :] / n
            for index in np.flatnonzero(n[:, 0]):
                count = int(n[index, 0])
                unseen = (1 - count / total[index, 0]) * min(1, 3 / count)
                stimuli = len(np.unique(groups[mask & scored[index]]))
                for name, estimates in zip(before, means[:, index], strict=True):
                    value, low, high = interval(estimates)
                    found = value, low - unseen * reach[name], high + unseen * reach[name]
                    if name in SHARES:
                        found = tuple(np.clip(found, 0, 1).tolist())
                    if name == "error_rate" and not unseen:
                        found = open_certainty(round(found[0], 12), *found[1:], stimuli)
                    region = str(outcomes.regions[index])
                    yield Score(method, region, layer, subset, name, *found, count)


def _subsets(outcomes: Outcomes, items: Items) -> dict[str, np.ndarray]:
    masks = {name: mask[outcomes.item] for name, mask in items.subsets().items()}
    labels = np.array(items.label)[outcomes.item]
    if "surprisal" in outcomes.metrics(outcomes.before):  # It differs by label by design.
        masks |= {f"label={items.labels[code]}": labels == code for code in np.unique(labels)}
    return masks
