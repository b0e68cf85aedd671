"""A table of text with named columns, from any format that people save one in."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from probegrid.errors import UserError
from probegrid.stimuli.records import MAX_COLUMNS, MAX_ROWS, MAX_TABLE_BYTES
from probegrid.stimuli.workbooks import Grid, read_workbook
from probegrid.text import clean, decode, read_bytes

# A cell as a program quotes it.
QUOTED = re.compile(r'"(?:[^"]|"")*+"')

_HEADER_WITHIN = 100
_HINT = re.compile(r'"?sep=([^" ])"?[\t,; ]*', re.IGNORECASE)
_ERROR_CELLS = frozenset(("#NAME?", "#REF!", "#VALUE!", "#DIV/0!", "#NUM!", "#NULL!", "#N/A"))
_NOT_TEXT = re.compile(r"[\x00-\x08\x0e-\x1b\ud800-\udfff]")


@dataclass(frozen=True, slots=True)
class Row:
    """A row's number in its file, and its cells by column, in the order that the row has them.

    `typed` has those cells that cleaning changed, as they were.
    """

    line: int
    cells: dict[str, str]
    typed: dict[str, str] = field(default_factory=dict, compare=False)


@dataclass(frozen=True, slots=True)
class Spreadsheet:
    """A table's cleaned rows. `keyed` marks JSON Lines, whose keys a program may have sorted."""

    path: Path
    columns: tuple[str, ...]
    rows: tuple[Row, ...]
    keyed: bool = False


def read_sheet(path: Path, required: Sequence[str], encoding: str | None = None) -> Spreadsheet:
    """Read TSV, CSV, a spreadsheet's text export, XLSX or JSON Lines, told apart by content.

    The `required` columns and `split` match in any case, and come back in lower case.
    """
    required = [name.lower() for name in required]
    data = read_bytes(path, MAX_TABLE_BYTES)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise UserError(f"{path}: an old XLS workbook, or one with a password. Save it as XLSX.")
    if data.startswith(b"PK\x03\x04"):
        grid = read_workbook(data, path, lambda cells: _named(cells, required) == len(required))
        _check_length(path, len(grid) - 1)
        sheet = _from_grid(grid, path, required)
    else:
        text = decode(data, path, encoding)
        if text.lstrip().startswith('{"') or {".jsonl", ".json", ".ndjson"} & {*path.suffixes}:
            sheet = _from_objects(text, path, required)
        else:
            grid = read_delimited(text, path, lambda cells: _named(cells, required))
            sheet = _from_grid(grid, path, required)
    if not sheet.rows:
        raise UserError(f"{path}: the table has no rows. Add one row a sentence.")
    for row in sheet.rows:
        refuse_error_cells(row.cells.values(), f"{path}, row {row.line}")
    return sheet


def refuse_error_cells(cells: Iterable[str], where: str) -> None:
    """Raises if a spreadsheet has put an error such as #NAME? in place of a cell's text."""
    if errors := _ERROR_CELLS.intersection(cells):
        raise UserError(
            f"{where}: a cell holds the spreadsheet error {min(errors)}. "
            "Format the column as Text and type the cell again."
        )


def _check_length(path: Path, rows: int) -> None:
    if rows > MAX_ROWS:
        raise UserError(f"{path}: over the limit of {MAX_ROWS:,} rows. Use a sample of them.")


def _named(cells: Sequence[str], required: Sequence[str]) -> int:
    """How many of the required columns these cells name."""
    return len({clean(cell).lower() for cell in cells}.intersection(required))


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
        rows.append(_row(line, zip(names, texts, values.values(), strict=True)))
    return Spreadsheet(path, tuple(rows[0].cells) if rows else (), tuple(rows), keyed=True)


def _from_grid(grid: Grid, path: Path, required: Sequence[str]) -> Spreadsheet:
    typed = grid
    grid = {line: row for line, cells in typed.items() if any(row := list(map(clean, cells)))}
    if not grid:
        return Spreadsheet(path, (), ())
    header = max(islice(grid, _HEADER_WITHIN), key=lambda line: _named(grid[line], required))
    names = _name_columns(grid[header], f"{path}, row {header}", required)
    named = {index: name for index, name in enumerate(names) if name}
    for line in (line for line in grid if line < header and len(grid[line]) == len(names)):
        filled = {name for index, name in named.items() if grid[line][index]}
        if filled.issuperset(required) and len(filled) > len(named) / 2:
            raise UserError(
                f"{path}, row {line}: looks like data, but is above the header in row {header}. "
                "Move it below the header, or delete it."
            )
    # Files that were joined end to end repeat their header.
    body = {line: cells for line, cells in grid.items() if line > header and cells != grid[header]}
    _check_widths(body, named, len(names), path)
    rows = (_row(n, ((name, body[n][i], typed[n][i]) for i, name in named.items())) for n in body)
    return Spreadsheet(path, tuple(named.values()), tuple(rows))


