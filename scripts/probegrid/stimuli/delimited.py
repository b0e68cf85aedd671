"""Text with a separator between its cells, as programs write it and as people type it."""

import csv
import re
from collections.abc import Callable
from itertools import islice, pairwise
from pathlib import Path

from probegrid.errors import UserError
from probegrid.stimuli.workbooks import Grid

# A cell as a program quotes it.
QUOTED = re.compile(r'"(?:[^"]|"")*+"')
HEADER_WITHIN = 100

_HINT = re.compile(r'"?sep=([^" ])"?[\t,; ]*', re.IGNORECASE)
_BETWEEN_TWINS = re.compile(r"@@@|\|+")  # SLING has the first.


def split_text(
    text: str, path: Path, is_header: Callable[[list[str]], bool], has_header: bool, exact: bool
) -> Grid:
    """Returns the cells of each line, split by the separator that the header has.

    With no such header, the separator is a tab, or else what the file's name or first line says.
    With `exact`, no space beside a separator is skipped.
    """
    lines = text.split("\n")
    sniffer = csv.Sniffer()
    sniffer.preferred = ["\t", ";", ",", "|"]
    if hint := _HINT.fullmatch(lines[0]):
        lines[0] = ""
        sniffer.preferred.append(hint[1])
    separators, is_csv = "".join(sniffer.preferred), ".csv" in path.name.lower()
    filled = dict(islice(((n, t) for n, t in enumerate(lines, 1) if t.strip()), HEADER_WITHIN))
    words = {n: re.split(f'["{re.escape(separators)}]', line) for n, line in filled.items()}
    header = next((n for n in words if is_header([*filter(None, words[n])])), None)
    if header is None:
        uncommented = {n: line for n, line in filled.items() if not line.startswith("# ")}
        if any("\t" in line.strip() for line in uncommented.values()):
            separators = "\t"
        elif not (is_csv or hint or has_header):
            is_cut = _BETWEEN_TWINS.search(next(iter(uncommented.values()), ""))
            return {n: _BETWEEN_TWINS.split(t) if is_cut else [t] for n, t in enumerate(lines, 1)}
        header = next((n for n, line in uncommented.items() if {*separators} & {*line}), 1)
    try:
        separator = sniffer.sniff(lines[header - 1].strip(), separators).delimiter
    except csv.Error:  # There is one column.
        separator = "," if is_csv and separators != "\t" else "\t"
    grid = {n: line.split(separator) for n, line in enumerate(lines, 1)}
    body = {n: cells for n, cells in grid.items() if n >= header and "".join(cells).strip()}
    if '"' not in text or not _marks_are_syntax(body, separator, path):
        return grid
    # Titles are never parsed for quotation marks, so that a stray one cannot swallow the header.
    grid, line = dict(islice(grid.items(), header - 1)), header
    rest = ((line if exact else line.rstrip(" ")) + "\n" for line in lines[header - 1 :])
    csv.field_size_limit(2**30)
    reader = csv.reader(rest, delimiter=separator, skipinitialspace=not exact, strict=True)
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
    if separator != "\t":
        # The pieces of a cell that holds separators and line breaks can be rows of the right width.
        odd = (cell for _, cell in marked if cell.count('"') % 2)
        return bool(wrapped) or any(a[0] == b[-1] == '"' for a, b in pairwise(odd))
    if not wrapped or len(wrapped) < len(marked):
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
