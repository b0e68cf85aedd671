"""Each test item's outcome under an intervention, and the scores that follow from it."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path

import numpy as np

from probegrid.config.registry import ATTRIBUTION, LENS, SUFFICIENCY
from probegrid.scores.betting import bounded_mean
from probegrid.scores.bootstrap import (
    group_means,
    interval,
    mean_intervals,
    open_certainty,
    resampled_sums,
)
from probegrid.scores.tidy import NO_LAYER, UNTOUCHED, Cell, Score, score_at
from probegrid.tokens.items import Items

SHARES = ("p_error", "p_correct", "error_share", "error_rate")


@dataclass(frozen=True)
class Outcomes:
    """One job's. The last axis is log P(right), log P(wrong); -inf if there is no wrong answer.

    `after` is NaN where an item has no such region, or where the sweep stopped before it.
    """

    regions: np.ndarray  # [cell]
    item: np.ndarray  # [trial]
    sign: np.ndarray  # [trial]: 1 if the item's label is listed before its twin's, else -1
    eligible: np.ndarray  # [cell, trial]
    before: np.ndarray  # [trial, 2]
    after: np.ndarray  # [cell, trial, 2]
    # [cell, 3]: the layer, component and head. With none, all are one layer's residual stream.
    points: np.ndarray = field(default_factory=lambda: np.zeros((0, 3), dtype=str))
    # [trial]: a hash of all that the trial's outcomes depend on, of what the stimuli can change.
    content: np.ndarray = field(default_factory=lambda: np.zeros(0, dtype="S16"))
    # Whether a cell stopped when its verdict was decided, which only betting bounds allow for.
    decided: np.ndarray = field(default_factory=lambda: np.array(False))

    @classmethod
    def load(cls, path: Path) -> "Outcomes":
        """Reads the file that `save` wrote."""
        with np.load(path) as arrays:
            return cls(**arrays)

    def save(self, path: Path) -> None:
        """Writes the arrays as an npz file."""
        with path.open("wb") as file:
            np.savez(file, **vars(self))

    def recalled(self, earlier: "Outcomes | None") -> tuple[np.ndarray, np.ndarray]:
        """What is known of `before` and `after` from `earlier` stimuli, and NaN elsewhere."""
        before, after = np.full_like(self.before, np.nan), np.full_like(self.after, np.nan)
        if earlier is not None:
            new, old = _matches(self.content.tolist(), earlier.content.tolist())
            here, there = _matches(self.cells(), earlier.cells())
            before[new] = earlier.before[old]
            # Where a treatment changed nothing, it must not seem to if the baseline was run again.
            with np.errstate(invalid="ignore"):
                rounding = np.nan_to_num(self.before[new] - before[new])
            after[np.ix_(here, new)] = earlier.after[np.ix_(there, old)] + rounding
        return before, after

    def cells(self, layer: int | None = None) -> list[Cell]:
        """The cell of each row of `after`. `layer` serves if there are no `points`."""
        if not len(self.points):
            return [Cell(r, NO_LAYER if layer is None else layer) for r in self.regions.tolist()]
        rows = zip(self.regions.tolist(), self.points.tolist(), strict=True)
        return [Cell(region, int(at), *rest) for region, (at, *rest) in rows]

    def stopped(self, layer: int | None = None) -> set[Cell]:
        """The cells in which the sweep stopped before it had scored every item."""
        lacking = (self.eligible & np.isnan(self.after[..., 0])).any(1)
        return set(compress(self.cells(layer), lacking))

    def metrics(self, logs: np.ndarray, method: str = "") -> dict[str, np.ndarray]:
        """Each item's value of each metric that `method` has. `logs` is `before` or `after`."""
        found = self._metrics(logs)
        if method == ATTRIBUTION:  # It estimates nothing else.
            return {_effect(found): found[_effect(found)]}
        if method == LENS and "log_odds" in found:
            found["answer_log_odds"] = logs[..., 0] - logs[..., 1]
        return found

    def _metrics(self, logs: np.ndarray) -> dict[str, np.ndarray]:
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


def _matches(new: Sequence[Hashable], old: Sequence[Hashable]) -> np.ndarray:
    """[2, match]: the places in `new` of the values that `old` has too, and their places there."""
    known = {value: place for place, value in enumerate(old)}
    found = [(place, known[value]) for place, value in enumerate(new) if value in known]
    return np.array(found, dtype=int).reshape(-1, 2).T


def baseline_scores(outcomes: Outcomes, items: Items, seed: int) -> Iterator[Score]:
    """Yields the untouched model's mean of each metric in each subset, with its interval."""
    metrics, groups = outcomes.metrics(outcomes.before), items.groups()[outcomes.item]
    for subset, mask in _subsets(outcomes, items).items():
        columns = {name: values[mask] for name, values in metrics.items()}
        if "error_rate" in columns:
            columns["error_rate"] = columns["error_rate"] > 0
        for name, found in mean_intervals(columns, groups[mask], seed).items():
            yield Score(UNTOUCHED, "", None, subset, name, *found, int(mask.sum()), component="")


