"""Each test item's outcome under an intervention, and the scores that follow from it."""

import json
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from probegrid.scores.intervals import AMOUNT, SHARE, TAIL, Scale, mean_intervals, means_of
from probegrid.scores.tidy import UNTOUCHED, Score, score_at
from probegrid.sites import Site
from probegrid.tokens.items import Items

SHARES = ("p_error", "p_correct", "error_share", "error_rate")
# The rows of the untouched model on how often it gives each label's answer start with this.
PREFERS = "prefers:"
# The kinds of outcome: of an edit; an estimate of its effect; a reading of the untouched model; and
# of removing all else, which is given as the share of the log odds that is retained.
PATCHED, ESTIMATED, READ, RETAINED = "patched", "estimated", "read", "retained"
# Among a method's files: the rows of `claims.tsv` that it has made itself, as JSON.
OWN_CLAIMS = "claims"
_MOST_PREFERRED = 12
_CHANGES = ("log_odds", "surprisal_change")


@dataclass(frozen=True)
class Outcomes:
    """One job's. The last axis has log P(right), log P(wrong) and then the metrics `measured`.

    With no wrong answer, its logarithm is -inf. `after` is NaN where an item has no such region, or
    where the sweep stopped before it. The untouched model's outcomes have one cell, the full swap:
    it reads the twin's sentence instead.
    """

    sites: np.ndarray  # [cell, 4], as text
    item: np.ndarray  # [trial]
    sign: np.ndarray  # [trial]: 1 if the item's label is listed before its twin's, else -1
    eligible: np.ndarray  # [cell, trial]
    before: np.ndarray  # [trial, 2]
    after: np.ndarray  # [cell, trial, 2]
    kind: np.ndarray = field(default_factory=lambda: np.array(PATCHED))
    measured: np.ndarray = field(default_factory=lambda: np.zeros(0, dtype=str))
    # [trial]: a hash of all that the trial's outcomes depend on, of what the stimuli can change.
    content: np.ndarray = field(default_factory=lambda: np.zeros(0, dtype="S16"))
    # How many rounds could have been a cell's last. Its intervals hold at all of them at once.
    looks: np.ndarray = field(default_factory=lambda: np.array(1))
    # Of the untouched model, [trial]: the label whose answer is likeliest, of so many `options`.
    preferred: np.ndarray = field(default_factory=lambda: np.zeros(0, dtype=str))
    options: np.ndarray = field(default_factory=lambda: np.array(2))
    # Each fitted direction's name, the subset that it was fitted on and its site, [direction, 6],
    # and the labels' points and means [direction, 2, label, width], padded with NaN.
    fitted: np.ndarray = field(default_factory=lambda: np.zeros((0, 6), dtype=str))
    points: np.ndarray = field(default_factory=lambda: np.zeros(0, dtype=np.float32))
    # The bytes of a JSON object, with the text of each of the method's own files.
    files: np.ndarray = field(default_factory=lambda: np.zeros(0, dtype=np.uint8))

    @classmethod
    def load(cls, path: Path) -> "Outcomes":
        """Reads the file that `save` wrote."""
        with np.load(path) as arrays:
            return cls(**arrays)

    def save(self, path: Path) -> None:
        """Writes the arrays as an npz file."""
        with path.open("wb") as file:
            np.savez(file, **vars(self))

    def with_files(self, texts: Mapping[str, str]) -> "Outcomes":
        """Returns the outcomes with the text of each of the method's `Products`, by its name."""
        return replace(self, files=np.frombuffer(json.dumps(texts).encode(), dtype=np.uint8))

    def with_directions(self, found: Mapping[tuple[str, str, Site], Sequence[Any]]) -> "Outcomes":
        """Returns the outcomes with some points and means, by their name, subset and site."""
        if not found:
            return self
        both = [np.stack([tensor.cpu().numpy() for tensor in each]) for each in found.values()]
        points = np.full((len(both), *np.max([x.shape for x in both], 0)), np.nan, np.float32)
        for row, values in zip(points, both, strict=True):
            row[..., : values.shape[-1]] = values
        places = np.array([(name, subset, *site) for name, subset, site in found], dtype=str)
        return replace(self, fitted=places, points=points)

    def file(self, name: str) -> str:
        """Returns the text of one of those files, or nothing if it has none of that name."""
        return json.loads(self.files.tobytes() or "{}").get(name, "")

    def recalled(self, known: Iterable["Outcomes"]) -> tuple[np.ndarray, np.ndarray]:
        """Returns `before` and `after` where `known` has trials of that content, or else NaN."""
        before, after = np.full_like(self.before, np.nan), np.full_like(self.after, np.nan)
        for earlier in known:
            new, old = _matches(self.content.tolist(), earlier.content.tolist())
            here, there = _matches(self.cells(), earlier.cells())
            before[new] = earlier.before[old]
            # Where a treatment changed nothing, it must not seem to if the baseline was run again.
            with np.errstate(invalid="ignore"):
                rounding = np.nan_to_num(self.before[new] - before[new])
            found, place = earlier.after[np.ix_(there, old)] + rounding, np.ix_(here, new)
            after[place] = np.where(np.isnan(found), after[place], found)
        return before, after

    def cells(self) -> list[Site]:
        """The cell of each row of `after`."""
        return [Site(region, int(layer), *rest) for region, layer, *rest in self.sites.tolist()]

    def stopped(self) -> set[Site]:
        """The cells in which the sweep stopped before it had scored every item."""
        lacking = (self.eligible & np.isnan(self.after[..., 0])).any(1)
        return set(compress(self.cells(), lacking))

    def metrics(self, logs: np.ndarray) -> dict[str, np.ndarray]:
        """Each item's value of each metric that this kind has. `logs` is `before` or `after`."""
        found = self._metrics(logs)
        if self.kind == ESTIMATED:
            return {effect_metric(found): found[effect_metric(found)]}
        if self.kind == READ and "log_odds" in found:
            found["answer_log_odds"] = logs[..., 0] - logs[..., 1]
        return found | {name: logs[..., 2 + n] for n, name in enumerate(self.measured.tolist())}

    def full_swap(self, metric: str, item: np.ndarray) -> np.ndarray:
        """The full swap's change in `metric` for some items, given the untouched outcomes."""
        change = self.metrics(self.after[0])[metric] - self.metrics(self.before)[metric]
        return change[np.searchsorted(self.item, item)]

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
            "error_rate": np.heaviside(odds, 0.5),
            "log_odds": odds - (self.before[:, 1] - self.before[:, 0]),
        }


