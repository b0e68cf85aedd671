"""Labelled sentences without a header, in the formats of SentEval and X-PROBE.

Neither format has quoting: a quotation mark is part of the sentence.
"""

import re
from collections import Counter
from pathlib import Path

from probegrid.errors import UserError
from probegrid.stimuli.labels import read_split
from probegrid.stimuli.records import Corpus, Mark, Sentence
from probegrid.text import clean

# A line's number and its fields.
_Row = tuple[int, list[str]]
_SENTEVAL_ROW = "A SentEval row is tr, va or te, the label and the sentence, separated by tabs."
_SPREADSHEET_QUOTING = re.compile(r'"[^"]*(?:""[^"]*)+"')


def parse_senteval(text: str, path: Path, published: bool) -> Corpus:
    """Rows of split, label and sentence, which is the last field (Conneau et al. 2018).

    A `published` file is spared the checks for slips in editing, which its user cannot mend.
    """
    rows = _rows(text)
    usual = max(3, Counter(len(fields) for _, fields in rows).most_common(1)[0][0])
    sentences = []
    for line, fields in rows:
        # A stray tab would otherwise cut off the start of the sentence.
        if len(fields) < 3 or (len(fields) != usual and not published):
            raise UserError(
                f"{path}, line {line}: found {len(fields)} fields, not {usual}. {_SENTEVAL_ROW}"
            )
        if not fields[0]:
            raise UserError(f"{path}, line {line}: the split is empty. Write tr, va or te.")
        split = read_split(fields[0], f"{path}, line {line}")
        sentences.append(_sentence(path, line, split, fields[-1], fields[1]))
    if not published:
        _check_editing(path, rows, sentences)
        _check_sentence_is_last(path, rows)
    return Corpus(tuple(sentences))


def parse_xprobe(text: str, path: Path, published: bool) -> Corpus:
    """Rows of sentence and label (Ravishankar, Øvrelid and Velldal 2019)."""
    rows = _rows(text)
    sentences = []
    for line, fields in rows:
        if len(fields) != 2:
            raise UserError(
                f"{path}, line {line}: found {len(fields)} fields, not 2. Without a header, a row "
                "is the sentence and its label, separated by a tab."
            )
        sentences.append(_sentence(path, line, "", fields[0], fields[1]))
    if not published:
        _check_editing(path, rows, sentences)
        _check_no_header(path, rows[0][0], sentences)
        if all(sentence.text.lower() in ("tr", "va", "te") for sentence in sentences):
            raise UserError(f"{path}, line {rows[0][0]}: found 2 fields, not 3. {_SENTEVAL_ROW}")
    return Corpus(tuple(sentences))


def _rows(text: str) -> list[_Row]:
    return [
        (number, [clean(field) for field in line.rstrip().split("\t")])
        for number, line in enumerate(text.split("\n"), 1)
        if line.strip()
    ]


def _sentence(path: Path, line: int, split: str, text: str, label: str) -> Sentence:
    if not text or not label:
        part = "label" if text else "sentence"
        raise UserError(f"{path}, line {line}: the {part} is empty. Fill it in, or remove the row.")
    return Sentence(f"{path.name}:{line}", split, text, (Mark(0, len(text), label),))


def _check_editing(path: Path, rows: list[_Row], sentences: list[Sentence]) -> None:
    fix = "Add a header row that names the columns `sentence` and `label`."
    for (line, _), sentence in zip(rows, sentences, strict=True):
        label = sentence.marks[0].label
        if _SPREADSHEET_QUOTING.fullmatch(sentence.text) or ('"' in label and len(label) > 1):
            raise UserError(
                f"{path}, line {line}: this row is quoted as by a spreadsheet, but without a "
                f"header quotation marks are plain text. {fix}"
            )
    if len({s.marks[0].label for s in sentences}) > 2 * len({s.text for s in sentences}):
        raise UserError(
            f"{path}, line {rows[0][0]}: there are more labels than sentences, so "
            f"{sentences[0].text!r} seems to be no sentence. {fix}"
        )


def _check_sentence_is_last(path: Path, rows: list[_Row]) -> None:
    """A column of notes after the sentences would be read in their place."""
    wordy = [(line, field) for line, fields in rows for field in fields[2:-1] if " " in field]
    if 2 * len(wordy) >= len(rows):
        line, field = wordy[0]
        raise UserError(
            f"{path}, line {line}: {field[:40]!r} looks like the sentence, but is not the last "
            "field. Delete the other fields, or add a header row that names the columns `split`, "
            "`label` and `sentence`."
        )


def _check_no_header(path: Path, line: int, sentences: list[Sentence]) -> None:
    first, *rest = sentences
    label = first.marks[0].label
    if len(first.text.split()) <= 2 and all(s.marks[0].label != label for s in rest):
        raise UserError(
            f"{path}, line {line}: {first.text!r} and {label!r} look like a header. "
            "Name the columns `sentence` and `label`."
        )
