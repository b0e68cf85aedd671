"""A table of text with named columns, from any format that people save one in."""

import csv
import io
import json
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from probegrid.errors import UserError
from probegrid.text import clean, decode, read_bytes

_ERROR_CELLS = frozenset(("#NAME?", "#REF!", "#VALUE!", "#DIV/0!", "#NUM!", "#NULL!", "#N/A"))
MAX_TABLE_BYTES = 200_000_000
MAX_ROWS = 500_000
MAX_COLUMNS = 200
MAX_SENTENCE = 10_000
HEADER_WITHIN = 100
_SEPARATORS = "\t,;|"
_HINT = re.compile(r'"?sep=(.)"?[\t,; ]*', re.IGNORECASE)
_QUOTED = re.compile(r'"(?:[^"]|"")*+"')
_NOT_TEXT = re.compile(r"[\x00-\x08\x0e-\x1b\ud800-\udfff]")
_PLAIN_FORMAT = re.compile(r"(0+)(?:\.(0+))?")
_ESCAPED_SPACE = re.compile(r"_x000[9AD]_")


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


def read_objects(text: str, path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each line's number and object. Numbers stay text, as they were written."""
    check_length(path, text.count("\n"))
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
