"""Pairs whose twins are so alike before the target that some model may not tell them apart."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import regex

from probegrid.stimuli.joining import exact_sentence, join_cells
from probegrid.stimuli.records import PairTable, Twin

# What some tokenizer discards or lacks: accents, spaces, unseen characters and pictures.
_DISCARDED = regex.compile(r"[\p{M}\p{Z}\p{C}\p{So}]")
_MOST_OF_A_KIND = 500


class Lookalike(NamedTuple):
    """A pair's row, and the two twins' texts before the target, in it and after it."""

    place: str
    before: Sequence[str]
    target: Sequence[str]
    after: Sequence[str]


def lookalikes(table: PairTable, target: str) -> list[Lookalike]:
    """Up to a few hundred such pairs of each kind. Most studies have none."""
    column = table.columns.index(target)

    def parts(twin: Twin) -> tuple[str, str, str]:
        text, spans = join_cells(twin.cells, sentence=exact_sentence(twin.annotations))
        start, end = spans[column]
        return text[:start].strip(), text[start:end], text[end:].strip()

    found, kinds = [], Counter[tuple[bool, ...]]()
    for pair in table.pairs:
        if are_alike(["".join(twin.cells[:column]) for twin in pair.twins]):
            before, word, after = zip(*map(parts, pair.twins), strict=True)
            kind = before[0] == before[1], after[0] == after[1], are_alike(after), bool(before[0])
            kinds[kind] += 1
            if kinds[kind] <= _MOST_OF_A_KIND:
                place = f"row {pair.first.line}" if pair.first.line else f"pair {pair.id}"
                found.append(Lookalike(place, before, word, after))
    return found


def are_alike(texts: Sequence[str]) -> bool:
    """Whether the texts are the same apart from case and what else a tokenizer may discard."""
    bare = (_DISCARDED.sub("", unicodedata.normalize("NFKD", text).casefold()) for text in texts)
    return len(set(bare)) == 1
