"""Suites of a good and a bad sentence: in one row, on labelled lines, or on bare lines in twos."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from probegrid.errors import UserError
from probegrid.stimuli.records import TableKeys
from probegrid.stimuli.roles import find_column, name_words
from probegrid.stimuli.sheets import Row, Sheet
from probegrid.stimuli.suites.record import (
    BAD,
    CONTEXT,
    CONTINUATION,
    GOOD,
    GOOD_IS_LIKELIER,
    SENTENCE,
    Condition,
    Item,
    Suite,
)

GOOD_WORDS = (
    *("good", "grammatical", "gram", "acceptable", "correct", "wellformed"),
    *("plausible", "felicitous"),
)
BAD_WORDS = (
    *("bad", "ungrammatical", "ungram", "unacceptable", "incorrect", "wrong", "illformed"),
    *("implausible", "infelicitous"),
)
SENTENCE_WORDS = ("sentence", "sentences", "sent", "sen", "text")
LABEL_COLUMNS = (
    *("grammaticality", "acceptability", "judgment", "judgement"),
    *(prefix + word for word in GOOD_WORDS for prefix in ("", "is")),
    *("label", "condition"),
)
PAIR_COLUMNS = ("pairid", "pair", "itemid", "itemnumber", "item")
_CONTEXTS = ("prefix", "context", "preamble", "prompt")
_JUDGEMENTS = dict.fromkeys((*GOOD_WORDS, "true", "yes"), True) | dict.fromkeys(
    (*BAD_WORDS, "false", "no", "*"), False
)
_CONTINUATION_IS_LIKELIER = f"({CONTINUATION};%{GOOD}%) < ({CONTINUATION};%{BAD}%)"


class Line(NamedTuple):
    """A sentence, its row, and whether it is good. `pair` is empty where only order pairs them."""

    row: int
    sentence: Condition
    good: bool
    pair: str = ""


def judgement(label: str) -> bool | None:
    """Whether a word such as `True` or `ungrammatical` calls its sentence good, if it says."""
    return _JUDGEMENTS.get(label.lower())


def paired_columns(columns: Sequence[str]) -> list[tuple[str, str]]:
    """The good and the bad column of each pair that a row holds, where the header says which.

    >>> paired_columns(["ID", "Ungrammatical", "Grammatical"]), paired_columns(["sen", "wrong_sen"])
    ([('Grammatical', 'Ungrammatical')], [('sen', 'wrong_sen')])
    >>> paired_columns(["prefix", "correct", "wrong"])  # These may be words that end the prefix.
    []
    """
    # By the words that mean "sentence" and by the pair's number, each side's columns.
    found: dict[tuple[tuple[str, ...], tuple[str, ...]], dict[bool | None, list[str]]] = {}
    for column in columns:
        words = name_words(column)
        nouns = tuple(word for word in words if word in SENTENCE_WORDS)
        rest = "".join(word for word in words if word not in nouns and not word.isdecimal())
        if rest in ("", *GOOD_WORDS, *BAD_WORDS) and (nouns or rest) and column[0] != "#":
            number = tuple(filter(str.isdecimal, words))
            found.setdefault((nouns, number), {}).setdefault(judgement(rest), []).append(column)
    # Beside columns of sentences, a bare `good` and `bad` may be the words that differ.
    has_context = find_column(columns, (*SENTENCE_WORDS, *_CONTEXTS)) or any(
        nouns for nouns, _ in found
    )
    pairs = []
    for (nouns, _), sides in sorted(found.items()):
        good, bad = sides.get(True) or sides.get(None, []), sides.get(False, [])
        if len(good) == len(bad) == 1 and (nouns or not has_context):
            pairs.append((good[0], bad[0]))
    return pairs


def from_rows(
    name: str,
    sheet: Sheet,
    pairs: Sequence[tuple[str, str]],
    roles: Mapping[str, str],
    exact: bool,
) -> Suite:
    """One item for each of a row's `pairs` of columns, which continue its `context` if it has one.

    With the role `sentence`, a pair's second column has only the word that replaces the last.
    """
    used, context = {column for pair in pairs for column in pair}, roles.get(CONTEXT)
    others = sheet.others([*used, context])
    kinds = {_unnumbered(column) for column in used if column in sheet.header}
    if not roles and (alone := [c for c in others.values() if _unnumbered(c) in kinds]):
        logging.warning("%s: the column %s is not scored.", sheet.path, ", ".join(alone))
    if roles and not context and (unread := _unread(others.values())):
        logging.warning(
            f"{sheet.path}: the model does not read the column {unread}. If `good` and `bad` "
            f"continue it, add `context: {unread}` to `columns`; if it holds answers, use the "
            "roles prompt, twin, right and wrong."
        )
    items = []
    for item, row in zip(item_names(sheet, roles.get("item")), sheet.rows, strict=True):
        notes = notes_of(row, others)
        for number, columns in enumerate(pairs, 1):
            good, bad = (sheet.text(row, column, exact) for column in columns)
            if SENTENCE in roles and bad.strip() and good.strip():
                bad = good[: good.rindex(good.split()[-1])] + bad.strip()
            if good or bad:
                first, second = (
                    _sentence(sheet, row, text, context, exact, notes) for text in (good, bad)
                )
                items.append((f"{item}_{number}" if pairs[1:] else item, row.line, first, second))
    return _suite(name, sheet, items, others)


def item_names(sheet: Sheet, column: str | None) -> list[str]:
    """Each row's id, or else its number if some row has none of its own."""
    column = column or find_column(sheet.columns, (*PAIR_COLUMNS, "id"))
    ids = [row.cells.get(column or "", "") for row in sheet.rows]
    if not all(ids) or len(set(ids)) < len(ids):
        return [str(number) for number in range(1, len(ids) + 1)]
    return ids


