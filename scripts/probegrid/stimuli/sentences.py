"""The stimuli of `kind: sentences`: one label for each whole sentence."""

import re
from collections import Counter
from pathlib import Path
from zipfile import is_zipfile

from probegrid.errors import UserError
from probegrid.stimuli.corpus import gather, split_and_sample, unify_spellings
from probegrid.stimuli.labels import read_split
from probegrid.stimuli.records import Corpus, Mark, Recipe, Sentence, Source
from probegrid.stimuli.sheets import read_sheet
from probegrid.stimuli.table import read_annotations
from probegrid.text import clean, read_text

_LINES_TO_TELL_FORMAT = 30
_SENTEVAL_START = re.compile(r"\s*(?:tr|va|te|train|dev|test)\s*\t.*\t\s*\S", re.IGNORECASE)
REQUIRED = ("sentence", "label")
# A line's number and its fields.
_Row = tuple[int, list[str]]
_SENTEVAL_ROW = "A SentEval row is tr, va or te, the label and the sentence, separated by tabs."
_SPREADSHEET_QUOTING = re.compile(r'"[^"]*(?:""[^"]*)+"')


def build(source: Source, recipe: Recipe) -> Corpus:
    published = bool(source.corpus)
    corpus = gather(source, lambda path: _read(path, published))
    if not published:
        corpus = unify_spellings(corpus, source)
    return split_and_sample(corpus, source, recipe.size, recipe.seed, recipe.split_by)


def _read(path: Path, published: bool) -> Corpus:
    """What is neither SentEval nor X-PROBE goes to the sheet reader, which names what it lacks."""
    if is_zipfile(path):
        return read_sentence_sheet(path)
    text = read_text(path)
    lines = [line for line in text.split("\n") if line.strip()][:_LINES_TO_TELL_FORMAT]
    if not any(map(_is_header, lines)):
        if any(map(_SENTEVAL_START.match, lines)):
            return parse_senteval(text, path, published)
        if lines and 2 * sum(line.rstrip().count("\t") == 1 for line in lines) >= len(lines):
            return parse_xprobe(text, path, published)
    return read_sentence_sheet(path)


def _is_header(line: str) -> bool:
    cells = line.split("\t") if "\t" in line else re.split("[,;|]", line)
    return set(REQUIRED) <= {cell.strip().strip('"').strip().casefold() for cell in cells}


def read_sentence_sheet(path: Path) -> Corpus:
    """The columns `sentence`, `label`, `split` if there is one, and those that start with `#`."""
    sheet = read_sheet(path, REQUIRED)
    has_splits = any(row.cells.get("split") for row in sheet.rows)
    sentences = []
    for row, notes in zip(sheet.rows, read_annotations(sheet), strict=True):
        where, cells = f"{path}, line {row.line}", row.cells
        for column in (*REQUIRED, "split") if has_splits else REQUIRED:
            if not cells[column]:
                raise UserError(f"{where}: the {column} is empty. Fill it in, or remove the row.")
        split = read_split(cells["split"], where) if has_splits else ""
        text = cells["sentence"]
        mark = Mark(0, len(text), cells["label"])
        sentences.append(Sentence(f"{path.name}:{row.line}", split, text, (mark,), notes))
    return Corpus(tuple(sentences))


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
