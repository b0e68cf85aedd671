"""The tables as one workbook, in which numbers are numbers and all else is text."""

import csv
import gzip
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from itertools import chain, count, islice
from pathlib import Path

from xlsxwriter import Workbook

MOST_ROWS = 1_048_576  # Excel's, with the header.
_LONGEST_NAME = 31
STIMULI = "stimuli"
# In our own tables. A study's stimuli may have any header, and are all text.
_NUMBERS = {
    *("layer", "other_layer", "step", "n", "accuracy_n", "effect_n", "prediction", "comparison"),
    *("value", "low", "high", "model_value", "other_value", "floor", "chance", "surprisal"),
    *("accuracy", "accuracy_low", "accuracy_high", "smallest_effect"),
    *("effect", "effect_low", "effect_high", "entropy", "position", "tokens"),
}
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?(e[-+][0-9]{2})?")
# A table's file, and the columns to put in front of it with their values.
Part = tuple[Path, Mapping[str, str]]


def write_workbook(path: Path, sheets: Mapping[str, Sequence[Part]]) -> None:
    """Write a sheet of each name from its parts' rows. One that is too long goes on in another."""
    csv.field_size_limit(2**30)
    with Workbook(str(path), {"constant_memory": True, "tmpdir": str(path.parent)}) as book:
        book.set_properties({"created": datetime(2000, 1, 1)})  # Equal tables give equal bytes.
        # With the format @, a cell stays text when it is edited, too.
        text, bold = (book.add_format({"num_format": "@", "bold": bold}) for bold in (False, True))
        for name, parts in sheets.items():
            rows = _rows(parts)
            header = next(rows)
            numeric = [column in _NUMBERS and not name.startswith(STIMULI) for column in header]
            for first in rows:
                sheet = book.add_worksheet(_free_name(name, book))
                sheet.freeze_panes(1, 0)
                sheet.set_column(0, len(header) - 1, 15)
                for row, cells in enumerate(chain([header, first], islice(rows, MOST_ROWS - 2))):
                    look = text if row else bold
                    for column, cell in enumerate(cells):
                        if row and numeric[column] and _NUMBER.fullmatch(cell):
                            sheet.write_number(row, column, float(cell))
                        elif cell.startswith("<r>"):  # XlsxWriter would take it for its own XML.
                            sheet.write_rich_string(row, column, "<", "r", cell[2:], look)
                        elif cell:
                            sheet.write_string(row, column, cell, look)


def _rows(parts: Sequence[Part]) -> Iterator[list[str]]:
    """The header, and then every part's rows. A user's columns may be in only some parts."""

    def read(path: Path, front: Mapping[str, str]) -> Iterator[list[str]]:
        opener = gzip.open if path.suffix == ".gz" else open
        with opener(path, "rt", encoding="utf-8", newline="") as file:
            rows = csv.reader(file, delimiter="\t")
            yield [*front, *next(rows)]
            yield from ([*front.values(), *row] for row in rows)

    # A name that occurs twice in one header is two columns.
    headers = [
        [(name, names[:n].count(name)) for n, name in enumerate(names)]
        for names in (next(read(*part)) for part in parts)
    ]
    columns = list(dict.fromkeys(chain(*headers)))
    yield [name for name, _ in columns]
    for part, header in zip(parts, headers, strict=True):
        places = [header.index(column) if column in header else None for column in columns]
        for row in islice(read(*part), 1, None):
            yield ["" if place is None else row[place] for place in places]


def _free_name(name: str, book: Workbook) -> str:
    taken = {taken.lower() for taken in book.sheetnames}
    ends = chain([""], (f" ({number})" for number in count(2)))
    names = (name[: _LONGEST_NAME - len(end)] + end for end in ends)
    return next(name for name in names if name.lower() not in taken)
