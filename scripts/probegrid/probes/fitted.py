"""A fitted probe, and its file."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

_ROWS_AT_ONCE = 8192


@dataclass(frozen=True)
class Probe:
    """A stack of affine maps [in, out], of which a linear probe has one, with an output a label.

    A label that training never showed has the bias -inf.
    """

    weights: tuple[np.ndarray, ...]
    biases: tuple[np.ndarray, ...]
    activation: str = "none"

    @classmethod
    def load(cls, path: Path) -> "Probe":
        with np.load(path) as arrays:
            depth = range(len(arrays) // 2)
            weights, biases = ([arrays[f"{k}{i}"] for i in depth] for k in ("weights", "biases"))
            return cls(tuple(weights), tuple(biases), str(arrays["activation"]))

    def save(self, path: Path) -> None:
        arrays = {"activation": np.array(self.activation)}
        for index, (weights, biases) in enumerate(zip(self.weights, self.biases, strict=True)):
            arrays |= {f"weights{index}": weights, f"biases{index}": biases}
        with path.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)

    def log_probabilities(self, states: np.ndarray) -> np.ndarray:
        """[example, label], from states [example, width]."""
        x = states
        for weights, biases in zip(self.weights[:-1], self.biases[:-1], strict=True):
            x = x @ weights + biases
            x = np.maximum(x, 0) if self.activation == "relu" else (1 + np.tanh(x / 2)) / 2
        logits = (x @ self.weights[-1]).astype(np.float64) + self.biases[-1]
        logits -= logits.max(1, keepdims=True)
        return logits - np.log(np.exp(logits).sum(1, keepdims=True))

    def judge(self, states: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each example: is the likeliest label the right one, and that label's cost in bits."""
        right, bits = np.zeros(len(labels), dtype=bool), np.zeros(len(labels))
        for start in range(0, len(labels), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            logs = self.log_probabilities(states[part])
            right[part] = logs.argmax(1) == labels[part]
            bits[part] = -logs[np.arange(len(logs)), labels[part]] / np.log(2)
        return right, bits


def over_all_labels(
    weights: np.ndarray, biases: np.ndarray, seen: np.ndarray, labels: int
) -> tuple[np.ndarray, np.ndarray]:
    """An output layer for the `seen` labels, widened to all. Of two, one logit may be given."""
    if len(seen) == 2 and weights.shape[1] == 1:
        weights, biases = weights * [-0.5, 0.5], biases * [-0.5, 0.5]
    wide = np.zeros((len(weights), labels), dtype=np.float32)
    wide_biases = np.full(labels, -np.inf)
    wide[:, seen], wide_biases[seen] = weights, biases
    return wide, wide_biases
