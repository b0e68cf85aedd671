"""`stimuli.tsv`. For pairs it is a pairs table; for a corpus it has a row for each mark."""

import csv
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from probegrid.stimuli.records import Corpus, Mark, Pair, PairTable, Sentence, Twin
from probegrid.stimuli.suites.storage import Suites
from probegrid.stimuli.texts import Texts

_PAIR = ("pair", "label", "split")
_SENTENCE = ("sentence", "split", "text", "start", "end", "label")


def write_stimuli(stimuli: PairTable | Corpus | Suites | Texts, path: Path) -> None:
    """Write stimuli as a TSV file, without the dropped items."""
    if isinstance(stimuli, Suites | Texts):
        stimuli.write(path)
        return
    rows = _pair_rows(stimuli) if isinstance(stimuli, PairTable) else _corpus_rows(stimuli)
    with path.open("w", encoding="utf-8", newline="") as file:
        plain = csv.writer(file, delimiter="\t", lineterminator="\n")
        quoted = csv.writer(file, plain.dialect, quoting=csv.QUOTE_ALL)
        for row in rows:
            # Before Python 3.13, csv leaves a carriage return bare and then reads it as a line end.
            (quoted if "\r" in "".join(map(str, row)) else plain).writerow(row)


def read_stimuli(path: Path) -> PairTable | Corpus:
    """The stimuli that `write_stimuli` wrote."""
    csv.field_size_limit(2**30)
    with path.open(encoding="utf-8", newline="") as file:
        rows = csv.reader(file, delimiter="\t")
        header = next(rows)
        notes = [name[1:] for name in header if name.startswith("#")]
        width = len(header) - len(notes)

        def annotations(row: list[str]) -> dict[str, str]:
            return dict(zip(notes, row[width:], strict=True))

        if header[0] == _PAIR[0]:
            pairs = []
            for both in zip(rows, rows, strict=True):
                twins = (Twin(row[1], tuple(row[3:width]), annotations(row)) for row in both)
                pairs.append(Pair(both[0][0], both[0][2], *twins))
            return PairTable(tuple(header[3:width]), tuple(pairs))
        sentences = []
        for (name, split, text), group in groupby(rows, key=lambda row: row[:3]):
            marked = list(group)
            marks = tuple(Mark(int(row[3]), int(row[4]), row[5]) for row in marked)
            sentences.append(Sentence(name, split, text, marks, annotations(marked[0])))
        return Corpus(tuple(sentences))


def annotation_names(stimuli: PairTable | Corpus) -> list[str]:
    """The names of the annotations, without their `#`."""
    if isinstance(stimuli, PairTable):
        return list(stimuli.pairs[0].first.annotations)
    return list(dict.fromkeys(name for s in stimuli.sentences for name in s.annotations))


def _pair_rows(table: PairTable) -> Iterator[list[object]]:
    notes = annotation_names(table)
    yield [*_PAIR, *table.columns, *(f"#{name}" for name in notes)]
    for pair in table.pairs:
        for twin in pair.twins:
            yield [pair.id, twin.label, pair.split, *twin.cells, *map(twin.annotations.get, notes)]


def _corpus_rows(corpus: Corpus) -> Iterator[list[object]]:
    notes = annotation_names(corpus)
    yield [*_SENTENCE, *(f"#{name}" for name in notes)]
    for s in corpus.sentences:
        for mark in s.marks:
            annotated = map(s.annotations.get, notes)
            yield [s.id, s.split, s.text, mark.start, mark.end, mark.label, *annotated]
