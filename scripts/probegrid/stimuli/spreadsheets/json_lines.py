"""JSON Lines: one object a line."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from probegrid.errors import UserError
from probegrid.stimuli.spreadsheets.grid import check_length
from probegrid.text import clean

_NOT_TEXT = re.compile(r"[\x00-\x08\x0e-\x1b\ud800-\udfff]")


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
