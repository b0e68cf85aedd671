"""Factorial designs: a spreadsheet with one sentence a row, and SyntaxGym's JSON and CSV."""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from probegrid.errors import UserError
from probegrid.stimuli.joining import align
from probegrid.stimuli.records import MAX_COLUMNS, Dropped, TableKeys
from probegrid.stimuli.roles import find_column
from probegrid.stimuli.sheets import Row, Sheet, cell_text
from probegrid.stimuli.suites.minimal_pairs import SENTENCE_WORDS, item_names, judgement, notes_of
from probegrid.stimuli.suites.record import SENTENCE, Condition, Item, Suite
from probegrid.stimuli.table import refuse_notes, trailing_words
from probegrid.text import tidy

_ITEM_COLUMNS = ("item", "itemnumber", "itemid", "itemno", "itemnum")
_CONDITION_COLUMNS = ("condition", "conditionname", "cond")
# As in a table of pairs, these are never words of the sentence.
_NOT_REGIONS = ("pair", "label", "split")
# The regions of a sentence whose critical word is given by its number.
ROUND_CRITICAL = ("BEFORE", "CRITICAL", "NEXT1", "NEXT2", "AFTER")
_FILLER = "it has none of the conditions that the study compares, as a filler has none"

# An item's name, its row, a condition, and its sentence.
Entry = tuple[str, int, str, Condition]


def design_columns(columns: Sequence[str]) -> tuple[str | None, str | None]:
    """The item's column and the condition's, where the header has them."""
    return find_column(columns, _ITEM_COLUMNS), find_column(columns, _CONDITION_COLUMNS)


def from_header(name: str, sheet: Sheet, item: str, condition: str, keys: TableKeys) -> Suite:
    """A table with `item` and `condition`, and one row for each sentence or for each region."""
    numbered = [find_column(sheet.columns, [key]) for key in ("regionnumber", "content")]
    if all(numbered):
        return _from_region_rows(name, sheet, [item, condition, *numbered], keys)
    exact, whole = sheet.column("#sentence"), find_column(sheet.columns, SENTENCE_WORDS)
    regions = [
        column
        for column, named in zip(sheet.columns, sheet.header, strict=True)
        if column not in (item, condition, whole)
        and column.lower() not in _NOT_REGIONS
        and named[:1] not in "#"
    ]
    roles = {"item": item, "condition": condition}
    if whole := whole or (None if regions else exact):
        for row in sheet.rows[:1] if regions else ():
            if align([row.cells.get(region, "") for region in regions], row.cells.get(whole, "")):
                raise UserError(
                    f"{sheet.path}: {', '.join(regions)} may be the regions of {whole}, or notes "
                    f"on it. If they are its regions, add\n    columns: {{item: {item}, condition: "
                    f"{condition}, sentence: {whole}, regions: [{', '.join(regions)}]}}"
                )
        return from_roles(name, sheet, roles | {SENTENCE: whole}, keys)
    for region in regions:
        sheet.column(sheet.header[sheet.columns.index(region)])  # It must occur once.
        numbers = all(row.cells.get(region, "").isdecimal() for row in sheet.rows)
        refuse_notes(region, str(sheet.path), numbers)
    roles |= {f"regions {number}": region for number, region in enumerate(regions, 1)}
    return from_roles(name, sheet, roles | ({SENTENCE: exact} if exact else {}), keys)


