"""The stimuli of `kind: sentences`: one label for each whole sentence."""

import re
from pathlib import Path
from zipfile import is_zipfile

from probegrid.stimuli.corpora.gathering import gather
from probegrid.stimuli.corpora.partition import Size, split_and_sample
from probegrid.stimuli.corpora.sentence_sheet import REQUIRED, read_sentence_sheet
from probegrid.stimuli.corpora.senteval import parse_senteval, parse_xprobe
from probegrid.stimuli.corpora.spelling import unify_spellings
from probegrid.stimuli.records import Corpus
from probegrid.stimuli.source import Source
from probegrid.text import read_text

_LINES_TO_TELL_FORMAT = 30
_SENTEVAL_ROW = re.compile(r"\s*(?:tr|va|te|train|dev|test)\s*\t.*\t\s*\S", re.IGNORECASE)


def build(source: Source, *, size: Size, seed: int, split_by: str | None) -> Corpus:
    published = bool(source.corpus)
    corpus = gather(source, lambda path: _read(path, published))
    if not published:
        corpus = unify_spellings(corpus, source)
    return split_and_sample(corpus, source, size, seed, split_by)


def _read(path: Path, published: bool) -> Corpus:
    """What is neither SentEval nor X-PROBE goes to the sheet reader, which names what it lacks."""
    if is_zipfile(path):
        return read_sentence_sheet(path)
    text = read_text(path)
    lines = [line for line in text.split("\n") if line.strip()][:_LINES_TO_TELL_FORMAT]
    if not any(map(_is_header, lines)):
        if any(map(_SENTEVAL_ROW.match, lines)):
            return parse_senteval(text, path, published)
        if lines and 2 * sum(line.rstrip().count("\t") == 1 for line in lines) >= len(lines):
            return parse_xprobe(text, path, published)
    return read_sentence_sheet(path)


def _is_header(line: str) -> bool:
    cells = line.split("\t") if "\t" in line else re.split("[,;|]", line)
    return set(REQUIRED) <= {cell.strip().strip('"').strip().casefold() for cell in cells}
