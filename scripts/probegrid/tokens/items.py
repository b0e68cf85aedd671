"""The items that one model keeps: what is probed and scored."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

# A column with more values than this is an identifier, and gives no subsets.
MOST_SUBSETS = 50


@dataclass(frozen=True)
class Items:
    """One list a column. `label` indexes `labels`; `stimulus` is the pair or the sentence."""

    labels: list[str]
    stimulus: list[str] = field(default_factory=list)
    text: list[str] = field(default_factory=list)
    label: list[int] = field(default_factory=list)
    split: list[str] = field(default_factory=list)
    annotations: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path) -> "Items":
        return cls(**json.loads(path.read_text(encoding="utf-8")))

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(vars(self)), encoding="utf-8")

    def add(
        self, stimulus: str, text: str, label: int, split: str, annotations: Mapping[str, str]
    ) -> int:
        """Appends an item, and gives its index."""
        index = len(self.stimulus)
        for name in annotations:
            if name not in self.annotations:
                self.annotations[name] = [""] * index
        for name, values in self.annotations.items():
            values.append(annotations.get(name, ""))
        self.stimulus.append(stimulus)
        self.text.append(text)
        self.label.append(label)
        self.split.append(split)
        return index

    def groups(self) -> np.ndarray:
        """Each item's stimulus, as a number. Intervals resample these, not items or tokens."""
        numbers: dict[str, int] = {}
        return np.array([numbers.setdefault(name, len(numbers)) for name in self.stimulus])

    def in_split(self, split: str) -> np.ndarray:
        return np.array(self.split) == split

    def subsets(self) -> dict[str, np.ndarray]:
        """The slices of the test split, `all` first, as masks over the items."""
        test = self.in_split("test")
        masks = {"all": test}
        for name, column in self.annotations.items():
            values = np.array(column, dtype=object)
            found = sorted(set(values[test]) - {""})
            if len(found) <= MOST_SUBSETS:
                masks |= {f"{name}={value}": test & (values == value) for value in found}
        return masks