def from_roles(name: str, sheet: Sheet, roles: Mapping[str, str], keys: TableKeys) -> Suite:
    """One sentence a row, whole or in regions. With no `condition`, each is an item by itself."""
    regions = [column for role, column in roles.items() if role.startswith("regions ")]
    others, entries, last = sheet.others(roles.values()), [], ""
    for row, number in zip(sheet.rows, item_names(sheet, roles.get("item")), strict=True):
        if lacking := [region for region in regions if region not in row.cells]:
            raise UserError(
                f"{sheet.place(row)}: has no cell for {lacking[0]}. Give each row one cell a "
                "column, even if empty."
            )
        text = sheet.text(row, roles[SENTENCE], keys.exact) if SENTENCE in roles else ""
        text = text if keys.exact else text.strip()
        cells = [sheet.text(row, region, keys.exact) for region in regions] or [text]
        if "critical" in roles:
            cells = _round_critical(text, sheet, row, roles["critical"], keys.first_word)
        exact = text if len(cells) == 1 == len(regions) + 1 or align(cells, text) else ""
        sentence = Condition(tuple(cells), exact, notes=notes_of(row, others))
        # People often type an item's number on its first row only.
        last = (sheet.cell(row, roles["item"]) or last) if "condition" in roles else number
        level = sheet.cell(row, roles["condition"]) if "condition" in roles else "all"
        entries.append((last, row.line, level, sentence))
    if regions and (fault := trailing_words(sheet.rows, regions)):
        logging.warning("%s, %s", sheet.path, fault)  # A design may end within a second sentence.
    whole = roles.get(SENTENCE, "") if sheet.header else SENTENCE
    named = ROUND_CRITICAL if "critical" in roles else regions or [whole]
    suite = _suite(name, str(sheet.path), named, entries, compared=keys.compared)
    return replace(suite, notes=tuple(others))


def _round_critical(text: str, sheet: Sheet, row: Row, column: str, first: int) -> list[str]:
    starts, given = [word.start() for word in re.finditer(r"\S+", text)], sheet.cell(row, column)
    number = int(float(given)) - first if re.fullmatch(r"\d{1,9}(\.0)?", given) else -1
    if not 0 <= number < len(starts):
        raise UserError(
            f"{sheet.place(row)}: {column} is {given!r}, but the sentence's words are numbered "
            f"{first} to {len(starts) - 1 + first}. Mend it, or set `first_word` to 0 or 1."
        )
    edges = [0, *[*starts, *[len(text)] * 3][number : number + 4], len(text)]
    return [text[start:end].strip() for start, end in pairwise(edges)]


def _from_region_rows(
    name: str, sheet: Sheet, columns: Sequence[str | None], keys: TableKeys
) -> Suite:
    names: dict[int, str] = {}
    sentences: dict[tuple[str, str], tuple[int, dict[int, str]]] = {}
    columns = [*columns, find_column(sheet.columns, ["regionname"])]
    others, notes = sheet.others(columns), dict[int, Mapping[str, str]]()
    for row in sheet.rows:
        item, condition, number, _, region = (sheet.cell(row, column) for column in columns)
        _, cells = sentences.setdefault((item, condition), (row.line, {}))
        number = number.removesuffix(".0")  # As pandas writes a column with a gap in it.
        if not (number.isdecimal() and 0 < float(number) <= MAX_COLUMNS) or int(number) in cells:
            raise UserError(
                f"{sheet.place(row)}: the region number {number!r} is not new in item "
                f"{item}, condition {condition}, or is not from 1 to {MAX_COLUMNS}. Renumber it."
            )
        cells[int(number)] = sheet.text(row, str(columns[3]), keys.exact)
        names.setdefault(int(number), region)
        notes.setdefault(row.line, notes_of(row, others))
    numbered = [(item, row, level, cells) for (item, level), (row, cells) in sentences.items()]
    suite = _numbered_suite(name, str(sheet.path), names, numbered, notes=notes)
    return replace(suite, notes=tuple(others))


_RegionNumber = Annotated[int, Field(ge=1, le=MAX_COLUMNS)]
_Formula = Annotated[str, BeforeValidator(lambda p: p.get("formula") if type(p) is dict else p)]


class _Region(BaseModel):
    region_number: _RegionNumber
    content: str | None


class _Condition(BaseModel):
    condition_name: str
    regions: list[_Region]


class _Item(BaseModel):
    item_number: str
    conditions: list[_Condition]


class _Meta(BaseModel):
    metric: Literal["sum"] = "sum"


class _SyntaxGym(BaseModel):
    meta: _Meta = _Meta()
    region_meta: dict[_RegionNumber, str]
    predictions: list[_Formula] = []
    items: list[_Item]


