"""The pairs table: one row a sentence, one column a region."""

from pathlib import Path

from probegrid.errors import UserError
from probegrid.stimuli.labels import read_split, unify_labels
from probegrid.stimuli.records import Pair, PairTable, Twin
from probegrid.stimuli.spreadsheets.columns import read_annotations, sentence_columns
from probegrid.stimuli.spreadsheets.grid import check_sentence_length
from probegrid.stimuli.spreadsheets.reading import Row, read_sheet


def read_pairs(path: Path) -> PairTable:
    """Read a pairs table. Pairs come in the order of their first rows; splits may be empty."""
    sheet = read_sheet(path, ("pair", "label"))
    columns = sentence_columns(sheet)
    labels = unify_labels(row.cells["label"] for row in sheet.rows)
    has_splits = any(row.cells.get("split") for row in sheet.rows)

    twins: dict[str, list[tuple[str, Twin]]] = {}
    for row, annotations in zip(sheet.rows, read_annotations(sheet), strict=True):
        where = f"{path}, row {row.line}"
        _check_row(row, columns, where)
        twin = Twin(
            labels[row.cells["label"]],
            tuple(row.cells[column] for column in columns),
            annotations,
            row.line,
        )
        split = read_split(row.cells["split"], where) if has_splits else ""
        twins.setdefault(row.cells["pair"], []).append((split, twin))
    return PairTable(columns, tuple(_pair(name, rows, path) for name, rows in twins.items()))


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
