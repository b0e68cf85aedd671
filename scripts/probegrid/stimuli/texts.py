"""The stimuli of `kind: reading`: texts word by word, with people's reading times."""

import csv
import logging
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from probegrid.errors import UserError
from probegrid.stimuli.records import Dropped, Recipe, Source, TableKeys
from probegrid.stimuli.roles import given_roles, no_roles, read_table
from probegrid.stimuli.sheets import Row, Sheet, names_all
from probegrid.text import clean, read_text

ROLES = ("text", "position", "word", "time", "frequency")
_NATURAL_STORIES = {"text": "item", "position": "zone", "word": "word"}
_MISSING = ("", "na", "nan", "n/a", "#n/a", "null", "none", ".", "-")
# Natural Stories has 850,000 rows, one for each reader and word.
_MOST_ROWS = 2_000_000
_MOST_LOG_FREQUENCY = 100


class Word(NamedTuple):
    """A word of a text. `time` and `frequency` are NaN where it has none."""

    text: str
    position: int
    word: str
    time: float
    frequency: float
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Texts:
    """The words in the order of the user's rows, and the names of that table's other columns."""

    words: Sequence[Word]
    columns: tuple[str, ...] = ()
    dropped: tuple[Dropped, ...] = ()

    @classmethod
    def load(cls, path: Path) -> "Texts":
        """Reads the file that `write` wrote."""
        with path.open(encoding="utf-8", newline="") as file:
            rows = csv.reader(file, delimiter="\t")
            columns = tuple(name[1:] for name in next(rows)[len(ROLES) :])
            words = [
                Word(text, int(at), word, float(time or "nan"), float(count or "nan"), (*notes,))
                for text, at, word, time, count, *notes in rows
            ]
        return cls(words, columns)

    def write(self, path: Path) -> None:
        """Writes a `stimuli.tsv`."""
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, delimiter="\t", lineterminator="\n")
            writer.writerow([*ROLES, *(f"#{name}" for name in self.columns)])
            for *known, notes in self.words:
                writer.writerow([*(value if value == value else "" for value in known), *notes])

    def in_order(self) -> list[list[int]]:
        """Returns each text's words, as indices into `words`, from its first word to its last."""
        texts: dict[str, list[int]] = {}
        for index, word in enumerate(self.words):
            texts.setdefault(word.text, []).append(index)
        return [sorted(text, key=lambda at: self.words[at].position) for text in texts.values()]


def from_lines(source: Source, recipe: Recipe) -> Texts:
    """A plain file with one text a line. A text is named by its line's number."""
    lines = enumerate(read_text(source.files["texts"], source.encoding).split("\n"), 1)
    words = [
        Word(str(line), position, word, math.nan, math.nan, ())
        for line, text in lines
        for position, word in enumerate(clean(text).split(), 1)
    ]
    if not words:
        raise UserError(f"{source}: holds no words. Write one text a line.")
    return Texts(words)


def from_table(source: Source, recipe: Recipe) -> Texts:
    """A table with a row for each word, or for each reader and word."""
    keys = replace(recipe.keys, most_rows=_MOST_ROWS)
    sheet = read_table(source.files["table"], keys, lambda cells: names_all(["word"], cells))
    roles = _roles(sheet, keys)
    sheet = sheet.where(keys.where)
    same = (column for role, column in roles.items() if column == role and role in ROLES[:3])
    others, counts, readings = (
        sheet.others(same),
        dict[str, int](),
        dict[tuple[str, int], list[Row]](),
    )
    for row in sheet.rows:
        for role in (r for r in ROLES[:3] if r in roles and not sheet.cell(row, roles[r])):
            raise UserError(
                f"{sheet.place(row)}: the {role} is empty. Fill it in, or delete the row."
            )
        text = sheet.cell(row, roles.get("text")) or "1"
        counts[text] = counts.get(text, 0) + 1
        position = _number(sheet, row, roles["position"]) if "position" in roles else counts[text]
        if position != position or position != int(position):
            raise UserError(f"{sheet.place(row)}: the position is no whole number. Mend it.")
        readings.setdefault((text, int(position)), []).append(row)
    words = [_word(sheet, roles, others, *reading) for reading in readings.items()]
    texts = Texts(words, tuple(others))
    _check_order(texts, sheet, "position" in roles)
    if "time" in roles and "frequency" not in roles:
        return replace(texts, words=list(_with_frequencies(words, recipe.language, sheet.path)))
    return texts