def from_syntaxgym(name: str, origin: str, document: dict[str, Any]) -> Suite:
    """A suite in SyntaxGym's JSON (Gauthier et al. 2020). An item's row is its place in `items`."""
    try:
        suite = _SyntaxGym.model_validate(document)
    except ValidationError as error:
        fault = error.errors()[0]
        raise UserError(
            f"{origin}, at {'.'.join(map(str, fault['loc']))}: {fault['msg']}. Mend it as in "
            "SyntaxGym's published suites."
        ) from None
    numbered = []
    for row, item in enumerate(suite.items, 1):
        where = f"{origin}, item {item.item_number}"
        for level in item.conditions:
            cells = {
                r.region_number: tidy(r.content or "")
                if cell_text(r.content, where, "text")
                else ""
                for r in level.regions
            }
            if len(cells) < len(level.regions):
                raise UserError(f"{where}: {level.condition_name} has a region twice. Remove one.")
            numbered.append((item.item_number, row, level.condition_name, cells))
    return _numbered_suite(name, origin, suite.region_meta, numbered, suite.predictions)


def _numbered_suite(
    name: str,
    origin: str,
    names: dict[int, str],
    sentences: Sequence[tuple[str, int, str, dict[int, str]]],
    predictions: Sequence[str] = (),
    notes: Mapping[int, Mapping[str, str]] = {},
) -> Suite:
    """Regions keep their numbers, which formulas use, and get distinct names. `notes` go by row."""
    numbers = range(1, max((n for *_, cells in sentences for n in cells), default=0) + 1)
    given = [names.get(number) or str(number) for number in numbers]
    regions = [
        f"{name} ({n})" if given.count(name) > 1 else name for n, name in enumerate(given, 1)
    ]
    entries = (
        (
            item,
            row,
            level,
            Condition(tuple(cells.get(n, "") for n in numbers), "", (), notes.get(row, {})),
        )
        for item, row, level, cells in sentences
    )
    return _suite(name, origin, regions, entries, predictions)


def _suite(
    name: str,
    origin: str,
    regions: Sequence[str],
    entries: Iterable[Entry],
    predictions: Sequence[str] = (),
    compared: Sequence[str] = (),
) -> Suite:
    """An item with none of the `compared` conditions is left out, unless no item has any."""
    items: dict[str, Item] = {}
    for item, row, condition, sentence in entries:
        where = f"{origin}, row {row}"
        parts = {"item": item, "condition": condition, "sentence": "".join(sentence.cells).strip()}
        if empty := [part for part, filled in parts.items() if not filled]:
            raise UserError(f"{where}: the {empty[0]} is empty. Fill it in, or delete the row.")
        # An experiment's lists may each repeat a row.
        sentences = items.setdefault(item, Item(item, row, {})).sentences
        if sentences.setdefault(condition, sentence) != sentence:
            raise UserError(
                f"{where}: item {item} has the condition {condition!r} twice. Renumber the item, "
                "give each combination of factors a condition of its own, or choose rows with "
                "`where: {COLUMN: [VALUE]}`."
            )
    kept = [item for item in items.values() if {*compared} & {*item.sentences}] or [*items.values()]
    names = {item.name for item in kept}
    dropped = tuple(
        Dropped(
            f"{name}:{item.name}", next(iter(item.sentences.values())).joined("natural"), _FILLER
        )
        for item in items.values()
        if item.name not in names
    )
    if dropped:
        logging.warning(f"{origin}: {len(dropped):,} of the items are left out: {_FILLER}.")
    conditions = dict.fromkeys(condition for item in kept for condition in item.sentences)
    for each in kept:
        if missing := [condition for condition in conditions if condition not in each.sentences]:
            raise UserError(
                f"{origin}, row {each.row}: item {each.name} lacks the condition {missing[0]!r}; "
                f"the suite has {', '.join(conditions)[:300]}. Add its row, or mend the spelling. "
                "`where: {COLUMN: [VALUE]}` keeps only some rows, and "
                "`columns: {sentence: COLUMN}` scores each row by itself."
            )
    sides = {judgement(condition): condition for condition in conditions if condition.isalpha()}
    if not predictions and len(conditions) == 2 and sides.keys() == {True, False}:
        predictions = [f"(*;%{sides[True]}%) < (*;%{sides[False]}%)"]
    return Suite(name, origin, tuple(regions), tuple(kept), tuple(predictions), dropped=dropped)
