"""TSV, CSV and a spreadsheet's text export: find the separator, and what quotation marks mean."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path

from probegrid.errors import UserError
from probegrid.stimuli.grid import HEADER_WITHIN, GridRow, check_length, header_score

_SEPARATORS = "\t,;|"
_HINT = re.compile(r'"?sep=(.)"?[\t,; ]*', re.IGNORECASE)
_QUOTED = re.compile(r'"(?:[^"]|"")*+"')


def read_delimited(text: str, path: Path, required: Sequence[str]) -> list[GridRow]:
    check_length(path, text.count("\n") - 1)
    lines = text.split("\n")
    separators = _SEPARATORS
    if hint := _HINT.fullmatch(lines[0]):
        separators, lines[0] = hint[1] + separators, ""
    start, separator = _find_header(lines, separators, required)
    plain = [GridRow(n, line.split(separator)) for n, line in enumerate(lines, 1)]
    # Titles are never parsed for quotation marks, so that a stray one cannot swallow the header.
    titles, body = plain[:start], [row for row in plain[start:] if "".join(row.cells).strip()]
    if '"' in text and _marks_are_syntax(body, separator, path):
        body = _parse_quoted(lines, start, separator, path)
    return titles + body


def _find_header(lines: list[str], separators: str, required: Sequence[str]) -> tuple[int, str]:
    def rank(candidate: tuple[int, str]) -> tuple[int, int, int]:
        index, separator = candidate
        cells = lines[index].replace('"', "").split(separator)
        return header_score(cells, required), -index, len(cells)

    filled = [index for index, line in enumerate(lines) if line.strip()][:HEADER_WITHIN] or [0]
    return max(((index, separator) for index in filled for separator in separators), key=rank)


def _marks_are_syntax(rows: list[GridRow], separator: str, path: Path) -> bool:
    """Whether quotation marks wrap cells, as programs write them, or are part of the sentences.

    `rows`, from the header on, are split at every separator.
    """
    if not rows or any(cell.strip().startswith('"') for cell in rows[0].cells):
        return True
    widths = {len(row.cells) for row in rows[1:]}
    if len(widths) > 1 or any(any(row.cells[len(rows[0].cells) :]) for row in rows):
        return True  # Only separators or line breaks inside wrapped cells can explain this.
    marked = [(row.line, cell.strip()) for row in rows for cell in row.cells if '"' in cell]
    wrapped = [(line, cell) for line, cell in marked if _QUOTED.fullmatch(cell)]
    if separator != "\t" or not wrapped:
        return bool(wrapped)
    if len(wrapped) < len(marked):
        return False
    # With tabs, programs wrap every word, or only the cells that hold a quotation mark.
    words = [cell for row in rows[1:] for cell in row.cells if re.search(r"[^\d\s.]", cell)]
    if len(words) == len(wrapped) or all('"' in cell[1:-1] for _, cell in wrapped):
        return True
    # Excel also wraps every cell that holds a comma.
    doubtful = [(line, cell) for line, cell in wrapped if '"' not in cell[1:-1]]
    if any("," not in cell for _, cell in doubtful) or any(
        "," in cell and '"' not in cell for cell in words
    ):
        return False
    if len(doubtful) < len(wrapped) or ".txt" in path.name.lower():
        return True
    line, cell = doubtful[0]
    raise UserError(
        f"{path}, row {line}: the quotation marks in {cell} may be part of the sentence, or a "
        "spreadsheet may have added them for the comma. Remove them if they are not part of it; "
        f'if they are, write ""{cell}"". XLSX and CSV files leave no such doubt.'
    )


def _parse_quoted(lines: list[str], start: int, separator: str, path: Path) -> list[GridRow]:
    if separator in '" ':
        raise UserError(f"{path}, row 1: {separator!r} cannot separate cells. Save it as CSV.")
    reader = csv.reader(
        (line.rstrip(" ") + "\n" for line in lines[start:]),
        delimiter=separator,
        skipinitialspace=True,
        strict=True,
    )
    rows, line = [], start + 1
    try:
        for cells in reader:
            rows.append(GridRow(line, cells))
            line = start + reader.line_num + 1
    except csv.Error:
        raise UserError(
            f"{path}, row {line}: a cell starts with a quotation mark but does not end with one, "
            'or rows differ in their number of cells. Write a cell such as "Hello as """Hello", '
            "or save the table as XLSX."
        ) from None
    return rows
