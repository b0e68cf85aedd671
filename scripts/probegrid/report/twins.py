"""The pair that the report opens with, with its regions marked."""

from typing import NamedTuple

from probegrid.stimuli.records import PairTable
from probegrid.tokens.items import Items

_LONGEST = 70


class MarkedPair(NamedTuple):
    """`cells` has each column's region, if it is one, and its text in either twin."""

    labels: list[str]
    cells: list[tuple[str, str, str]]
    target: str
    masked: bool


def marked_pair(table: PairTable, items: Items, target: str, masked: bool) -> MarkedPair:
    """Returns the first test pair."""
    name = items.stimulus[items.split.index("test")]
    first, second = next(pair.twins for pair in table.pairs if pair.id == name)
    cells = [
        ("" if column.startswith("_") else column, _short(a), _short(b))
        for column, a, b in zip(table.columns, first.cells, second.cells, strict=True)
        if a or b
    ]
    return MarkedPair([first.label, second.label], cells, target, masked)


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST // 2]} … {text[-_LONGEST // 2 :]}"
