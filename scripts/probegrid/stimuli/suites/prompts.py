"""Prompts, each with its own right and wrong answers, and perhaps with a twin."""

import ast
import contextlib
import json
import re
from collections.abc import Mapping

from probegrid.errors import UserError
from probegrid.stimuli.records import TableKeys
from probegrid.stimuli.roles import name_words
from probegrid.stimuli.sheets import Row, Sheet, cell_text
from probegrid.stimuli.suites.minimal_pairs import item_names, notes_of
from probegrid.stimuli.suites.record import (
    ANSWER,
    PROMPT,
    RIGHT,
    TWIN,
    WRONG,
    Condition,
    Item,
    Suite,
)
from probegrid.text import tidy

_OF_IDS = {"id", "ids", "idx", "idxs", "index", "indices"}
_SHOWN = 3


def from_prompts(name: str, sheet: Sheet, roles: Mapping[str, str], keys: TableKeys) -> Suite:
    """The conditions are `right`, `wrong` and perhaps `twin`, which has the wrong answers."""
    if keys.token_ids is None and _OF_IDS & {*name_words(roles[RIGHT])}:
        raise UserError(
            f"{sheet.path}: the column {roles[RIGHT]} may hold token ids or text. "
            "Add `token_ids: true` or `token_ids: false` to the study."
        )
    others, items = sheet.others(roles.values()), []
    for item, row in zip(item_names(sheet, roles.get("item")), sheet.rows, strict=True):
        right, wrong = (_answers(sheet, row, roles[side], keys) for side in (RIGHT, WRONG))
        if both := [answer for answer in right if answer in wrong]:
            raise UserError(
                f"{sheet.place(row)}: {both[0]!r} is a right answer and a wrong one. Remove one."
            )
        sides = {RIGHT: (PROMPT, right), WRONG: (PROMPT, wrong), TWIN: (TWIN, wrong)}
        notes, sentences = notes_of(row, others), {}
        for side, (role, answers) in (side for side in sides.items() if side[0] in roles):
            if not (prompt := sheet.text(row, roles[role], keys.exact)).strip():
                raise UserError(f"{sheet.place(row)}: the {role} is empty. Fill it in.")
            shown = " | ".join(str(answer).strip() or repr(answer) for answer in answers[:_SHOWN])
            cells = prompt, shown + " | …" * (len(answers) > _SHOWN)
            sentences[side] = Condition(cells, prompt, answers, notes)
        items.append(Item(item, row.line, sentences))
    return Suite(name, str(sheet.path), (PROMPT, ANSWER), tuple(items), notes=tuple(others))


def _answers(sheet: Sheet, row: Row, column: str, keys: TableKeys) -> tuple[str | int, ...]:
    """A cell's one answer, or those that it lists in JSON or as pandas writes a list."""
    where, given = sheet.place(row), row.value(column)
    if isinstance(given, str) and sheet.cell(row, column).startswith("["):
        with contextlib.suppress(ValueError, SyntaxError, RecursionError, MemoryError):
            given = _listed(given.strip())
    answers: list[str | int] = []
    for value in given if isinstance(given, list) else [given]:
        text = str(value) if type(value) in (int, float) else value
        if not (cell := cell_text(text, where, column)) and not (keys.exact and text):
            raise UserError(f"{where}: an answer in {column} is empty. Fill it in.")
        if keys.token_ids and not re.fullmatch(r"[0-9]{1,9}(\.0)?", cell):
            raise UserError(
                f"{where}: {cell!r} in {column} is no token id. Mend it, or remove `token_ids`."
            )
        if keys.token_ids or not isinstance(text, str):
            answers.append(int(float(cell)) if keys.token_ids else cell)
        else:
            answers.append(text if keys.exact else " " * (text[0] == " ") + tidy(text).rstrip())
    if not answers:
        raise UserError(f"{where}: {column} lists no answer. Add one, or delete the row.")
    return tuple(dict.fromkeys(answers))


def _listed(text: str) -> object:
    try:
        return json.loads(text, parse_int=str, parse_float=str)
    except ValueError:
        return ast.literal_eval(text)
