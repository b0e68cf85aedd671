"""The pairs table: one row a sentence, one column a region."""

import logging
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from probegrid.errors import UserError
from probegrid.stimuli.joining import SENTENCE, align, join_lines
from probegrid.stimuli.labels import read_split, unify_labels
from probegrid.stimuli.pairs import settle_pairs
from probegrid.stimuli.records import (
    Pair,
    PairTable,
    Recipe,
    Source,
    TableKeys,
    Twin,
    check_sentence_length,
)
from probegrid.stimuli.sheets import Row, Sheet, read_named

MAX_NAME = 50

_KEYS = ("pair", "label", "split")
_NOTES = ("note", "notes", "remark", "remarks", "comments")
# In capitals these may well be regions, as in topic and COMMENT.
_BOOKKEEPING = ("id", "item", "index", "list", "comment", "condition", "cond")
_SENTENCE_END = re.compile(r"""[.!?…。！？]["'”’“»)\s]*$""")


def build(source: Source, recipe: Recipe) -> PairTable:
    """The pairs of the user's table, checked and split."""
    table = read_pairs(source.files["table"], recipe.keys, recipe.target)
    return settle_pairs(table, str(source), recipe)


def read_pairs(path: Path, keys: TableKeys | None = None, target: str = "") -> PairTable:
    """Read a pairs table. Pairs come in the order of their first rows; splits may be empty.

    `target` may be a last column that ends a second sentence without a full stop.
    """
    keys = keys or TableKeys()
    sheet = read_named(path, ("pair", "label"), keys.encoding, keys.exact).where(keys.where)
    columns = _sentence_columns(sheet)
    filled = [column for column in columns if any(row.cells[column] for row in sheet.rows)]
    if filled[-1:] != [target] and (fault := trailing_words(sheet.rows, columns)):
        raise UserError(f"{path}, {fault}")
    notes = read_annotations(sheet)
    _keep_exact_sentences(sheet, columns, notes, keys.exact)
    labels = unify_labels(row.cells["label"] for row in sheet.rows)
    has_splits = any(row.cells.get("split") for row in sheet.rows)

    twins: dict[str, list[tuple[str, Twin]]] = {}
    for row, annotations in zip(sheet.rows, notes, strict=True):
        where = f"{path}, row {row.line}"
        cells = tuple(row.cells[column] for column in columns)
        for key in ("pair", "label"):
            if not row.cells[key]:
                raise UserError(f"{where}: `{key}` is empty. Fill it in, or delete the row.")
        if not any(cells):
            raise UserError(f"{where}: the sentence is empty. Fill it in, or delete the pair.")
        check_sentence_length(len(" ".join(filter(None, cells))), where)
        twin = Twin(labels[row.cells["label"]], cells, annotations, row.line)
        split = read_split(row.cells["split"], where) if has_splits else ""
        twins.setdefault(row.cells["pair"], []).append((split, twin))
    return PairTable(columns, tuple(_pair(name, rows, path) for name, rows in twins.items()))


def _pair(name: str, rows: list[tuple[str, Twin]], path: Path) -> Pair:
    lines = ", ".join(str(twin.line) for _, twin in rows[:6]) + (", …" if len(rows) > 6 else "")
    if len(rows) == 1:
        raise UserError(
            f"{path}, row {lines}: pair {name!r} has no twin. Add a second row with the same "
            "`pair` and another label, or delete this one."
        )
    where = f"{path}, rows {lines}: pair {name!r}"
    if len(rows) > 2:
        raise UserError(
            f"{where} has {len(rows)} rows, but a pair has two. Give each two rows that are "
            "compared a `pair` of their own."
        )
    (split, first), (other_split, second) = rows
    if first.label == second.label:
        raise UserError(
            f"{where} has the label {first.label!r} twice. Twins need different labels."
        )
    if split != other_split:
        raise UserError(f"{where} is in {split} and in {other_split}. Put both twins in one split.")
    return Pair(name, split, first, second)


def _sentence_columns(sheet: Sheet) -> tuple[str, ...]:
    """The columns that spell the sentence, in its order."""
    columns = tuple(name for name in sheet.columns if name not in _KEYS and name[0] != "#")
    _check_regions(columns, sheet.path)
    if sheet.keyed:
        _check_key_order(sheet, columns)
    return columns


def read_annotations(sheet: Sheet) -> list[dict[str, str]]:
    """Each row's annotations. Values that differ only in case are one, and so one subset."""
    columns: dict[str, str] = {}
    for column in (column for column in sheet.columns if column.startswith("#")):
        name = column[1:].strip()
        _check_name(name, column, sheet.path)
        if name.lower() in map(str.lower, columns):
            raise UserError(
                f"{sheet.path}, header: the column {column!r} occurs twice. Rename one."
            )
        columns[name] = column
    spellings = {c: unify_labels(row.cells[c] for row in sheet.rows) for c in columns.values()}
    return [{name: spellings[c][row.cells[c]] for name, c in columns.items()} for row in sheet.rows]