def step(direction: Any, difference: Any) -> Any:
    """Returns the projection [..., width] of a difference of means on a direction, or else 0."""
    length = (direction * direction).sum(-1)[..., None]
    return (direction * difference).sum(-1)[..., None] * direction / (length + (length == 0))


def _matches(new: Sequence[Hashable], old: Sequence[Hashable]) -> np.ndarray:
    """[2, match]: the places in `new` of the values that `old` has too, and their places there."""
    known = {value: place for place, value in enumerate(old)}
    found = [(place, known[value]) for place, value in enumerate(new) if value in known]
    return np.array(found, dtype=int).reshape(-1, 2).T


def baseline_scores(baseline: Outcomes, items: Items, tail: float = TAIL) -> Iterator[Score]:
    """Yields the untouched model's mean of each metric in each subset, with its interval."""
    columns = {
        name: (values, SHARE if name in SHARES else AMOUNT)
        for name, values in baseline.metrics(baseline.before).items()
    }
    if "error_share" in columns:
        columns |= _choices(baseline, items)
    units = items.effect_units()[baseline.item]
    for subset, mask in _subsets(baseline, items).items():
        kept = {name: (values[mask], scale) for name, (values, scale) in columns.items()}
        for name, ends in mean_intervals(kept, units[mask], tail).items():
            # What is no change by definition has no uncertainty.
            ends = (0.0, 0.0, 0.0) if name in _CHANGES else ends
            yield Score(UNTOUCHED, "", None, subset, name, *ends, int(mask.sum()), component="")


