"""A text's words in one model's tokens, and what each word scores."""

from bisect import bisect_right
from collections.abc import Hashable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import regex

from probegrid.stimuli.joining import Span
from probegrid.tokens.boundaries import Boundaries, ends_unspaced
from probegrid.tokens.tokenizer import Boundary, Encoded, Tokenizer

# Of a token that is in no word, such as the start token.
NO_WORD = -1
# The columns of a token's scores. The logit lens's surprisals follow, one for each layer.
SURPRISAL, ENTROPY = 0, 1
# So much of the text before a place tells its script.
_LOOK_BACK = 40


class WordScores(NamedTuple):
    """`scores` [word, column] is NaN where a word has no token, or one that nothing predicts."""

    scores: np.ndarray
    tokens: np.ndarray  # [word]


def split_words(text: str, cells: Sequence[Span]) -> list[Span]:
    """Returns the cells' words: between white space or, in a script with none, each cell's text.

    >>> split_words("Go, 他有", [(0, 2), (2, 3), (4, 5), (5, 6)])
    [(0, 3), (4, 5), (5, 6)]
    """
    words: list[Span] = []
    for start, end in cells:
        for word in regex.compile(r"\S+").finditer(text, start, end):
            first, stop = word.span()
            touches = words and words[-1][1] == first
            if touches and not (_unspaced_at(text, first) or _unspaced_at(text, first + 1)):
                first = words.pop()[0]
            words.append((first, stop))
    return words


def words_of_tokens(encoded: Encoded, words: Sequence[Span]) -> list[int]:
    """Returns the word in which each token starts. A line break goes with the word after it."""
    ends = [end for _, end in words]
    found = (bisect_right(ends, start) if stop else len(ends) for start, stop in encoded.spans)
    return [word if word < len(ends) else NO_WORD for word in found]


def boundaries_of(
    text: str, encoded: Encoded, parts: Sequence[Hashable], boundaries: Boundaries
) -> dict[int, Boundary]:
    """Returns by position the boundary after each part's last token, and that before the first.

    `parts` has each token's word or region, or None for a token in neither.
    """
    found: dict[int, Boundary] = {}
    following = [*encoded.ids[1:], None]
    for at, (part, after) in enumerate(pairwise([*parts, None])):
        if part == after:
            continue
        if part is not None:
            end = encoded.spans[at][1]
            boundary = boundaries.between(text[max(0, end - _LOOK_BACK) : end], following[at])
        elif _unspaced_at(text, encoded.spans[at + 1][1]):
            continue
        else:
            boundary = boundaries.opening(encoded.ids[at + 1])
        if boundary is not None:
            found[at] = boundary
    return found


def masked_together(text: str, encoded: Encoded, tokenizer: Tokenizer) -> list[int | None]:
    """Numbers each token's word for a masked model: the tokenizer's, which ends at any space too.

    In a script without spaces nothing marks a word, so each token is one. The tokens of one
    character's bytes stay together.
    """
    words: list[int | None] = []
    for at, (word, (start, end)) in enumerate(zip(encoded.words, encoded.spans, strict=True)):
        goes_on = at > 0 and word == encoded.words[at - 1]
        before = encoded.spans[at - 1][1]
        if goes_on and (_unspaced_at(text, before) or ends_unspaced(text[start:end])):
            goes_on = start < before and bool(tokenizer.decode([encoded.ids[at - 1]]).strip())
        goes_on = goes_on and not any(map(str.isspace, text[before:start]))
        words.append(None if word is None else words[-1] if goes_on else at)
    return words


def word_scores(tokens: np.ndarray, word_of: Sequence[int], count: int, causal: bool) -> WordScores:
    """Sums the scores [token, column] of each word's tokens. Its entropy is its first token's."""
    word, sums = np.array(word_of), np.zeros((count + 1, tokens.shape[1]))
    np.add.at(sums, word, tokens)
    sums[word[::-1], ENTROPY] = tokens[::-1, ENTROPY]
    sizes = np.bincount(word[word != NO_WORD], minlength=count)
    if causal:
        sums[word[0]] = np.nan
    return WordScores(np.where(sizes[:, None] > 0, sums[:-1], np.nan), sizes)


def as_cells(values: Sequence[float]) -> Iterator[str]:
    """Yields bits as a table has them: an empty cell, and never 0, where there is no value."""
    return ("" if value != value else f"{value:z.6f}" for value in values)


def user_columns(names: Sequence[str], ours: Sequence[str]) -> list[str]:
    """Returns the user's columns for a header. One that has a name of ours ends in `_given`."""
    return [name + "_given" * (name in ours) for name in names]


def _unspaced_at(text: str, end: int) -> bool:
    return ends_unspaced(text[max(0, end - _LOOK_BACK) : end])
