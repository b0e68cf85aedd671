"""The pairs table: one row a sentence, one column a region."""

import unicodedata
from pathlib import Path

from probegrid.errors import UserError
from probegrid.stimuli.labels import read_split, unify_labels
from probegrid.stimuli.records import Pair, PairTable, Twin
from probegrid.stimuli.sheets import Row, Sheet, read_sheet

MAX_SENTENCE = 10_000
MAX_NAME = 50

_KEYS = ("pair", "label", "split")


def read_pairs(path: Path) -> PairTable:
    """Read a pairs table. Pairs come in the order of their first rows; splits may be empty."""
    sheet = read_sheet(path, ("pair", "label"))
    columns = tuple(name for name in sheet.columns if name not in _KEYS and name[0] != "#")
    annotations = _annotation_columns(sheet)
    _check_regions(columns, path)
    if sheet.keyed:
        _check_key_order(sheet, columns)
    labels = unify_labels(row.cells["label"] for row in sheet.rows)
    has_splits = any(row.cells.get("split") for row in sheet.rows)

    twins: dict[str, list[tuple[str, Twin]]] = {}
    for row in sheet.rows:
        where = f"{path}, row {row.line}"
        _check_row(row, columns, where)
        twin = Twin(
            labels[row.cells["label"]],
            tuple(row.cells[column] for column in columns),
            {name: row.cells[column] for name, column in annotations.items()},
            row.line,
        )
        split = read_split(row.cells["split"], where) if has_splits else ""
        twins.setdefault(row.cells["pair"], []).append((split, twin))
    return PairTable(columns, tuple(_pair(name, rows, path) for name, rows in twins.items()))


def check_sentence_length(length: int, where: str) -> None:
    if length > MAX_SENTENCE:
        raise UserError(
            f"{where}: the sentence has {length:,} characters, over the limit of "
            f"{MAX_SENTENCE:,}. Shorten it."
        )


def _is_safe_name(name: str) -> bool:
    """Whether a name can be part of a path or a command. Many scripts write vowels as marks."""
    return (
        name[:1].isalnum()
        and len(name) <= MAX_NAME
        and len(name.encode()) <= 3 * MAX_NAME
        and all(c.isalnum() or c in " _-" or unicodedata.category(c)[0] == "M" for c in name)
    )


def _check_name(name: str, column: str, path: Path) -> None:
    if not _is_safe_name(name):
        raise UserError(
            f"{path}, header: {column[:80]!r} cannot name a column, since names become part of "
            f"file names. Use up to {MAX_NAME} letters, digits, spaces, _ and -, starting with a "
            "letter or digit."
        )


def _annotation_columns(sheet: Sheet) -> dict[str, str]:
    columns: dict[str, str] = {}
    for column in sheet.columns:
        if column.startswith("#"):
            name = column[1:].strip()
            _check_name(name, column, sheet.path)
            if name.lower() in map(str.lower, columns):
                raise UserError(
                    f"{sheet.path}, header: the column {column!r} occurs twice. Rename one."
                )
            columns[name] = column
    return columns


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


def _check_row(row: Row, columns: tuple[str, ...], where: str) -> None:
    for key in ("pair", "label"):
        if not row.cells[key]:
            raise UserError(f"{where}: `{key}` is empty. Fill it in, or delete the row.")
    sentence = " ".join(filter(None, (row.cells[column] for column in columns)))
    if not sentence:
        raise UserError(f"{where}: the sentence is empty. Fill it in, or delete the pair.")
    check_sentence_length(len(sentence), where)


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