def _choices(baseline: Outcomes, items: Items) -> dict[str, tuple[np.ndarray, Scale]]:
    """What tells a bias from guessing: how the twins are ordered, and which answers are given."""
    ordered = baseline.full_swap("log_odds", baseline.item) > 0
    columns = {"pairwise_accuracy": ordered}
    if len(baseline.preferred):
        labels = np.array(items.labels)[np.array(items.label)[baseline.item]]
        if baseline.options > 2:
            columns["choice_error"] = baseline.preferred != labels
        known = dict.fromkeys([*items.labels, *baseline.preferred.tolist()])
        if len(known) <= _MOST_PREFERRED:
            columns |= {PREFERS + label: baseline.preferred == label for label in known}
    return {name: (values, SHARE) for name, values in columns.items()}


def cell_scores(
    method: str,
    layers: Sequence[Outcomes],
    items: Items,
    baseline: Outcomes,
    restored: bool = False,
    fitted: bool = False,
    tail: float = TAIL,
) -> Iterator[Score]:
    """Yields each cell's scores: the untouched mean plus the mean change among the scored items.

    With all of them scored, that is their plain mean. The metric `restored` follows the others if
    it is asked for. A `fitted` method's intervals allow for the folds.
    """
    first = layers[0]
    units, before = items.effect_units()[first.item], first.metrics(first.before)
    variance, effect = items.fitted_variance if fitted else 1, effect_metric(before)
    ratios = {}
    if first.kind == RETAINED:
        ratios["retained"] = 1, first.before[:, 1] - first.before[:, 0]
    elif restored and first.kind != READ:
        ratios["restored"] = 0, baseline.full_swap(effect, first.item)
    flips = {name: _flips(name, baseline) for name in before if name not in SHARES}
    for outcomes in layers:
        after, cells = outcomes.metrics(outcomes.after), outcomes.cells()
        risk, scored = tail / int(outcomes.looks), ~np.isnan(outcomes.after[..., 0])
        for subset, mask in _subsets(first, items).items():
            eligible, counted = outcomes.eligible[:, mask].T, scored[:, mask].T
            lacking, found = (eligible & ~counted).any(0), {}
            for name, start in before.items():
                level = means_of(np.where(eligible, start[mask, None], np.nan), units[mask])
                change = means_of((after[name] - start)[:, mask].T, units[mask]).inflated(variance)
                mean = level + change
                if name in SHARES:
                    # An item that was not scored may have changed by a whole share.
                    scale = SHARE._replace(plausible=(mean.value - lacking, mean.value + lacking))
                else:
                    scale = Scale(plausible=tuple(level.value + flip for flip in flips[name]))
                found[name] = mean.intervals(scale, risk)
                if name == "error_rate":  # A count less a count, which must come out as 0 or 1.
                    found[name] = found[name].round(12)
                for ratio, (offset, whole) in ratios.items() if name == effect else ():
                    divisor = means_of(np.where(counted, whole[mask, None], np.nan), units[mask])
                    found[ratio] = offset + change.over(divisor, (-offset, 1 - offset), risk)
            for index in np.flatnonzero(counted.any(0)):
                count = int(counted[:, index].sum())
                for name in (*before, *ratios):
                    if np.isfinite((ends := found[name][index])[0]) or name not in ratios:
                        yield score_at(method, cells[index], subset, name, *ends.tolist(), count)


def _flips(metric: str, baseline: Outcomes) -> tuple[float, float]:
    """The changes that any item may plausibly have in a metric with no limit: none, or a swap's."""
    if metric == "answer_log_odds":
        return 0, -float(baseline.full_swap("log_odds", baseline.item).mean())
    return 0, float(baseline.full_swap(metric, baseline.item).mean())


def effect_metric(metrics: Mapping[str, np.ndarray]) -> str:
    """Returns the one of the `metrics` that is an unbounded change."""
    return "log_odds" if "log_odds" in metrics else "surprisal_change"


def _subsets(outcomes: Outcomes, items: Items) -> dict[str, np.ndarray]:
    masks = {name: mask[outcomes.item] for name, mask in items.subsets().items()}
    labels = np.array(items.label)[outcomes.item]
    if "surprisal" in outcomes.metrics(outcomes.before):  # It differs by label by design.
        masks |= {f"label={items.labels[code]}": labels == code for code in np.unique(labels)}
    # `patch_top` may score only half of the pairs.
    return {name: mask for name, mask in masks.items() if mask.any()}