def notes_of(row: Row, others: Mapping[str, str]) -> dict[str, str]:
    """A row's annotations, given `Sheet.others`."""
    return {name: row.cells.get(column, "") for name, column in others.items()}


def _unread(others: Iterable[str]) -> str:
    """A column with no role that is named as a context or an answer is."""
    answers = {"answer", "answers", "idx"}
    return next((c for c in others if answers & {*name_words(c)} or c.lower() in _CONTEXTS), "")


def _unnumbered(column: str) -> tuple[str, ...]:
    return tuple(word for word in name_words(column) if not word.isdecimal()) or (column,)


def _sentence(
    sheet: Sheet, row: Row, text: str, context: str | None, exact: bool, notes: Mapping[str, str]
) -> Condition:
    if context:
        return Condition((sheet.text(row, context, exact), text), notes=notes)
    text = text if exact else text.strip()
    return Condition((text,), text, notes=notes)


def from_labelled_rows(name: str, sheet: Sheet, roles: Mapping[str, str], keys: TableKeys) -> Suite:
    """One sentence a row. Rows are paired by the `item` that they share, or else by their order."""
    others, lines, said = sheet.others(roles.values()), [], dict[str, None]()
    wanted = keys.good_label and keys.good_label.lower().removesuffix(".0")
    # Under a header such as `acceptable`, 1 can only mean that.
    says_good = find_column([roles["label"]], set(LABEL_COLUMNS) - {"label", "condition"})
    for row in sheet.rows:
        label = sheet.cell(row, roles["label"])
        value = label.lower().removesuffix(".0")
        said[value], good = None, judgement(value)
        if wanted:
            good = value == wanted if value and len(said) <= 2 else None
        elif says_good and value in ("0", "1"):
            good = value == "1"
        if good is None:
            fix = f"Mend it, or say which label is good, as in `good_label: {next(iter(said))}`."
            fix = f"The rows above have {' and '.join([*said][:2])}. Mend it." if wanted else fix
            raise UserError(
                f"{sheet.place(row)}: the label {label!r} says neither good nor bad. {fix}"
            )
        text, notes = sheet.text(row, roles[SENTENCE], keys.exact), notes_of(row, others)
        sentence = _sentence(sheet, row, text, roles.get(CONTEXT), keys.exact, notes)
        lines.append(Line(row.line, sentence, good, sheet.cell(row, roles.get("item"))))
    if wanted and wanted not in said:
        raise UserError(
            f"{sheet.path}: no row has the `good_label` {keys.good_label}. "
            f"Choose from {', '.join(said)}."
        )
    suite = _from_lines(name, sheet, lines, others, keys.first == GOOD)
    if "item" not in roles and not keys.columns and (ids := find_column(others, ["id"])):
        _check_ids(sheet, suite, ids, roles)
    return suite


def _check_ids(sheet: Sheet, suite: Suite, ids: str, roles: Mapping[str, str]) -> None:
    """An `id` may number the rows or the pairs. If the pairs, the order must agree with it."""
    twins = [{s.notes[ids] for s in item.sentences.values()} for item in suite.items]
    if len(set().union(*twins)) < len(sheet.rows) and any(len(found) > 1 for found in twins):
        named = ", ".join(f"{role}: {column}" for role, column in roles.items())
        raise UserError(
            f"{sheet.path}: twins by their order do not share their {ids}. To pair them by it, "
            f"add `columns: {{{named}, item: {ids}}}`; leave out `item` to pair them by order."
        )