def _roles(sheet: Sheet, keys: TableKeys) -> dict[str, str]:
    if not keys.columns:
        named = {role: role for role in ROLES if sheet.column(role)}
        named |= _NATURAL_STORIES if names_all(_NATURAL_STORIES.values(), sheet.header) else {}
        keys = replace(keys, columns=named if {"text", "word"} <= named.keys() else {})
    if not (roles := given_roles(sheet, keys)):
        more = "`position`, `time` and `frequency` may be added."
        raise no_roles(
            sheet, keys, "nothing says which text a word is in", [("text", "word")], more
        )
    return roles


def _word(
    sheet: Sheet,
    roles: Mapping[str, str],
    others: Mapping[str, str],
    place: tuple[str, int],
    rows: Sequence[Row],
) -> Word:
    """One word from its readers' rows. A column in which they differ is left empty."""
    word = sheet.cell(rows[0], roles["word"])
    for row in (row for row in rows if sheet.cell(row, roles["word"]) != word):
        raise UserError(
            f"{sheet.place(row)}: word {place[1]} of the text {place[0]} is "
            f"{row.cells[roles['word']]!r}, but {word!r} in row {rows[0].line}. Mend one, or check "
            "`text` and `position` in `columns`."
        )
    means = {}
    for column in filter(None, map(roles.get, ("time", "frequency"))):
        known = [value for row in rows if (value := _number(sheet, row, column)) == value]
        means[column] = fmean(known) if known else math.nan
    time, frequency = (means.get(roles.get(role, ""), math.nan) for role in ("time", "frequency"))
    if frequency > _MOST_LOG_FREQUENCY:
        raise UserError(
            f"{sheet.place(rows[0])}: the frequency {frequency:g} looks like a count. Give its "
            "logarithm, or remove `frequency` from `columns` to have it looked up."
        )
    notes = []
    for column in others.values():
        first, *more = dict.fromkeys(row.cells.get(column, "") for row in rows)
        mean = means.get(column, math.nan)
        notes.append(first if not more else f"{mean:.10g}" if mean == mean else "")
    return Word(*place, word, time, frequency, tuple(notes))


def _number(sheet: Sheet, row: Row, column: str) -> float:
    if (cell := row.cells.get(column, "")).lower() in _MISSING:
        return math.nan
    # A comma before exactly three digits may part thousands.
    if re.fullmatch(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d\d?)?", cell) and not re.fullmatch(
        r"[1-9],\d{3}", cell
    ):
        return float(cell.replace(",", "."))
    raise UserError(
        f"{sheet.place(row)}: {column} is {cell[:40]!r}. Write a number with no separator of "
        "thousands, or leave the cell empty."
    )


def _check_order(texts: Texts, sheet: Sheet, has_positions: bool) -> None:
    """A model would read whatever the rows spell, such as one copy of a text for each reader."""
    for text in texts.in_order():
        name, words = texts.words[text[0]].text, [texts.words[at].word for at in text]
        positions = [texts.words[at].position for at in text]
        if has_positions and (gaps := [a + 1 for a, b in pairwise(positions) if b > a + 1]):
            logging.warning(
                f"{sheet.path}: some positions have no row, such as {gaps[0]} in the text {name}. "
                "The model reads the texts without those words. Add them, with an empty time."
            )
            return
        joined = "\n".join(words) + "\n"
        is_repeated = joined in (joined * 2)[1:-1] or len(words) > 2 * (
            1 + sum(a != b for a, b in pairwise(words))
        )
        if (
            not has_positions
            and len(words) > 9
            and (is_repeated or words == sorted(words, key=str.lower))
        ):
            raise UserError(
                f"{sheet.path}: the rows of the text {name} repeat its words, or are sorted by "
                "them. Add `position` to `columns`, with the column that numbers the words."
            )


def _with_frequencies(words: Sequence[Word], language: str, path: Path) -> Iterator[Word]:
    import wordfreq

    try:
        if language not in wordfreq.available_languages():
            known = ", ".join(sorted(wordfreq.available_languages()))
            raise UserError(f"`language`: wordfreq has no {language!r}. Choose from {known}.")
        zipf = {word: wordfreq.zipf_frequency(word, language) for word in {w.word for w in words}}
    except ImportError:
        raise UserError(
            f"`language`: {language} needs `pip install wordfreq[cjk]`. Or give a `frequency`."
        ) from None
    # Half of any running text is words that occur once in 30,000 or more often.
    if sum(zipf[word.word] >= 4.5 for word in words) < len(words) / 4:
        raise UserError(
            f"{path}: few of its words are common ones in the language {language}. Set "
            "`language`, as in `language: de`, or give `columns` a `frequency`."
        )
    return (word._replace(frequency=zipf[word.word]) for word in words)
