"""XLSX workbooks: the text that a spreadsheet shows, where that is what was typed."""

import io
import re
import warnings
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from probegrid.errors import UserError
from probegrid.stimuli.spreadsheets.grid import (
    MAX_COLUMNS,
    MAX_TABLE_BYTES,
    GridRow,
    check_length,
    find_header,
    header_score,
)

_PLAIN_FORMAT = re.compile(r"(0+)(?:\.(0+))?")
_ESCAPED_SPACE = re.compile(r"_x000[9AD]_")


def read_workbook(data: bytes, path: Path, required: Sequence[str]) -> list[GridRow]:
    """The rows of the one visible worksheet that has the required columns."""
    sheets = [sheet for sheet in _load(data, path).worksheets if sheet.sheet_state == "visible"]
    tables = [(sheet, rows) for sheet in sheets if (rows := _typed_rows(sheet, path))]
    if not tables:
        return []
    scores = [header_score(rows[find_header(rows, required)].cells, required) for _, rows in tables]
    if scores.count(len(required)) > 1:
        titles = [s.title for (s, _), n in zip(tables, scores, strict=True) if n == len(required)]
        raise UserError(
            f"{path}: the worksheets {', '.join(map(repr, titles))} each hold a table. "
            "Hide or delete all but one."
        )
    sheet, rows = tables[scores.index(max(scores))]
    if max(scores) == len(required):
        _show_values(sheet, rows[find_header(rows, required) :], data, path)
    return rows


def _load(data: bytes, path: Path, *, computed: bool = False) -> Any:
    import openpyxl  # Slow to import, and most tables are text.

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size <= MAX_TABLE_BYTES:
            with warnings.catch_warnings(action="ignore"):  # They concern styles and extensions.
                return openpyxl.load_workbook(io.BytesIO(data), data_only=computed)
    except Exception:  # openpyxl lets through whatever its zip and XML parsers raise.
        raise UserError(
            f"{path}: not an XLSX workbook, or a damaged one. Save the table as XLSX or CSV."
        ) from None
    raise UserError(
        f"{path}: unpacks to over {MAX_TABLE_BYTES // 10**6} MB, the limit. Save it as CSV."
    )


def _typed_rows(sheet: Any, path: Path) -> list[GridRow]:
    # iter_rows() would create every cell up to the last styled one, which may be a million rows.
    texts = {at: str(cell.value) for at, cell in sheet._cells.items() if cell.value is not None}
    lines, columns = sorted({line for line, _ in texts}), {column for _, column in texts}
    check_length(path, len(lines) - 1)
    width = max(columns, default=0)
    if width > MAX_COLUMNS:
        raise UserError(
            f"{path}: the worksheet {sheet.title!r} is over the limit of {MAX_COLUMNS} columns. "
            "Delete those that the study does not need."
        )
    return [GridRow(n, [texts.get((n, c), "") for c in range(1, width + 1)]) for n in lines]


def _show_values(sheet: Any, rows: list[GridRow], data: bytes, path: Path) -> None:
    """Replace the raw values in `rows`, which start at the header, by what their cells show."""
    names = [name.strip().lower() for name in rows[0].cells]
    computed = None
    for line, cells in rows:
        for index in (index for index, text in enumerate(cells) if text):
            cell = sheet.cell(line, index + 1)
            where = f"{path}, row {line}, cell {cell.coordinate}"
            if cell.data_type == "f":
                computed = computed or _load(data, path, computed=True)[sheet.title]
                cell = computed.cell(line, index + 1)
                if cell.value is None and cell.data_type != "str":
                    raise UserError(
                        f"{where}: the formula has no saved result. Open the workbook in a "
                        "spreadsheet program and save it, or type the text itself."
                    )
            is_category = names[index] == "label" or names[index].startswith("#")
            cells[index] = _shown(cell, where, is_category)
    # A cell merged downwards holds for each of its rows, as a pair's number or a shared word does.
    by_line = dict(rows)
    for merged in sheet.merged_cells.ranges:
        if merged.min_row > rows[0].line and merged.min_row in by_line:
            column = slice(merged.min_col - 1, merged.min_col)
            for line in range(merged.min_row + 1, merged.max_row + 1):
                if line in by_line:
                    by_line[line][column] = by_line[merged.min_row][column]


def _shown(cell: Any, where: str, is_category: bool) -> str:
    value = cell.value
    if cell.data_type == "e":
        kind = f"the error {value}"
    elif value is None or isinstance(value, str):
        return _ESCAPED_SPACE.sub(" ", value or "")
    elif isinstance(value, bool):
        if is_category:
            return str(value).lower()
        kind = f"the truth value {str(value).upper()}, which has lost its spelling"
    elif not isinstance(value, int | float):
        kind = f"a date or time ({value})"
    elif cell.number_format in ("General", "@"):
        return f"{value:.15g}"
    elif plain := _PLAIN_FORMAT.fullmatch(cell.number_format):
        return f"{value:0{len(cell.number_format)}.{len(plain[2] or '')}f}"
    else:
        kind = f"the number {value} in the format {cell.number_format}"
    raise UserError(
        f"{where}: holds {kind}, not text. Format the column as Text and type the cell again."
    )
