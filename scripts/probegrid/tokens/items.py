"""The items that one model keeps: what is probed and scored."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np

from probegrid.errors import UserError
from probegrid.stimuli.labels import MOST_SUBSETS, is_identifier
from probegrid.tokens.json_file import JsonFile


@dataclass(frozen=True)
class Cue:
    """Where the twins differ, the test items' distinct `words` there, and those trained on."""

    region: str
    words: int
    seen: int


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
    effect_unit: list[int] = field(default_factory=list)
    probe_unit: list[int] = field(default_factory=list)
    cue: Cue | None = None
    among: list[bool] = field(default_factory=list)  # If given, no other item is fitted on.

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

    def stimuli(self) -> np.ndarray:
        """Each item's pair or sentence, as a number."""
        numbers: dict[str, int] = {}
        return np.array([numbers.setdefault(name, len(numbers)) for name in self.stimulus])

    def effect_units(self) -> np.ndarray:
        """Each item's unit in an effect: its distinct pair of inputs, or its `split_by` group."""
        return np.array(self.effect_unit) if self.effect_unit else self.stimuli()

    def probe_units(self) -> np.ndarray:
        """Each item's unit in a probe's score: the pairs that share its cue word, as a rule."""
        return np.array(self.probe_unit) if self.probe_unit else self.stimuli()

    @property
    def fitted_variance(self) -> int:
        """The variance of a fitted method's score, as a multiple of that of independent units.

        With folds, each of two units helps to fit what scores the other, so they err together.
        """
        return 2 if self.fold else 1

    def test_shares(self) -> dict[str, float]:
        """The share of the test items that each label has, for those that have any."""
        counts = Counter(compress(self.label, self.in_split("test")))
        return {self.labels[code]: count / counts.total() for code, count in counts.items()}

    def guessing(self) -> float:
        """The accuracy of a coin or, if that is higher, of always giving one label's answer."""
        shares = self.test_shares().values()
        return max(0.5, *shares) if len(shares) > 1 else 0.5

    def in_split(self, split: str) -> np.ndarray:
        """A mask over the items."""
        return np.array(self.split) == split

    def folds(self) -> list[int]:
        """The folds that have items. With folds, every item is a test item."""
        return sorted(set(self.fold))

    def for_fitting(self, fold: int | None = None) -> np.ndarray:
        """A mask over the items to fit on: the train split or, with folds, all but `fold`."""
        mask = np.array(self.fold) != fold if self.fold else self.in_split("train")
        return mask & np.array(self.among or True)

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
