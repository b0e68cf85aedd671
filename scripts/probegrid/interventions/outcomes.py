"""Each test item's outcome under an intervention, and the metrics that follow from it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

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
        with np.load(path) as arrays:
            return cls(**arrays)

    def save(self, path: Path) -> None:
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
