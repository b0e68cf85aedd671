"""The user's labelled sentences in a sheet with a header."""

from pathlib import Path

from probegrid.errors import UserError
from probegrid.stimuli.labels import read_split
from probegrid.stimuli.records import Corpus, Mark, Sentence
from probegrid.stimuli.spreadsheets.columns import read_annotations
from probegrid.stimuli.spreadsheets.reading import read_sheet

REQUIRED = ("sentence", "label")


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
