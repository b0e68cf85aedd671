"""How well surprisal predicts reading times (Goodkind and Bicknell 2018; Wilcox et al. 2020).

A word's time is regressed on length, frequency and their product, for that word and the three
before it. The gain is what those four words' surprisals add to held-out words' log-likelihood.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from probegrid.scores.intervals import AMOUNT, EFFECT, TAIL, Means, means_of
from probegrid.scores.tidy import Score
from probegrid.sites import NO_LAYER, RESIDUAL
from probegrid.stimuli.texts import Texts

GAIN, SLOPE = "log_likelihood_gain", "ms_per_bit"
FEWEST_WORDS = 100
_SPILLOVER, _FOLDS = 3, 10
# The folds are drawn so many times, since one draw moves a small corpus's gain by a twentieth.
_DRAWS = 10
# With fewer texts than this, intervals count sentences.
_FEWEST_TEXTS = 30
_SENTENCE_END = re.compile(r"""[.!?…。！？]["'”’»)]*$""")
# The chance of a false alarm, for each of the two directions.
_ALARM = 0.005


@dataclass(frozen=True)
class TimesFit:
    """One model's regressions. The first column is its output's, and the others its layers'."""

    layers: np.ndarray  # [column]
    time: np.ndarray  # [word]
    surprisal: np.ndarray  # [word], of the output
    units: np.ndarray  # [word]: its text or sentence
    gains: np.ndarray  # [word, column], NaN for a word that is left out
    slopes: np.ndarray  # [column]
    pulls: np.ndarray  # [unit, column]: how far each unit moves a slope

    @classmethod
    def load(cls, path: Path) -> "TimesFit":
        """Reads the file that `save` wrote."""
        with np.load(path) as arrays:
            return cls(**arrays)

    def save(self, path: Path) -> None:
        """Writes the arrays as an npz file."""
        with path.open("wb") as file:
            np.savez(file, **vars(self))

    def scores(self, scoring: str, tail: float = TAIL) -> Iterator[Score]:
        """Yields each column's gain and slope, unless too few words have all values."""
        kept = ~np.isnan(self.gains[:, 0])
        if not kept.any():
            return
        gains = means_of(self.gains[kept], self.units[kept])
        slopes = Means(self.slopes, self.pulls, gains.units, gains.weight)
        found = {GAIN: gains.intervals(EFFECT, tail), SLOPE: slopes.intervals(AMOUNT, tail)}
        for column, layer in enumerate(self.layers.tolist()):
            place = (None, "") if layer == NO_LAYER else (layer, RESIDUAL)
            for metric, ends in found.items():
                row = scoring, "word", place[0], "all", metric, *ends[column].tolist()
                yield Score._make([*row, int(kept.sum()), place[1], ""])


class Regression:
    """The predictors of some texts' words, to which any model's surprisals can be added."""

    def __init__(self, texts: Texts, seed: int) -> None:
        words, self._order, self._seed = texts.words, texts.in_order(), seed
        self.time = np.array([word.time for word in words])
        length, frequency = np.array([(len(word.word), word.frequency) for word in words]).T
        self._baseline = self._with_spillover(np.stack([length, frequency, length * frequency], 1))
        self.units = np.zeros(len(words), dtype=int)
        for text in self._order:
            few = len(self._order) < _FEWEST_TEXTS
            ends = [few and bool(_SENTENCE_END.search(words[at].word)) for at in text[:-1]]
            self.units[text] = text[0] * len(words) + np.cumsum([0, *ends])

    def fit(self, surprisals: np.ndarray, layers: Sequence[int] = ()) -> TimesFit:
        """Returns the regressions on `surprisals` [word, column], all on the same words."""
        added = [self._with_spillover(column[:, None]) for column in surprisals.T]
        kept = _complete(self.time, self._baseline, *added)
        gains, slopes = np.full(surprisals.shape, np.nan), np.full(len(added), np.nan)
        units, unit = np.unique(self.units[kept], return_inverse=True)
        pulls = np.zeros((len(units), len(added)))
        if kept.sum() >= FEWEST_WORDS:
            time, baseline = self.time[kept], self._baseline[kept]
            without = self._held_out(baseline, time)
            for column, predictors in enumerate(added):
                full = np.column_stack([baseline, predictors[kept]])
                gains[kept, column] = self._held_out(full, time) - without
                solver = np.linalg.pinv(design := np.column_stack([np.ones(len(full)), full]))
                weights = solver[-1 - _SPILLOVER :].sum(0)
                slopes[column] = weights @ time
                pulls[:, column] = np.bincount(unit, weights * (time - design @ (solver @ time)))
        columns = np.array([NO_LAYER, *layers])
        return TimesFit(columns, self.time, surprisals[:, 0], self.units, gains, slopes, pulls)

    def better_shifts(self, surprisal: np.ndarray) -> Iterator[tuple[int, float]]:
        """Yields each shift of the times, by a word, that is shown to fit better, and its gain.

        A shift of 1 gives each time to the next word.
        """
        full = np.column_stack([self._baseline, self._with_spillover(surprisal[:, None])])
        for shift in (1, -1):
            moved = self._earlier(full, -shift)
            if (kept := _complete(self.time, full, moved)).sum() >= FEWEST_WORDS:
                fits = [self._held_out(each[kept], self.time[kept]) for each in (moved, full)]
                better = means_of((fits[0] - fits[1])[:, None], self.units[kept])
                value, low, _ = better.intervals(EFFECT, _ALARM)[0]
                yield from [(shift, float(value))] if low > 0 else ()

    def _earlier(self, values: np.ndarray, steps: int) -> np.ndarray:
        """For each word, the `values` of the one so many before it in its text, or NaN."""
        found = np.full(values.shape, np.nan)
        for text in self._order:
            here, there = text[abs(steps) :], text[: max(0, len(text) - abs(steps))]
            found[here if steps >= 0 else there] = values[there if steps >= 0 else here]
        return found

    def _with_spillover(self, values: np.ndarray) -> np.ndarray:
        return np.column_stack([self._earlier(values, steps) for steps in range(_SPILLOVER + 1)])

    def _held_out(self, predictors: np.ndarray, time: np.ndarray) -> np.ndarray:
        """Each word's Gaussian log-likelihood, by least squares on the other folds."""
        spread = np.maximum(predictors.std(0), 1e-9)
        x = np.column_stack([np.ones(len(time)), (predictors - predictors.mean(0)) / spread])
        y, rng, logs = time - time.mean(), np.random.default_rng(self._seed), np.zeros(len(time))
        gram, moments = x.T @ x, x.T @ y
        for _ in range(_DRAWS):
            for fold in np.array_split(rng.permutation(len(y)), _FOLDS):
                rest = gram - x[fold].T @ x[fold], moments - x[fold].T @ y[fold]
                weights = np.linalg.lstsq(*rest)[0]
                squares = y @ y - y[fold] @ y[fold] - weights @ rest[1]
                variance = max(squares / (len(y) - len(fold)), 1e-12)
                errors = y[fold] - x[fold] @ weights
                logs[fold] -= (np.log(2 * np.pi * variance) + errors**2 / variance) / 2
        return logs / _DRAWS


def _complete(*columns: np.ndarray) -> np.ndarray:
    return ~np.isnan(np.column_stack(columns)).any(1)
