"""The stimuli of `kind: sentences`: one label for each whole sentence."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import mode
from zipfile import is_zipfile

from probegrid.errors import UserError
from probegrid.stimuli.corpus import (
    check_learnable,
    first_label,
    gather,
    limit,
    partition,
    unify_spellings,
)
from probegrid.stimuli.labels import read_split, unify_labels
from probegrid.stimuli.records import Corpus, Mark, Recipe, Sentence, Source, TableKeys
from probegrid.stimuli.roles import given_roles, no_roles, read_table
from probegrid.stimuli.workbooks import Grid
from probegrid.text import clean, read_text

_REQUIRED = ("sentence", "label")
_LINES_TO_TELL_FORMAT = 30
_SENTEVAL_ROW = re.compile(r"\s*(?:tr|va|te|train|dev|test)\s*\t.*\t\s*\S", re.IGNORECASE)
_SPREADSHEET_QUOTING = re.compile(r'"[^"]*(?:""[^"]*)+"')
_FORMATS = (
    "Without a header, a row is tr, va or te, the label and the sentence (SentEval), or the "
    "sentence and its label (X-PROBE), with tabs between and no quoting. For any other layout, "
    "add a header row that names the columns `sentence` and `label`, or give the study "
    "`columns: {sentence: COLUMN, label: COLUMN}`."
)


def build(source: Source, recipe: Recipe) -> Corpus:
    """A mark on each whole sentence of a sheet, or of a file in SentEval's or X-PROBE's format."""
    published = bool(source.corpus)
    corpus = gather(source, lambda path, encoding: _read(path, recipe.keys, published))
    if not published:
        corpus = unify_spellings(corpus, source)
    return check_learnable(limit(partition(corpus, source, recipe), recipe), source)


def _read(path: Path, keys: TableKeys, published: bool) -> Corpus:
    """What is neither SentEval nor X-PROBE goes to the sheet reader, which names what it lacks."""
    is_sheet = keys.columns or keys.where or is_zipfile(path)
    lines = [] if is_sheet else read_text(path, keys.encoding).split("\n")
    filled = {number: line.rstrip() for number, line in enumerate(lines, 1) if line.strip()}
    start = list(filled.values())[:_LINES_TO_TELL_FORMAT]
    is_senteval = any(map(_SENTEVAL_ROW.match, start))
    is_xprobe = 2 * sum(line.count("\t") == 1 for line in start) >= max(1, len(start))
    if any(map(_is_header, start)) or not (is_senteval or is_xprobe):
        return read_sentence_sheet(path, keys)
    rows = {number: list(map(clean, line.split("\t"))) for number, line in filled.items()}
    return _without_header(rows, path, is_senteval, published)


def _is_header(line: str) -> bool:
    cells = line.split("\t") if "\t" in line else re.split("[,;|]", line)
    return set(_REQUIRED) <= {cell.strip().strip('"').strip().casefold() for cell in cells}


def read_sentence_sheet(path: Path, keys: TableKeys) -> Corpus:
    """The columns `sentence`, `label` and perhaps `split`. All others are annotations."""
    numbered = any(isinstance(column, int) for column in keys.columns.values())
    keys = replace(keys, columns={**{r: r for r in _REQUIRED if not numbered}, **keys.columns})
    sheet = read_table(path, keys)
    if not sheet.rows:
        raise UserError(f"{path}: the table has no rows. Add one row a sentence.")
    if not (roles := given_roles(sheet, keys)).keys() >= {*_REQUIRED}:
        cause = "no columns are named 'sentence' and 'label'"
        raise no_roles(sheet, replace(keys, columns={}), cause, [_REQUIRED])
    sheet = sheet.where(keys.where)
    split = roles.pop("split", None) or sheet.column("split")
    others = sheet.others([*roles.values(), split])
    roles |= {"split": split} if split and any(r.cells.get(split) for r in sheet.rows) else {}
    spellings = {c: unify_labels(r.cells.get(c, "") for r in sheet.rows) for c in others.values()}
    sentences = []
    for row in sheet.rows:
        cells = {role: sheet.cell(row, column) for role, column in roles.items()}
        text = sheet.text(row, roles["sentence"], keys.exact)
        cells["sentence"] = text if keys.exact and text.strip() else text.strip()
        notes = {name: spellings[c][row.cells.get(c, "")] for name, c in others.items()}
        sentences.append(_sentence(path, row.line, cells, notes))
    return Corpus(tuple(sentences))


def _sentence(path: Path, line: int, cells: dict[str, str], notes: dict[str, str]) -> Sentence:
    where, text = f"{path}, line {line}", cells["sentence"]
    for column, cell in cells.items():
        if not cell:
            raise UserError(f"{where}: the {column} is empty. Fill it in, or remove the row.")
    split = read_split(cells["split"], where) if "split" in cells else ""
    return Sentence(
        f"{path.name}:{line}", split, text, (Mark(0, len(text), cells["label"]),), notes
    )


def _without_header(rows: Grid, path: Path, is_senteval: bool, published: bool) -> Corpus:
    """SentEval (Conneau et al. 2018) or X-PROBE (Ravishankar, Øvrelid and Velldal 2019).

    A `published` file is spared the checks for slips in editing, which its user cannot mend.
    """
    places = (
        {"split": 0, "label": 1, "sentence": -1} if is_senteval else {"sentence": 0, "label": 1}
    )
    width = max(3, mode(map(len, rows.values()))) if is_senteval else 2
    sentences = {}
    for line, fields in rows.items():
        # A stray tab would otherwise cut off the start of the sentence.
        if len(fields) != width and not (published and is_senteval and len(fields) >= 3):
            cause = f"found {len(fields)} fields, not {width}"
            raise UserError(f"{path}, line {line}: {cause}. {_FORMATS}")
        sentences[line] = _sentence(path, line, {k: fields[i] for k, i in places.items()}, {})
    if not published and (slip := next(_slips(rows, sentences), None)):
        raise UserError(f"{path}, line {slip[0]}: {slip[1]}. {_FORMATS}")
    return Corpus(tuple(sentences.values()))


def _slips(rows: Grid, sentences: dict[int, Sentence]) -> Iterator[tuple[int, str]]:
    """The line and the cause of each sign that a file without a header would be misread."""
    top = min(rows)
    first = sentences[top]
    labels = Counter(map(first_label, sentences.values()))
    for line, s in sentences.items():
        label = first_label(s)
        if _SPREADSHEET_QUOTING.fullmatch(s.text) or ('"' in label and len(label) > 1):
            yield line, "this row is quoted as by a spreadsheet"
    if len(labels) > 2 * len({s.text for s in sentences.values()}):
        yield top, f"there are more labels than sentences, so {first.text!r} seems to be none"
    wordy = [(line, field) for line in rows for field in rows[line][2:-1] if " " in field]
    if 2 * len(wordy) >= len(rows):
        line, field = wordy[0]
        yield line, f"{field[:40]!r} looks like the sentence, but is not the last field"
    if not first.split and len(first.text.split()) <= 2 and labels[first_label(first)] == 1:
        yield top, f"{first.text!r} and {first_label(first)!r} look like a header"
    if all(s.text.lower() in ("tr", "va", "te") for s in sentences.values()):
        yield top, "found 2 fields, not 3"
