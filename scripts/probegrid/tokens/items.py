"""The items that one model keeps: what is probed and scored."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from probegrid.errors import UserError
from probegrid.stimuli.labels import is_identifier
from probegrid.tokens.json_file import JsonFile

# A column with more values than this gives no subsets.
MOST_SUBSETS = 50


@dataclass(frozen=True)
class Items(JsonFile):
    """One list a column. `label` indexes `labels`; `stimulus` is the pair or the sentence."""

    labels: list[str]
    stimulus: list[str] = field(default_factory=list)
    text: list[str] = field(default_factory=list)
    label: list[int] = field(default_factory=list)
    split: list[str] = field(default_factory=list)
    annotations: dict[str, list[str]] = field(default_factory=dict)
    fold: list[int] = field(default_factory=list)  # Empty unless the study has `folds`.

    def add(
        self, stimulus: str, text: str, label: int, split: str, annotations: Mapping[str, str]
    ) -> int:
        """Appends an item, and returns its index."""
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

    def labelled_by(self, annotation: str) -> "Items":
        """The same items, with an annotation's values as their labels and no longer as subsets."""
        others = dict(self.annotations)
        values = others.pop(annotation)
        if "" in values:
            raise UserError(
                f"pair {self.stimulus[values.index('')]}: #{annotation} is empty, and the probes "
                "are to predict it. Fill it in every row, or choose another `label`."
            )
        codes = {value: code for code, value in enumerate(dict.fromkeys(values))}
        if len(codes) < 2:
            raise UserError(f"#{annotation} is always {values[0]!r}. Choose another `label`.")
        return replace(self, labels=[*codes], label=[codes[v] for v in values], annotations=others)

    def groups(self) -> np.ndarray:
        """Each item's stimulus, as a number. Intervals resample these, not items or tokens."""
        numbers: dict[str, int] = {}
        return np.array([numbers.setdefault(name, len(numbers)) for name in self.stimulus])

    def in_split(self, split: str) -> np.ndarray:
        """A mask over the items."""
        return np.array(self.split) == split

    def folds(self) -> list[int]:
        """The folds that have items. With folds, every item is a test item."""
        return sorted(set(self.fold))

    def for_fitting(self, fold: int | None = None) -> np.ndarray:
        """A mask over the items to fit on: the train split or, with folds, all but `fold`."""
        return np.array(self.fold) != fold if self.fold else self.in_split("train")

    def subsets(self) -> dict[str, np.ndarray]:
        """The slices of the test split, `all` first, as masks over the items."""
        test = self.in_split("test")
        masks = {"all": test}
        for name, column in self.annotations.items():
            values = np.array(column, dtype=object)
            found = sorted(set(values[test]) - {""})
            names_items = is_identifier(name, zip(self.stimulus, column, strict=True))
            if len(found) <= MOST_SUBSETS and not names_items:
                masks |= {f"{name}={value}": test & (values == value) for value in found}
        return masks