def _row(line: int, cells: Iterable[tuple[str, str, object]]) -> Row:
    """`cells` has each one's column, its cleaned text and what was typed."""
    row = Row(line, {})
    for name, text, typed in cells:
        row.cells[name] = text
        if isinstance(typed, str) and typed != text:
            row.typed[name] = typed
    return row


def _check_widths(body: Grid, named: dict[int, str], width: int, path: Path) -> None:
    last = max(named)
    # Spare empty cells are harmless, unless they may be an empty last cell that was pushed along.
    may_be_shifted = len({len(cells) for cells in body.values()}) > 1 and any(
        cells[last : last + 1] == [""] for cells in body.values()
    )
    for line, cells in body.items():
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


def read_delimited(text: str, path: Path, rank: Callable[[list[str]], int]) -> Grid:
    """The cells of each line of a TSV or CSV file, split by the separator that its header has.

    The header is the first line whose cells `rank` highest. Titles may precede it.
    """
    _check_length(path, text.count("\n") - 1)
    lines = text.split("\n")
    sniffer = csv.Sniffer()
    sniffer.preferred = ["\t", ";", ",", "|"]
    if hint := _HINT.fullmatch(lines[0]):
        lines[0] = ""
        sniffer.preferred.append(hint[1])
    separators = "".join(sniffer.preferred)
    filled = islice(((n, line) for n, line in enumerate(lines, 1) if line.strip()), _HEADER_WITHIN)
    words = {n: re.split(f'["{re.escape(separators)}]', line) for n, line in filled}
    header = max(words, key=lambda n: rank(list(filter(None, words[n]))), default=1)
    try:
        separator = sniffer.sniff(lines[header - 1].strip(), separators).delimiter
    except csv.Error:  # One column, which the check of the header will name.
        separator = "\t"
    grid = {n: line.split(separator) for n, line in enumerate(lines, 1)}
    body = {n: cells for n, cells in grid.items() if n >= header and "".join(cells).strip()}
    if '"' not in text or not _marks_are_syntax(body, separator, path):
        return grid
    # Titles are never parsed for quotation marks, so that a stray one cannot swallow the header.
    grid, line = dict(islice(grid.items(), header - 1)), header
    rest = (line.rstrip(" ") + "\n" for line in lines[header - 1 :])
    reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            grid[line], line = cells, header + reader.line_num
    except csv.Error:
        raise UserError(
            f"{path}, row {line}: a cell starts with a quotation mark but does not end with one, "
            'or rows differ in their number of cells. Write a cell such as "Hello as """Hello", '
            "or save the table as XLSX."
        ) from None
    return grid


def _marks_are_syntax(grid: Grid, separator: str, path: Path) -> bool:
    """Whether quotation marks wrap cells, as programs write them, or are part of the sentences.

    `grid`, from the header on, is split at every separator.
    """
    header, *rows = grid.values() or [[]]
    if any(cell.strip().startswith('"') for cell in header):
        return True
    for cells in rows:
        # A separator or a line break between quotation marks explains a row of another width.
        # Spare tabs are padding, but a spare comma may be an empty last cell that was pushed along.
        spare = cells[len(header) :]
        is_padded = separator == "\t" and spare and not "".join(spare).strip()
        if len(cells) != len(header) and not is_padded and any(c.count('"') % 2 for c in cells):
            return True
    marked = [(line, cell.strip()) for line in grid for cell in grid[line] if '"' in cell]
    wrapped = [(line, cell) for line, cell in marked if QUOTED.fullmatch(cell)]
    if separator != "\t" or not wrapped:
        return bool(wrapped)
    if len(wrapped) < len(marked):
        return False
    # With tabs, programs wrap every word, or only the cells that hold a quotation mark.
    words = [cell for cells in rows for cell in cells if re.search(r"[^\d\s.]", cell)]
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


def read_objects(text: str, path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each line's number and object. Numbers stay text, as they were written."""
    _check_length(path, text.count("\n"))
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, object_pairs_hook=_keyed_once)
    for line, content in enumerate(text.split("\n"), 1):
        if not (content := content.strip()):
            continue
        try:
            value = decoder.decode(content)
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
