"""TSV, CSV and a spreadsheet's text export: find the separator, and what quotation marks mean."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path

from probegrid.errors import UserError
from probegrid.stimuli.spreadsheets.grid import HEADER_WITHIN, GridRow, check_length, header_score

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


def check_unquoted(word: str, path: Path, line: int) -> None:
    """For formats of one word a line, which have no quoting: refuse what a spreadsheet adds."""
    if word[0] == '"' and _QUOTED.fullmatch(word) and {*word[1:-1]} & {*'",;'}:
        raise UserError(
            f"{path}, line {line}: {word} is quoted as by a spreadsheet, but this format has no "
            "quoting. Remove the added quotation marks, or save the file from a text editor."
        )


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
    if any(_cuts_wrapped_cell(row.cells, len(rows[0].cells), separator) for row in rows):
        return True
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


def _cuts_wrapped_cell(cells: list[str], width: int, separator: str) -> bool:
    """Whether a separator or a line break between quotation marks explains a row's odd width."""
    # Spare tabs are padding, but a spare comma may be an empty last cell that was pushed along.
    is_padded = separator == "\t" and len(cells) > width and not "".join(cells[width:]).strip()
    return len(cells) != width and not is_padded and any(cell.count('"') % 2 for cell in cells)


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
