"""What the readers of all table formats share: numbered rows of cells, limits, the header."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from probegrid.errors import UserError
from probegrid.text import clean

MAX_TABLE_BYTES = 200_000_000
MAX_ROWS = 500_000
MAX_COLUMNS = 200
MAX_SENTENCE = 10_000
HEADER_WITHIN = 100


class GridRow(NamedTuple):
    line: int
    cells: list[str]


def check_length(path: Path, rows: int) -> None:
    if rows > MAX_ROWS:
        raise UserError(f"{path}: over the limit of {MAX_ROWS:,} rows. Use a sample of them.")


def check_sentence_length(length: int, where: str) -> None:
    if length > MAX_SENTENCE:
        raise UserError(
            f"{where}: the sentence has {length:,} characters, over the limit of "
            f"{MAX_SENTENCE:,}. Shorten it."
        )


def header_score(cells: Sequence[str], required: Sequence[str]) -> int:
    """How many of the required columns these cells name."""
    names = {clean(cell).lower() for cell in cells}
    return sum(name.lower() in names for name in required)


def find_header(rows: Sequence[GridRow], required: Sequence[str]) -> int:
    """The index of the first row that names most of the required columns; titles may precede it."""
    scores = [header_score(row.cells, required) for row in rows[:HEADER_WITHIN]]
    return scores.index(max(scores))