def _keep_exact_sentences(
    sheet: Sheet, columns: tuple[str, ...], annotations: list[dict[str, str]], as_typed: bool
) -> None:
    """Puts each `#sentence` into `annotations` as it was typed, or the cells' own line breaks."""
    column = next(
        (c for c in sheet.columns if c[0] == "#" and c[1:].strip().lower() == SENTENCE), ""
    )
    unlike, name = [], column[1:].strip() or SENTENCE
    texts = [[sheet.text(row, cell, as_typed) for cell in columns] for row in sheet.rows]
    broken = any("\n" in "".join(cells).strip() for cells in texts)
    for row, cells, notes in zip(sheet.rows, texts, annotations, strict=True):
        typed = row.value(column)
        exact = typed if as_typed else unicodedata.normalize("NFC", typed.strip())
        if row.cells.get(column) and align([row.cells[cell] for cell in columns], exact):
            notes[name] = exact
        elif row.cells.get(column):
            unlike.append(row.line)
        elif as_typed or broken:
            text = join_lines(cells, "exact" if as_typed else "natural")
            notes[name] = text if as_typed or "\n" in text else ""
    if unlike:
        logging.warning(
            f"{sheet.path}, row {unlike[0]}: {column} differs from the cells in more than white "
            f"space, as in {len(unlike):,} of {len(sheet.rows):,} rows. There the model reads the "
            "joined cells. Make them agree, or rename the column if it holds something else."
        )


def _check_name(name: str, column: str, path: Path) -> None:
    # Many scripts write vowels as marks, and file systems count bytes.
    is_plain = all(c.isalnum() or c in " _-" or unicodedata.category(c)[0] == "M" for c in name)
    is_short = len(name) <= MAX_NAME and len(name.encode()) <= 3 * MAX_NAME
    if not (name[:1].isalnum() and is_plain and is_short):
        raise UserError(
            f"{path}, header: {column[:80]!r} cannot name a column, since names become part of "
            f"file names. Use up to {MAX_NAME} letters, digits, spaces, _ and -, starting with a "
            "letter or digit."
        )


def _check_regions(columns: tuple[str, ...], path: Path) -> None:
    regions = [column for column in columns if not column.startswith("_")]
    if not regions:
        raise UserError(
            f"{path}, header: no column is a region. Give each part of the sentence a column, "
            "such as SUBJ and VERB; a name with _ or # first is no region."
        )
    for region in regions:
        _check_name(region, region, path)
        if region.upper() == "MASK":
            raise UserError(
                f"{path}, header: {region!r} is reserved for the masked target. Rename the column."
            )
        refuse_notes(region, str(path))


def refuse_notes(region: str, origin: str, is_numeric: bool = False) -> None:
    """Raises if a region is named as people name their notes."""
    may_be_region = region.isupper() and not is_numeric
    if region.lower() in _NOTES or (region.lower() in _BOOKKEEPING and not may_be_region):
        raise UserError(
            f"{origin}, header: the column {region!r} would become part of the sentence. "
            f"Call it #{region} to keep it out, or another name if it is a region."
        )


def _check_key_order(sheet: Sheet, columns: tuple[str, ...]) -> None:
    """The order of the keys is the order of the words, and many JSON writers do not keep it."""
    fix = 'Write "pair" first, then the other keys in the order of the sentence, in every row.'
    keys = list(sheet.columns)
    is_sorted = keys in (sorted(keys), sorted(keys, key=str.lower))
    if len(columns) > 1 and (is_sorted or keys.index("pair") > keys.index(columns[0])):
        raise UserError(
            f"{sheet.path}, row {sheet.rows[0].line}: the keys seem to have been reordered, so "
            f"the order of the words is unknown. {fix}"
        )
    for row in sheet.rows:
        if tuple(key for key in row.cells if key in columns) != columns:
            raise UserError(
                f"{sheet.path}, row {row.line}: the keys are in another order than in row "
                f"{sheet.rows[0].line}. {fix}"
            )


def trailing_words(rows: Sequence[Row], columns: Sequence[str]) -> str:
    """A message if words trail off after every sentence's full stop, as notes do; else nothing."""
    for index in reversed(range(len(columns))):
        if all(_SENTENCE_END.search(row.cells[columns[index]][-10:]) for row in rows):
            later = columns[index + 1 :]
            for row in rows:
                rest = " ".join(row.cells[column] for column in later).strip()
                if rest and not _SENTENCE_END.search(rest[-10:]):
                    return (
                        f"row {row.line}: every sentence ends in {columns[index]}, "
                        f"but {rest[:40]!r} follows in {', '.join(later)}. Put the columns in "
                        "the order of the sentence, and a # before the name of one that holds "
                        "notes. If this is a second sentence, end it with a full stop."
                    )
            break
    return ""
