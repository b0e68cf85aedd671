"""A table of text with named columns, from any format that people save one in."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from probegrid.errors import UserError
from probegrid.stimuli.spreadsheets.delimited import read_delimited
from probegrid.stimuli.spreadsheets.grid import MAX_COLUMNS, MAX_TABLE_BYTES, GridRow, find_header
from probegrid.stimuli.spreadsheets.json_lines import cell_text, read_objects
from probegrid.stimuli.spreadsheets.workbook import read_workbook
from probegrid.text import clean, decode, read_bytes

_ERROR_CELLS = frozenset(("#NAME?", "#REF!", "#VALUE!", "#DIV/0!", "#NUM!", "#NULL!", "#N/A"))


@dataclass(frozen=True, slots=True)
class Row:
    """`cells` are in the order that the file gives them in this row."""

    line: int
    cells: dict[str, str]


@dataclass(frozen=True, slots=True)
class Spreadsheet:
    """`keyed` is true of JSON Lines, where a program may have changed the order of the columns."""

    path: Path
    columns: tuple[str, ...]
    rows: tuple[Row, ...]
    keyed: bool = False


def read_sheet(path: Path, required: Sequence[str]) -> Spreadsheet:
    """Read TSV, CSV, a spreadsheet's text export, XLSX or JSON Lines, told apart by content.

    The `required` columns and `split` match in any case, and come back in lower case.
    """
    required = [name.lower() for name in required]
    data = read_bytes(path, MAX_TABLE_BYTES)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise UserError(f"{path}: an old XLS workbook, or one with a password. Save it as XLSX.")
    if data.startswith(b"PK\x03\x04"):
        sheet = _from_grid(read_workbook(data, path, required), path, required)
    else:
        text = decode(data, path)
        if text.lstrip().startswith('{"') or {".jsonl", ".json", ".ndjson"} & {*path.suffixes}:
            sheet = _from_objects(text, path, required)
        else:
            sheet = _from_grid(read_delimited(text, path, required), path, required)
    if not sheet.rows:
        raise UserError(f"{path}: the table has no rows. Add one row a sentence.")
    for row in sheet.rows:
        if errors := _ERROR_CELLS.intersection(row.cells.values()):
            raise UserError(
                f"{path}, row {row.line}: a cell holds the spreadsheet error {min(errors)}. "
                "Format the column as Text and type the cell again."
            )
    return sheet


def _name_columns(header: Sequence[str], where: str, required: Sequence[str]) -> list[str]:
    names = [name.lower() if name.lower() in (*required, "split") else name for name in header]
    named = [name for name in names if name]
    if missing := [name for name in required if name not in names]:
        raise UserError(
            f"{where}: no column is named {' or '.join(map(repr, missing))}; this row has "
            f"{', '.join(map(repr, named))[:300]}. The table needs a header that names "
            f"{' and '.join(required)}, with tabs, commas or semicolons between the cells."
        )
    if len(named) > MAX_COLUMNS:
        raise UserError(f"{where}: over the limit of {MAX_COLUMNS} columns. Delete some.")
    lowered = [name.lower() for name in named]
    for index, name in enumerate(named):
        if name.lower() in lowered[:index]:
            raise UserError(
                f"{where}: the column {name!r} occurs twice (case aside). Rename or remove one."
            )
    return names


def _from_objects(text: str, path: Path, required: Sequence[str]) -> Spreadsheet:
    rows: list[Row] = []
    for line, values in read_objects(text, path):
        where = f"{path}, row {line}"
        names = _name_columns(list(values), where, required)
        texts = [cell_text(value, where, key) for key, value in values.items()]
        if "" in names:
            raise UserError(f"{where}: a key is empty. Name it or remove it.")
        if rows and (odd := rows[0].cells.keys() ^ names):
            raise UserError(
                f"{where}: the key {min(odd)!r} is in only one of this row and row "
                f'{rows[0].line}. Give every row the same keys, with "" for an empty cell.'
            )
        rows.append(Row(line, dict(zip(names, texts, strict=True))))
    return Spreadsheet(path, tuple(rows[0].cells) if rows else (), tuple(rows), keyed=True)


def _from_grid(grid: list[GridRow], path: Path, required: Sequence[str]) -> Spreadsheet:
    grid = [GridRow(line, [clean(cell) for cell in cells]) for line, cells in grid]
    if not (grid := [row for row in grid if any(row.cells)]):
        return Spreadsheet(path, (), ())
    start = find_header(grid, required)
    header = grid[start]
    names = _name_columns(header.cells, f"{path}, row {header.line}", required)
    named = {index: name for index, name in enumerate(names) if name}
    for line, cells in grid[:start]:
        filled = [name for index, name in named.items() if any(cells[index : index + 1])]
        if len(cells) == len(names) and {*required} <= {*filled} and len(filled) > len(named) / 2:
            raise UserError(
                f"{path}, row {line}: looks like data, but is above the header in row "
                f"{header.line}. Move it below the header, or delete it."
            )
    # Files that were joined end to end repeat their header.
    body = [row for row in grid[start + 1 :] if row.cells != header.cells]
    _check_widths(body, named, len(names), path)
    rows = (Row(line, {name: cells[i] for i, name in named.items()}) for line, cells in body)
    return Spreadsheet(path, tuple(named.values()), tuple(rows))


def _check_widths(body: list[GridRow], named: dict[int, str], width: int, path: Path) -> None:
    last = max(named)
    # Spare empty cells are harmless, unless they may be an empty last cell that was pushed along.
    may_be_shifted = len({len(cells) for _, cells in body}) > 1 and any(
        cells[last : last + 1] == [""] for _, cells in body
    )
    for line, cells in body:
        if len(cells) <= last or any(cells[width:]) or (may_be_shifted and len(cells) > width):
            raise UserError(
                f"{path}, row {line}: has {len(cells)} cells, but the header has {width}. Give "
                "each row one cell a column, even if empty, and put quotation marks around a cell "
                "that holds the separator."
            )
        for index, cell in enumerate(cells):
            if cell and index not in named:
                raise UserError(
                    f"{path}, row {line}: {cell[:40]!r} is in column {index + 1}, which has no "
                    "name. Name the column, with a # first if it holds notes, or delete it."
                )
