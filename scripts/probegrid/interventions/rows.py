"""Each item's row of the study's table, as a method is given it."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from torch import Tensor

from probegrid.stimuli.groups import cue_words
from probegrid.stimuli.records import PairTable
from probegrid.stimuli.storage import read_stimuli
from probegrid.tokens.items import Items

if TYPE_CHECKING:
    import pandas as pd


class Rows:
    """The rows of a `stimuli.tsv` by item. The file is read only if a method asks for one."""

    def __init__(self, stimuli: Path, items: Items) -> None:
        self._stimuli, self._items = stimuli, items

    def __call__(self, items: Tensor) -> "pd.DataFrame":
        """Returns a row for each of these items, with every cell as text."""
        return self._frame.iloc[items.tolist()].reset_index(drop=True)

    def content(self, item: int) -> object:
        """Returns all that a method can learn of one item, besides its tokens."""
        return item, self._rows[item]

    def cue_words(self) -> list[list[str]]:
        """Returns the words in which each item's twins differ."""
        table, cue = self._table, self._items.cue
        words = cue_words(table, cue.region if cue else "")
        by_pair = {pair.id: found for pair, found in zip(table.pairs, words, strict=True)}
        return [by_pair[pair] for pair in self._items.stimulus]

    @cached_property
    def _table(self) -> PairTable:
        table = read_stimuli(self._stimuli)
        assert isinstance(table, PairTable)
        return table

    @cached_property
    def _rows(self) -> list[dict[str, str]]:
        table, items = self._table, self._items
        twins = {(pair.id, twin.label): twin for pair in table.pairs for twin in pair.twins}
        rows = []
        for pair, label, split in zip(items.stimulus, items.label, items.split, strict=True):
            twin = twins[pair, items.labels[label]]
            row = {"pair": pair, "label": twin.label, "split": split}
            row |= zip(table.columns, twin.cells, strict=True)
            rows.append(row | {f"#{name}": text for name, text in twin.annotations.items()})
        return rows

    @cached_property
    def _frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self._rows)
