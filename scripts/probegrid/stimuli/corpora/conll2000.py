"""Chunked text in the format of CoNLL-2000 (Tjong Kim Sang and Buchholz 2000)."""

import re
import unicodedata
from itertools import accumulate
from pathlib import Path

from probegrid.errors import UserError
from probegrid.stimuli.corpora.penn import unescape
from probegrid.stimuli.records import Corpus, Mark, Sentence
from probegrid.stimuli.spreadsheets.delimited import check_unquoted
from probegrid.text import read_text

_TAG = re.compile(r"O|[BI]-\w[\w-]*")


def read_chunks(path: Path) -> Corpus:
    """The sentences, with their words joined by spaces and a mark on every chunk."""
    sentences = []
    rows: list[list[str]] = []
    lines = unicodedata.normalize("NFC", read_text(path)).split("\n")
    for number, line in enumerate([*lines, ""], 1):
        fields = line.split()
        if not fields:
            if rows:
                sentences.append(_sentence(f"{path.name}:{number - len(rows)}", rows))
            rows = []
        elif len(fields) == 3 and _TAG.fullmatch(fields[2]):
            check_unquoted(fields[0], path, number)
            rows.append(fields)
        elif rows or not _is_comment(fields):
            cause = (
                f"{fields[2]!r} is no chunk tag"
                if len(fields) == 3
                else f"found {len(fields)} fields, not 3"
            )
            raise UserError(
                f"{path}, line {number}: {cause}. A CoNLL-2000 row is a word, its part of speech "
                "and O, B-TYPE or I-TYPE, as in `cats NNS B-NP`."
            )
    if not sentences:
        raise UserError(f"{path} holds no sentences. Give a CoNLL-2000 file, one word a line.")
    return Corpus(tuple(sentences))


def _is_comment(fields: list[str]) -> bool:
    # The treebank writes the pound sign as the word # with the tag #.
    return fields[0].startswith("#") and fields[:2] != ["#", "#"]


def _sentence(name: str, rows: list[list[str]]) -> Sentence:
    words = unescape(row[0] for row in rows)
    starts = accumulate((len(word) + 1 for word in words[:-1]), initial=0)
    marks: list[Mark] = []
    open_type = ""
    for word, start, (_, _, tag) in zip(words, starts, rows, strict=True):
        chunk_type, end = tag[2:], start + len(word)
        # As in the task's own scorer, an I- tag with nothing to continue begins a chunk.
        if tag[0] == "I" and chunk_type.casefold() == open_type.casefold():
            start = marks.pop().start
        if chunk_type:
            marks.append(Mark(start, end, chunk_type))
        open_type = chunk_type
    return Sentence(name, "", " ".join(words), tuple(marks))