def cell_scores(
    method: str,
    layers: Mapping[int, Outcomes],
    items: Items,
    seed: int,
    swapped: Outcomes | None = None,
) -> Iterator[Score]:
    """Yields each cell's scores: the untouched mean plus the mean change among the scored items.

    With all of them scored, that is their plain mean. With n of N, an effect on a share of up to
    3/n of the rest can have gone unseen, and the interval is widened by that much. Where
    the verdict chose n, a share's interval also covers its betting bounds. With the outcomes of a
    full swap, the metric `restored` follows the others.
    """
    first = next(iter(layers.values()))
    groups, before = items.groups()[first.item], first.metrics(first.before, method)
    subsets, wholes = _subsets(first, items), _wholes(method, first, swapped)
    effect = _effect(before)
    for layer, outcomes in layers.items():
        after, cells = outcomes.metrics(outcomes.after, method), outcomes.cells(layer)
        scored = ~np.isnan(outcomes.after[..., 0])
        changes = {name: np.nan_to_num(after[name] - before[name]) for name in before}
        # A share can change by 1. Other metrics have no bound, so the largest change seen serves.
        reach = {n: 1 if n in SHARES else np.abs(own).max(initial=0) for n, own in changes.items()}
        table = [outcomes.eligible, scored]
        table += [own * outcomes.eligible for own in before.values()] + list(changes.values())
        table += [own * scored for _, own in wholes.values()]
        for subset, mask in subsets.items():
            values = np.concatenate(table)[:, mask].T
            sums = resampled_sums(values, groups[mask], seed).T.reshape(len(table), len(scored), -1)
            total, n = sums[:2]
            untouched, changed, whole = np.split(sums[2:], [len(before), 2 * len(before)])
            with np.errstate(invalid="ignore"):
                means = untouched / total + changed / n
                ratios = changed[[*before].index(effect)] / np.where(whole, whole, np.nan)
            for index in np.flatnonzero(n[:, 0]):
                count = int(n[index, 0])
                unseen = (1 - count / total[index, 0]) * min(1, 3 / count)
                stimuli = len(np.unique(groups[mask & scored[index]]))
                for name, estimates in zip(before, means[:, index], strict=True):
                    value, low, high = interval(estimates)
                    found = value, low - unseen * reach[name], high + unseen * reach[name]
                    if name in SHARES and unseen and outcomes.decided:
                        pairs = group_means(after[name][index, mask], groups[mask])
                        earned = bounded_mean(pairs, 0, 1, 0.025)
                        found = value, min(found[1], earned.low), max(found[2], earned.high)
                    if name in SHARES:
                        found = tuple(np.clip(found, 0, 1).tolist())
                    if name == "error_rate" and not unseen:
                        found = open_certainty(round(found[0], 12), *found[1:], stimuli)
                    yield score_at(method, cells[index], subset, name, *found, count)
                for row, (name, (start, _)) in enumerate(wholes.items()):
                    if whole[row, index, 0]:
                        value, low, high = interval(start + ratios[row, index])
                        slack = unseen * reach[effect] * count / abs(whole[row, index, 0])
                        found = value, low - slack, high + slack
                        yield score_at(method, cells[index], subset, name, *found, count)


def _effect(metrics: Mapping[str, np.ndarray]) -> str:
    return "log_odds" if "log_odds" in metrics else "surprisal_change"


def _wholes(
    method: str, outcomes: Outcomes, swapped: Outcomes | None
) -> dict[str, tuple[float, np.ndarray]]:
    """For each metric that is a ratio of means: its value with no change, and its divisors."""
    if method.startswith(SUFFICIENCY):
        return {"retained": (1, outcomes.before[:, 1] - outcomes.before[:, 0])}
    if swapped is None or method == LENS:
        return {}
    full = swapped.metrics(swapped.after[0])
    return {"restored": (0, full[_effect(full)][np.searchsorted(swapped.item, outcomes.item)])}


def _subsets(outcomes: Outcomes, items: Items) -> dict[str, np.ndarray]:
    masks = {name: mask[outcomes.item] for name, mask in items.subsets().items()}
    labels = np.array(items.label)[outcomes.item]
    if "surprisal" in outcomes.metrics(outcomes.before):  # It differs by label by design.
        masks |= {f"label={items.labels[code]}": labels == code for code in np.unique(labels)}
    # `patch_top` may score only half of the pairs.
    return {name: mask for name, mask in masks.items() if mask.any()}
