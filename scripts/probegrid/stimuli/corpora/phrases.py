"""The stimuli of `kind: phrases`: a sample of chunks, and of spans that are no chunk."""

import random
import re
from collections.abc import Sequence
from dataclasses import replace

from probegrid.errors import UserError
from probegrid.stimuli.corpora.conll2000 import read_chunks
from probegrid.stimuli.corpora.duplicates import drop_repeats
from probegrid.stimuli.corpora.gathering import gather
from probegrid.stimuli.corpora.partition import Size
from probegrid.stimuli.corpora.spelling import unify_spellings
from probegrid.stimuli.records import NO_CHUNK, Corpus, Mark, Sentence
from probegrid.stimuli.sampling import sample
from probegrid.stimuli.source import Source

DEFAULT_SPANS = 3500
CHUNKS_PER_NON_CHUNK = 6
# Few chunks are longer, so a longer span could be told from them by its length alone.
LONGEST_NON_CHUNK = 5

# A sentence's index, and a mark in it.
_Span = tuple[int, Mark]


def build(source: Source, *, size: Size, seed: int, split_by: str | None) -> Corpus:
    """Spans from all the files together. Nothing is trained, so all are in the test split."""
    if split_by:
        raise UserError(f"{source}: a phrases study has no splits. Remove `split_by`.")
    corpus = drop_repeats(unify_spellings(gather(source, read_chunks), source))
    chunks = [(index, mark) for index, s in enumerate(corpus.sentences) for mark in s.marks]
    for index, mark in chunks:
        if mark.label.casefold() == NO_CHUNK:
            raise UserError(
                f"{source}: {corpus.sentences[index].id} has a chunk of type {mark.label}, which "
                "is the label of spans that are no chunk. Tag its words O, or rename the type."
            )

    total = sum(size.values()) if size else DEFAULT_SPANS
    n_other = round(min(total / (CHUNKS_PER_NON_CHUNK + 1), len(chunks) / CHUNKS_PER_NON_CHUNK))
    spans = sample(chunks, [mark.label for _, mark in chunks], total - n_other, seed)
    if len(types := {mark.label for _, mark in spans}) < 2:
        found = f"only {min(types)} chunks" if types else "no chunks"
        raise UserError(
            f"{source}: the sample has {found}, but clustering needs two types. "
            "Add chunks, or raise `size`."
        )
    spans += _non_chunks(corpus.sentences, n_other, random.Random(seed))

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
