"""The one reader of tables: rows of text, from any format that people save one in.

It knows nothing of what the columns mean. Its caller says which names make a row the header.
"""

import json
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import dropwhile, islice
from pathlib import Path
from typing import Any

from probegrid.errors import UserError, choose
from probegrid.stimuli.delimited import HEADER_WITHIN, split_text
from probegrid.stimuli.records import MAX_COLUMNS, MAX_ROWS, MAX_TABLE_BYTES
from probegrid.stimuli.workbooks import Grid, NotText, read_workbook
from probegrid.text import clean, decode, read_bytes, tidy

IsHeader = Callable[[Sequence[str]], bool]

_UNREAD = {b"PAR1": "in Parquet", b"\xd0\xcf\x11\xe0": "an old XLS workbook, or has a password"}
_ERROR_CELLS = frozenset(("#NAME?", "#REF!", "#VALUE!", "#DIV/0!", "#NUM!", "#NULL!", "#N/A"))
_NOT_TEXT = re.compile(r"[\x00-\x08\x0e-\x1b\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Row:
    """A row's number in its file, and its cleaned cells by column, in the row's own order.

    `typed` has those cells that cleaning changed, as they were, and JSON's lists and objects.
    """

    line: int
    cells: dict[str, str]
    typed: dict[str, Any] = field(default_factory=dict, compare=False)

    def value(self, column: str) -> Any:
        """Returns the cell as the file has it."""
        return self.typed.get(column, self.cells.get(column, ""))


@dataclass(frozen=True)
class Sheet:
    """A table. `header` has the names as they were typed, and is empty if the file has none.

    `columns` name each of them once, and an unnamed one as `column_3`. `keyed` marks JSON, whose
    keys a program may have sorted. `buried` is a row that would be the header, were it the first.
    """

    path: Path
    columns: tuple[str, ...]
    rows: tuple[Row, ...]
    header: tuple[str, ...] = ()
    header_line: int = 1
    keyed: bool = False
    buried: int = 0

    def column(self, wanted: str | int) -> str | None:
        """Returns the column with this name, in any case, or with this number from 1."""
        if isinstance(wanted, int):
            return self.columns[wanted - 1] if wanted <= len(self.columns) else None
        found = [n for n, name in enumerate(self.header) if name.lower() == clean(wanted).lower()]
        found = [n for n in found if self.header[n] == wanted] or found
        if found[1:]:
            raise UserError(
                f"{self.path}, row {self.header_line}: the column {wanted!r} occurs twice. "
                "Rename one, or give its number in `columns`."
            )
        return self.columns[found[0]] if found else None

    def cell(self, row: Row, column: str | None) -> str:
        """Returns a cell that is used, on one line. No column gives an empty one."""
        if column in row.typed:
            cell_text(row.typed[column], self.place(row), column)
        if (cell := row.cells.get(column or "", "")) in _ERROR_CELLS:
            raise UserError(
                f"{self.place(row)}: a cell holds the spreadsheet error {cell}. "
                "Format the column as Text and type the cell again."
            )
        return cell

    def text(self, row: Row, column: str, exact: bool = False) -> str:
        """Returns a cell for a model to read: with its line breaks or, if `exact`, as typed."""
        cell = self.cell(row, column)
        if column not in row.typed:
            return cell
        return row.typed[column] if exact else tidy(row.typed[column])

    def others(self, used: Iterable[str | None]) -> dict[str, str]:
        """Returns the columns that have no role, by the name that they get as annotations."""
        names: dict[str, str] = {}
        skipped = set(used)
        for index, column in enumerate(self.columns):
            is_named = any(self.header[index : index + 1])
            if column not in skipped and (is_named or any(r.cells.get(column) for r in self.rows)):
                names[_unused(column.lstrip("# ") or column, names)] = column
        return names

    def where(self, wanted: Mapping[str, Sequence[str]]) -> "Sheet":
        """Returns the table with only those rows whose cells have one of the wanted values."""
        rows = self.rows
        for name, values in wanted.items():
            column = self.column(name) or self.column(f"#{name}")
            if not (column := column or (self.column(int(name)) if name.isdecimal() else None)):
                advice = choose(name, self.columns)
                raise UserError(f"{self.path}, `where`: it has no column {name!r}. {advice}")
            kept = {clean(value).casefold() for value in values}
            held = dict.fromkeys(row.cells.get(column, "") for row in rows)
            if not (rows := tuple(r for r in rows if r.cells.get(column, "").casefold() in kept)):
                advice = choose(values[0], islice(held, 20))
                raise UserError(f"{self.path}, `where`: no row has {name} {values[0]!r}. {advice}")
        return replace(self, rows=rows)

    def place(self, row: Row) -> str:
        """Returns where a message points."""
        return f"{self.path}, row {row.line}"


def read_sheet(
    path: Path,
    is_header: IsHeader,
    encoding: str | None = None,
    header: bool | None = None,
    exact: bool = False,
    most_rows: int = MAX_ROWS,
) -> Sheet:
    """Reads TSV, CSV, lines of text, XLSX, JSON or JSON Lines, told apart by content.

    The header is the first row for which `is_header` holds, if only titles stand above it.
    Otherwise there is none, unless `header` says that the table's first row is one.
    """
    data = read_bytes(path, MAX_TABLE_BYTES)
    if kind := _UNREAD.get(data[:4]):
        raise UserError(f"{path}: is {kind}. Save it as CSV, JSON Lines or XLSX.")

    def names_columns(cells: Sequence[str]) -> bool:
        return header is not False and is_header([name for name in map(clean, cells) if name])

    if data.startswith(b"PK\x03\x04"):
        grid = read_workbook(data, path, names_columns)
        _check_length(path, len(grid) - 1)
        return _from_grid(grid, path, names_columns, bool(header))
    text = decode(data, path, encoding)
    if re.match(r'\s*(\[\s*)?\{\s*"', text) or re.search(r"\.(nd)?jsonl?\b", path.name.lower()):
        return _from_objects(_json_rows(text, path, is_header), path)
    _check_length(path, text.count("\n") - 1, most_rows)
    grid = split_text(text, path, names_columns, bool(header), exact)
    return _from_grid(grid, path, names_columns, bool(header))


def names_all(required: Iterable[str], cells: Sequence[str]) -> bool:
    """Whether some cells name each of the required columns, in any case."""
    return {clean(name).lower() for name in required} <= {cell.lower() for cell in cells}


def read_named(
    path: Path, required: Sequence[str], encoding: str | None = None, exact: bool = False
) -> Sheet:
    """Reads a table in which every column counts, so that each needs a name and a cell a row.

    The `required` columns and `split` match in any case, and come back in lower case.
    """
    sheet = read_sheet(path, partial(names_all, required), encoding, True, exact)
    where, header = f"{path}, row {sheet.header_line}", [*filter(None, sheet.header)]
    if sheet.buried:
        raise UserError(
            f"{where}: looks like data, but is above the header in row {sheet.buried}. "
            "Move it below the header, or delete it."
        )
    if header and (missing := [name for name in required if not names_all([name], header)]):
        raise UserError(
            f"{where}: no column is named {' or '.join(map(repr, missing))}; this row has "
            f"{', '.join(map(repr, header))[:300]}. The table needs a header that names "
            f"{' and '.join(required)}, with tabs, commas or semicolons between the cells."
        )
    if not sheet.rows:
        raise UserError(f"{path}: the table has no rows. Add one row a sentence.")
    lowered = [name.lower() for name in header]
    if twice := [name for n, name in enumerate(header) if name.lower() in lowered[:n]]:
        raise UserError(
            f"{where}: the column {twice[0]!r} occurs twice (case aside). Rename or remove one."
        )
    names = {
        column: name.lower() if name.lower() in (*required, "split") else name
        for column, name in zip(sheet.columns, sheet.header, strict=True)
        if name
    }
    rows = tuple(_whole_row(sheet, row, names) for row in sheet.rows)
    return replace(sheet, columns=(*names.values(),), header=(*names.values(),), rows=rows)


def _whole_row(sheet: Sheet, row: Row, names: Mapping[str, str]) -> Row:
    if lacking := [name for column, name in names.items() if column not in row.cells]:
        if not sheet.keyed:
            raise _wrong_width(sheet.place(row), len(row.cells), len(sheet.columns))
        raise UserError(
            f"{sheet.place(row)}: the key {lacking[0]!r} is in other rows, but not in this. "
            'Give every row the same keys, with "" for an empty cell.'
        )
    for number, column in enumerate(row.cells, 1):
        if (cell := sheet.cell(row, column)) and column not in names:
            raise UserError(
                f"{sheet.place(row)}: {cell[:40]!r} is in column {number}, which has no name. "
                "Name the column, with a # first if it holds notes, or delete it."
            )
    cells, typed = ({names[c]: v[c] for c in v if c in names} for v in (row.cells, row.typed))
    return Row(row.line, cells, typed)


def _check_length(path: Path, rows: int, most: int = MAX_ROWS) -> None:
    if rows > most:
        raise UserError(f"{path}: over the limit of {most:,} rows. Use a sample of them.")


def _unused(name: str, taken: Iterable[str]) -> str:
    names = (f"{name}_{number}" if number > 1 else name for number in range(1, MAX_COLUMNS + 2))
    return next(name for name in names if name not in taken)


def _columns(header: Sequence[str], where: str) -> tuple[str, ...]:
    if sum(map(bool, header)) > MAX_COLUMNS:
        raise UserError(f"{where}: over the limit of {MAX_COLUMNS} columns. Delete some.")
    columns: dict[str, None] = {}
    for number, name in enumerate(header, 1):
        columns[_unused(name or f"column_{number}", columns)] = None
    return tuple(columns)


def _from_grid(typed: Grid, path: Path, is_header: IsHeader, has_header: bool) -> Sheet:
    grid = {line: row for line, cells in typed.items() if any(row := list(map(clean, cells)))}
    lines = list(dropwhile(lambda line: typed[line][0].startswith("# "), grid))
    known = next((line for line in islice(grid, HEADER_WITHIN) if is_header(grid[line])), 0)
    above = (n for n in lines if n < known and not _is_title(grid[n], grid[known]))
    if not (lines or known):
        return Sheet(path, (), ())
    wide = (line for line in lines[:HEADER_WITHIN] if sum(map(bool, grid[line])) > 1)
    start = next(above, known) or next(wide, lines[0])
    header = tuple(grid[start]) if start == known or has_header else ()
    # Files that were joined end to end repeat their header.
    body = {n: cells for n, cells in grid.items() if n >= start and tuple(cells) != header}
    if header:
        _check_widths(body, header, path)
    elif not known and start > lines[0]:
        title = "".join(grid[lines[0]])[:40]
        logging.warning("%s, row %d: %r is taken for a title.", path, lines[0], title)
    columns = _columns(header or [""] * max(map(len, body.values())), f"{path}, row {start}")
    rows = (_row(n, zip(columns, body[n], typed[n], strict=False)) for n in body)
    return Sheet(path, columns, tuple(rows), header, start, buried=known * (start != known))


def _is_title(cells: Sequence[str], header: Sequence[str]) -> bool:
    """A row that fills most of the header's columns is none, whatever its words."""
    filled = sum(map(bool, cells))
    is_short = filled <= max(1, sum(map(bool, header)) / 2)
    return is_short or (filled == 2 and len(cells) != len(header))


def _row(line: int, cells: Iterable[tuple[str, str, object]]) -> Row:
    """`cells` has each one's column, its cleaned text and what was typed."""
    row = Row(line, {})
    for name, text, typed in cells:
        row.cells[name] = text
        if isinstance(typed, NotText) or (isinstance(typed, str | list | dict) and typed != text):
            row.typed[name] = typed
    return row


def _check_widths(body: Grid, header: Sequence[str], path: Path) -> None:
    width, last = len(header), max(index for index, name in enumerate(header) if name)
    # Spare empty cells are harmless, unless they may be an empty last cell that was pushed along.
    may_be_shifted = len({len(cells) for cells in body.values()}) > 1 and any(
        cells[last : last + 1] == [""] for cells in body.values()
    )
    for line, cells in body.items():
        if any(cells[width:]) or (may_be_shifted and len(cells) > width):
            raise _wrong_width(f"{path}, row {line}", len(cells), width)


def _wrong_width(where: str, cells: int, width: int) -> UserError:
    return UserError(
        f"{where}: has {cells} cells, but the header has {width}. Give each row one cell a "
        "column, even if empty, and put quotation marks around a cell that holds the separator."
    )


def _json_rows(text: str, path: Path, is_header: IsHeader) -> list[tuple[int, Any]]:
    """JSON Lines, an array of objects, or an object whose one such array holds the table."""
    try:
        document = _DECODER.decode(text.strip())
    except (KeyError, RecursionError):
        return list(read_objects(text, path))
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" or "jsonl" in path.name.lower() or not text.strip():
            return list(read_objects(text, path))
        line = error.lineno + text[: len(text) - len(text.lstrip())].count("\n")
        raise UserError(
            f"{path}, line {line}, character {error.colno}: not JSON ({error.msg}). Mend it there."
        ) from None
    if isinstance(document, dict) and not is_header(list(document)):
        tables = [v for v in document.values() if isinstance(v, list) and v and type(v[0]) is dict]
        document = tables[0] if len(tables) == 1 else document
    rows = list(enumerate(document if isinstance(document, list) else [document], 1))
    _check_length(path, len(rows))
    if odd := [row for row, value in rows if not isinstance(value, dict)]:
        raise UserError(f"{path}, row {odd[0]}: not a JSON object. Give one object for each row.")
    return rows


def _from_objects(objects: Sequence[tuple[int, dict[str, Any]]], path: Path) -> Sheet:
    def shown(value: object) -> str:
        if not isinstance(value, str):
            value = "" if value is None else json.dumps(value, ensure_ascii=False)
        return clean(_NOT_TEXT.sub("", value))

    header = tuple({key: None for _, values in objects for key in values})
    named = dict(zip(header, _columns([*map(shown, header)], str(path)), strict=True))
    rows = (_row(n, ((named[k], shown(v), v) for k, v in values.items())) for n, values in objects)
    first = objects[0][0] if objects else 1
    return Sheet(path, tuple(named.values()), tuple(rows), header, first, keyed=True)


def read_objects(text: str, path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each line's number and object. Numbers stay text, as they were written."""
    _check_length(path, text.count("\n"))
    for line, content in enumerate(text.split("\n"), 1):
        if not (content := content.strip()):
            continue
        try:
            value = _DECODER.decode(content)
        except KeyError as error:
            raise UserError(
                f"{path}, row {line}: the key {error} occurs twice. Rename or remove one."
            ) from None
        except (ValueError, RecursionError):
            value = None
        if not isinstance(value, dict):
            raise UserError(
                f"{path}, row {line}: not a JSON object. JSON Lines has one whole object a line, "
                "with no commas, brackets or comments between the lines."
            )
        yield line, value


def cell_text(value: object, where: str, key: str) -> str:
    """A JSON value as a cell; null is an empty one."""
    if isinstance(value, NotText):
        raise UserError(value.fault)
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str):
        raise UserError(f'{where}: {key!r} is not text. Give one string, or "" for an empty cell.')
    if found := _NOT_TEXT.search(key + value):
        raise UserError(f"{where}: {key!r} holds the control character {found[0]!r}. Remove it.")
    return clean(value)


def _keyed_once(items: list[tuple[str, Any]]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in items:
        if (key := clean(key)) in values:
            raise KeyError(key)
        values[key] = value
    return values


_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, object_pairs_hook=_keyed_once)
