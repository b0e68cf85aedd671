"""Every unit's score with its interval, the circuits that follow, and their stability."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from probegrid.discovery.spaces import Space
from probegrid.engines.gradients import Measure
from probegrid.scores.intervals import EFFECT, means_of_totals
from probegrid.tokens.trials import MASK, Trial
from probegrid.usage import CLOCK, Progress

OTHER_TOKENS = "other tokens"
# Scores are summed in at most so many groups of pairs, so that memory does not grow with them.
_GROUPS = 100
_RESAMPLES, _ROUND, _COLUMNS = 200, 256, 4096


@dataclass(frozen=True)
class Ranking:
    """The sums [group, unit] of a space's scores, over `sizes` [group] trials each."""

    space: Space
    totals: np.ndarray
    sizes: np.ndarray
    region_of: dict[str, str]  # Where each sender's score is largest.

    @property
    def scores(self) -> np.ndarray:
        """The mean [unit]."""
        return self.totals.sum(0, dtype=float) / self.sizes.sum()

    @property
    def order(self) -> np.ndarray:
        """The units, with the largest absolute score first."""
        return np.argsort(-np.abs(self.scores), kind="stable")

    def intervals(self) -> np.ndarray:
        """Returns [unit, 3]: the score, low and high."""
        found = []
        for start in range(0, self.totals.shape[1], _COLUMNS):
            part = self.totals[:, start : start + _COLUMNS].astype(float)
            sizes = np.broadcast_to(self.sizes[:, None], part.shape)
            found.append(means_of_totals(part, sizes).intervals(EFFECT))
        return np.concatenate(found)

    def circuit(self, units: np.ndarray) -> np.ndarray:
        """Returns the circuit of some units, by their numbers, pruned."""
        mask = np.zeros(self.totals.shape[1], dtype=bool)
        mask[units] = True
        return self.space.pruned(mask)

    def stability(self, size: int, seed: int) -> np.ndarray:
        """Returns the share [unit] of resamples whose circuit of that size has the unit."""
        count, found = len(self.sizes), np.zeros(self.totals.shape[1])
        draws = np.random.default_rng(seed).multinomial(count, [1 / count] * count, _RESAMPLES)
        for weights in draws.astype(np.float32):
            strength = np.abs(weights @ self.totals)
            best = np.argpartition(-strength, size - 1)[:size]
            found += self.circuit(best[strength[best] > 0])
        return found / _RESAMPLES


def rank(
    space: Space, trials: Sequence[Trial], units: np.ndarray, measure: Measure, steps: int
) -> Ranking:
    """Scores every unit on the trials. `units` [trial] numbers the independent ones."""
    group = np.unique(units, return_inverse=True)[1] % _GROUPS
    totals = torch.zeros(int(group.max()) + 1, len(space.names))
    regions = [
        *dict.fromkeys([*(r for trial in trials for r in trial.own.regions), MASK]),
        OTHER_TOKENS,
    ]
    by_region, progress = (
        torch.zeros(len(regions), len(space.senders)),
        Progress(len(trials), "items"),
    )
    order = np.argsort([trial.own.needs(1) for trial in trials], kind="stable")
    for start in range(0, len(trials), _ROUND):
        progress.update(start)
        some = order[start : start + _ROUND]
        with CLOCK.mathematics():
            for indices, found in space.scores([trials[i] for i in some], measure, steps, regions):
                totals.index_add_(0, torch.from_numpy(group[some[indices]]), found.units.cpu())
                by_region += found.regions.cpu()
    strongest = (regions[index] for index in by_region.abs().argmax(0).tolist())
    region_of = dict(zip(space.senders, strongest, strict=True))
    return Ranking(space, totals.numpy(), np.bincount(group).astype(float), region_of)
