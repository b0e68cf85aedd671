"""The sweep that every contestant is given."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Contest:
    """All sentences have one length, and each region the same `positions` in all of them.

    `own` and `twin` are token ids [pair][token], and the prediction is made at position `read`.
    `answers` has the right and the wrong tokens by label, and `choices` [pair][2] indexes it.
    `files` are the pipeline's, of which the pairs are the items `items`.
    """

    source: str
    causal: bool
    layers: list[int]
    positions: dict[str, list[int]]
    read: int
    answers: list[list[int]]
    files: dict[str, str]
    items: list[int]
    own: list[list[int]]
    twin: list[list[int]]
    choices: list[list[int]]

    @classmethod
    def load(cls, path: Path) -> "Contest":
        return cls(**json.loads(path.read_text(encoding="utf-8")))

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(vars(self)), encoding="utf-8")

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, pairs: slice) -> "Contest":
        columns: dict[str, Any] = {
            name: getattr(self, name)[pairs] for name in ("items", "own", "twin", "choices")
        }
        return replace(self, **columns)

    def batches(self, size: int) -> Iterator["Contest"]:
        return (self[start : start + size] for start in range(0, len(self), size))