def _from_lines(
    name: str, sheet: Sheet, lines: Sequence[Line], others: Iterable[str], good_first: bool
) -> Suite:
    """Lines go in twos or, with `good_first`, each good one with all the bad ones after it."""
    groups: dict[str, list[Line]] = {}
    number = 0
    for index, line in enumerate(lines):
        number += line.good if good_first else index % 2 == 0
        groups.setdefault(line.pair or str(number), []).append(line)
    return _suite(name, sheet, (p for item in groups.items() for p in _pairs(*item, sheet)), others)


def _pairs(
    item: str, lines: list[Line], sheet: Sheet
) -> Iterator[tuple[str, int, Condition, Condition]]:
    good, bad = ([line for line in lines if line.good == side] for side in (True, False))
    if len(good) == len(bad) > 1 and lines[::2] in (good, bad):
        twins = list(zip(good, bad, strict=True))
    elif len(good) == 1 and bad:
        twins = [(good[0], line) for line in bad]
    else:
        fix = "If a good sentence has several bad ones after it, add `first: good`."
        if lines[0].pair:
            fix = "To pair the rows by their order, give `columns` only `sentence` and `label`."
        raise UserError(
            f"{sheet.path}, row {lines[0].row}: {lines[0].sentence.cells[-1]!r} has no "
            f"{BAD if good else GOOD} twin of its own. Put twins next to each other, or give "
            f"them one `pair`. {fix}"
        )
    for number, (first, second) in enumerate(twins, 1):
        name = item if len(twins) == 1 else f"{item}_{number}"
        yield name, lines[0].row, first.sentence, second.sentence


def from_bare_lines(name: str, sheet: Sheet, column: str, keys: TableKeys) -> Suite:
    """Lines in twos, of which a star marks the bad one, or else `first` says which is good."""
    others, origin = sheet.others([column]), sheet.path
    texts = [sheet.text(row, column, keys.exact) for row in sheet.rows]
    starred = [text.lstrip().startswith("*") for text in texts]
    if not (keys.first or any(starred[:2])):
        raise UserError(
            f"{origin}: nothing says which of two lines is good, as with "
            f"{' and '.join(map(repr, texts[:2]))}. Add `first: good` or `first: bad` to the "
            "study, or `predictions: []` to score each line alone. If each line opens with its "
            "label, add `columns: {label: 1, sentence: 2}`."
        )
    if len(texts) % 2 and not any(starred):
        raise UserError(
            f"{origin}: has {len(texts)} lines, but bare sentences must come in twos. Delete a "
            "heading or add the missing twin; if this is a table, save it as CSV or TSV."
        )
    lines = []
    for index, (row, text) in enumerate(zip(sheet.rows, texts, strict=True)):
        is_marked = not keys.first or any(starred[index & ~1 : (index | 1) + 1])
        good = not starred[index] if is_marked else (index % 2 == 0) == (keys.first == GOOD)
        text = text.lstrip("* ") if starred[index] else text
        sentence = _sentence(sheet, row, text, None, keys.exact, notes_of(row, others))
        lines.append(Line(row.line, sentence, good))
    return _from_lines(name, sheet, lines, others, keys.first == GOOD)


def _suite(
    name: str,
    sheet: Sheet,
    pairs: Iterable[tuple[str, int, Condition, Condition]],
    others: Iterable[str],
) -> Suite:
    """`pairs` has each item's name, its row, and its good and its bad sentence."""
    items = [Item(item, row, {GOOD: good, BAD: bad}) for item, row, good, bad in pairs]
    for item in items:
        for side in (side for side, text in item.sentences.items() if not text.cells[-1].strip()):
            raise UserError(
                f"{sheet.path}, row {item.row}: the {side} sentence is empty. "
                "Fill it in, or delete the row."
            )
    suite = Suite(name, str(sheet.path), (SENTENCE,), tuple(items), (GOOD_IS_LIKELIER,))
    if items and len(items[0].sentences[GOOD].cells) > 1:
        scored = (_CONTINUATION_IS_LIKELIER,)
        suite = replace(suite, regions=(CONTEXT, CONTINUATION), predictions=scored)
    return replace(suite, notes=tuple(others))
