"""The stimuli of `kind: phrases`: a sample of chunks, and of spans that are no chunk."""

import random
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, dropwhile
from pathlib import Path

from probegrid.errors import UserError
from probegrid.stimuli.corpus import (
    drop_repeats,
    gather,
    unescape,
    unify_spellings,
)
from probegrid.stimuli.records import NO_CHUNK, Corpus, Mark, Recipe, Sentence, Source
from probegrid.stimuli.splits import sample
from probegrid.stimuli.trees import check_unquoted, word_blocks
from probegrid.text import read_text

DEFAULT_SPANS = 3500
CHUNKS_PER_NON_CHUNK = 6
# Few chunks are longer, so a longer span could be told from them by its length alone.
LONGEST_NON_CHUNK = 5

# A sentence's index, and a mark in it.
_Span = tuple[int, Mark]
_TAG = re.compile(r"O|[BI]-\w[\w-]*")


def build(source: Source, recipe: Recipe) -> Corpus:
    """Spans from all the files together. Nothing is trained, so all are in the test split."""
    if recipe.split_by:
        raise UserError(f"{source}: a phrases study has no splits. Remove `split_by`.")
    corpus = drop_repeats(unify_spellings(gather(source, read_chunks), source))
    chunks = [(index, mark) for index, s in enumerate(corpus.sentences) for mark in s.marks]
    for index, mark in chunks:
        if mark.label.casefold() == NO_CHUNK:
            raise UserError(
                f"{source}: {corpus.sentences[index].id} has a chunk of type {mark.label}, which "
                "is the label of spans that are no chunk. Tag its words O, or rename the type."
            )

    total = sum(recipe.size.values()) if recipe.size else DEFAULT_SPANS
    n_other = round(min(total / (CHUNKS_PER_NON_CHUNK + 1), len(chunks) / CHUNKS_PER_NON_CHUNK))
    spans = sample(chunks, [mark.label for _, mark in chunks], total - n_other, recipe.seed)
    if len(types := {mark.label for _, mark in spans}) < 2:
        found = f"only {min(types)} chunks" if types else "no chunks"
        raise UserError(
            f"{source}: the sample has {found}, but clustering needs two types. "
            "Add chunks, or raise `size`."
        )
    spans += _non_chunks(corpus.sentences, n_other, random.Random(recipe.seed))

    marks: dict[int, list[Mark]] = {}
    for index, mark in sorted(spans, key=lambda span: (span[0], span[1].start, span[1].end)):
        marks.setdefault(index, []).append(mark)
    sentences = (replace(corpus.sentences[i], split="test", marks=tuple(marks[i])) for i in marks)
    return Corpus(tuple(sentences), corpus.dropped)


def _non_chunks(sentences: Sequence[Sentence], count: int, rng: random.Random) -> list[_Span]:
    """Runs of whole words that are not exactly a chunk, from about `count` random sentences."""
    candidates: list[_Span] = []
    for visited, index in enumerate(rng.sample(range(len(sentences)), len(sentences))):
        if min(visited, len(candidates)) >= count:
            break
        chunks = {(mark.start, mark.end) for mark in sentences[index].marks}
        words = list(re.finditer(r"\S+", sentences[index].text))
        candidates += [
            (index, Mark(first.start(), last.end(), NO_CHUNK))
            for position, first in enumerate(words)
            for last in words[position : position + LONGEST_NON_CHUNK]
            if (first.start(), last.end()) not in chunks
        ]
    return rng.sample(candidates, min(count, len(candidates)))


def read_chunks(path: Path, encoding: str | None = None) -> Corpus:
    """A CoNLL-2000 file (Tjong Kim Sang and Buchholz 2000), with a mark on every chunk."""
    sentences = []
    for block in word_blocks(read_text(path, encoding)):
        rows = dict(dropwhile(_is_comment, ((n, line.split()) for n, line in block.items())))
        for line, fields in rows.items():
            if len(fields) != 3 or not _TAG.fullmatch(fields[2]):
                raise UserError(
                    f"{path}, line {line}: {block[line][:60]!r} is no CoNLL-2000 row. That is a "
                    "word, its part of speech and O, B-TYPE or I-TYPE, as in `cats NNS B-NP`."
                )
            check_unquoted(fields[0], f"{path}, line {line}")
        if rows:
            sentences.append(_sentence(f"{path.name}:{min(rows)}", list(rows.values())))
    if not sentences:
        raise UserError(f"{path} holds no sentences. Give a CoNLL-2000 file, one word a line.")
    return Corpus(tuple(sentences))


def _is_comment(row: tuple[int, list[str]]) -> bool:
    # The treebank writes the pound sign as the word # with the tag #, and tweets have hashtags.
    _, fields = row
    is_word = fields[:2] == ["#", "#"] or (len(fields) == 3 and _TAG.fullmatch(fields[2]))
    return fields[0].startswith("#") and not is_word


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
