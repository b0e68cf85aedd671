"""XLSX workbooks: the text that a spreadsheet shows, where that is what was typed."""

import io
import re
import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from probegrid.errors import UserError
from probegrid.stimuli.records import MAX_COLUMNS, MAX_TABLE_BYTES

# The cells of each row, by the row's number in its file.
Grid = dict[int, list[str]]

_PLAIN_FORMAT = re.compile(r"(0+)(?:\.(0+))?")
_ESCAPED_SPACE = re.compile(r"_x000D_(?=\n|_x000A_)|_x000([9AD])_")


class NotText(str):
    """A cell such as a date. It will do as an annotation, and any other use is its `fault`."""

    fault: str

    def __new__(cls, value: object, fault: str) -> "NotText":
        cell = super().__new__(cls, value)
        cell.fault = fault
        return cell


def read_workbook(data: bytes, path: Path, is_header: Callable[[list[str]], bool]) -> Grid:
    """The rows of the one visible worksheet that has a header, else of the first with any."""
    sheets = [sheet for sheet in _load(data, path).worksheets if sheet.sheet_state == "visible"]
    grids = {sheet: _typed_rows(sheet, path) for sheet in sheets}
    tables = [sheet for sheet in sheets if any(map(is_header, grids[sheet].values()))]
    if not (tables := tables or [sheet for sheet in sheets if grids[sheet]][:1]):
        return {}
    if len(tables) > 1:
        titles = ", ".join(repr(sheet.title) for sheet in tables)
        raise UserError(f"{path}: the worksheets {titles} each hold a table. Hide all but one.")
    sheet, grid = tables[0], grids[tables[0]]
    header = next((line for line in grid if is_header(grid[line])), min(grid))
    names = [name.strip().lower() for name in grid[header]]
    computed = None
    for line, index in ((n, i) for n in grid if n >= header for i, c in enumerate(grid[n]) if c):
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
        try:
            grid[line][index] = _shown(cell, where, names[index] == "label" or "#" in names[index])
        except UserError as error:
            grid[line][index] = NotText(cell.value, str(error))
    # A cell merged downwards holds for each of its rows, as a pair's number or a shared word does.
    for merged in sheet.merged_cells.ranges:
        if merged.min_row > header and merged.min_row in grid:
            column = slice(merged.min_col - 1, merged.min_col)
            for line in filter(grid.__contains__, range(merged.min_row, merged.max_row + 1)):
                grid[line][column] = grid[merged.min_row][column]
    return grid


def _load(data: bytes, path: Path, *, computed: bool = False) -> Any:
    import openpyxl  # Slow to import, and most tables are text.

    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size <= MAX_TABLE_BYTES:
            with warnings.catch_warnings(action="ignore"):  # They concern styles and extensions.
                return openpyxl.load_workbook(io.BytesIO(data), data_only=computed)
    except Exception:  # openpyxl lets through whatever its zip and XML parsers raise.
        raise UserError(f"{path}: not XLSX, or damaged. Save the table as XLSX or CSV.") from None
    raise UserError(f"{path}: unpacks to over {MAX_TABLE_BYTES // 10**6} MB. Save it as CSV.")


def _typed_rows(sheet: Any, path: Path) -> Grid:
    # iter_rows() would create every cell up to the last styled one, which may be a million rows.
    texts = {at: str(cell.value) for at, cell in sheet._cells.items() if cell.value is not None}
    width = max((column for _, column in texts), default=0)
    if width > MAX_COLUMNS:
        raise UserError(
            f"{path}, worksheet {sheet.title!r}: over {MAX_COLUMNS} columns. Drop some."
        )
    lines = sorted({line for line, _ in texts})
    return {line: [texts.get((line, c), "") for c in range(1, width + 1)] for line in lines}


def _shown(cell: Any, where: str, is_category: bool) -> str:
    value = cell.value
    if cell.data_type == "e":
        kind = f"the error {value}"
    elif value is None or isinstance(value, str):
        return _ESCAPED_SPACE.sub(
            lambda found: {None: "", "9": "\t"}.get(found[1], "\n"), value or ""
        )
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
