"""From a row's cells to its sentence."""

import re
from collections.abc import Sequence

# A full stop before a digit starts a number. A straight quotation mark closes only if one is open.
_CLOSING = re.compile(r"[,;:!?)\]}%…”»。、，！？]|\.(?!\d)|(?:['’](?:s|re|ve|ll|d|m)|n['’]t)\b")


def _closes(before: str, cell: str) -> bool:
    if cell.startswith('"'):
        return before.count('"') % 2 == 1
    return _CLOSING.match(cell) is not None


def join_cells(cells: Sequence[str]) -> tuple[str, list[tuple[int, int]]]:
    """The sentence, and each cell's character span in it.

    Cells are joined by a space, with none before closing punctuation or an English clitic.

    >>> join_cells(["The", "", "boy", "'s", "cat", "."])
    ("The boy's cat.", [(0, 3), (3, 3), (4, 7), (7, 9), (10, 13), (13, 14)])
    """
    text, spans = "", []
    for cell in cells:
        if cell and text and not _closes(text, cell):
            text += " "
        spans.append((len(text), len(text) + len(cell)))
        text += cell
    return text, spans
