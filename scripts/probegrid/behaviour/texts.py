"""A reading study's `words.tsv.gz`: each word of each text, scored in its whole context."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np

from probegrid.behaviour.scorer import Scorer
from probegrid.behaviour.words import (
    ENTROPY,
    NO_WORD,
    as_cells,
    boundaries_of,
    masked_together,
    user_columns,
    word_scores,
    words_of_tokens,
)
from probegrid.scores.tidy import gzipped_table
from probegrid.stimuli.joining import join_cells
from probegrid.stimuli.texts import Texts
from probegrid.tokens.boundaries import Boundaries, ends_unspaced
from probegrid.tokens.tokenizer import Encoded, Tokenizer
from probegrid.usage import Progress

COLUMNS = ("text", "position", "word", "surprisal", "entropy", "tokens")
_SHARED = "share a token with the word before them, so neither has a surprisal"
_UNKNOWN = "hold a character that the tokenizer lacks, and so have no surprisal"


def layer_column(layer: int) -> str:
    """Returns the name of the column with a layer's surprisal."""
    return f"surprisal_layer{layer}"


def encode_text(
    words: Sequence[str], tokenizer: Tokenizer, boundaries: Boundaries | None, spacing: str
) -> tuple[Encoded, list[int], dict[int, str]]:
    """Returns a text's tokens, each one's word, and why some words can have no value."""
    gaps = ["", *(_gap(before, word, spacing) for before, word in pairwise(words))]
    text = "".join(gap + word for gap, word in zip(gaps, words, strict=True))
    ends = list(accumulate(len(gap + word) for gap, word in zip(gaps, words, strict=True)))
    encoded = tokenizer.encode(text)
    word_of = words_of_tokens(encoded, [(0, end) for end in ends])
    faults = {word_of[at]: _UNKNOWN for at in tokenizer.unknowns(encoded)}
    for word, (_, stop) in zip(word_of, encoded.spans, strict=True):
        while word != NO_WORD and word + 1 < len(ends) and stop > ends[word] + len(gaps[word + 1]):
            faults |= {word: faults.get(word, ""), (word := word + 1): _SHARED}
    if boundaries:
        parts = [None if word == NO_WORD else word for word in word_of]
        encoded = replace(encoded, boundaries=boundaries_of(text, encoded, parts, boundaries))
    if tokenizer.mask is not None:
        encoded = replace(encoded, words=masked_together(text, encoded, tokenizer))
    return replace(encoded, spans=[]), word_of, faults


def score_texts(
    texts: Texts, tokenizer: Tokenizer, boundaries: Boundaries | None, spacing: str, scorer: Scorer
) -> tuple[np.ndarray, np.ndarray]:
    """Returns each word's scores [word, column], NaN where it has none, and its tokens [word]."""

    def groups() -> Iterator[tuple[tuple[list[int], list[int], dict[int, str]], list[Encoded]]]:
        for text in texts.in_order():
            words = [texts.words[at].word for at in text]
            encoded, word_of, faults = encode_text(words, tokenizer, boundaries, spacing)
            yield (text, word_of, faults), [encoded]

    scores, sizes = np.empty(0), np.zeros(len(texts.words), dtype=int)
    progress, done, causes = Progress(len(sizes), "words"), 0, Counter[str]()
    for (text, word_of, faults), (tokens,) in scorer.scores(groups()):
        scores = scores if done else np.empty((len(sizes), tokens.shape[1]))
        scores[text], sizes[text] = word_scores(tokens, word_of, len(text), tokenizer.mask is None)
        scores[[text[word] for word in faults]] = np.nan
        causes.update(filter(None, faults.values()))
        progress.update(done := done + len(text))
    for cause, count in causes.items():
        logging.warning("%s", f"{count:,} of {len(sizes):,} words {cause}.")
    return scores, sizes


def write_words(
    path: Path, texts: Texts, scores: np.ndarray, sizes: np.ndarray, layers: Sequence[int]
) -> None:
    """Writes a row for each word, in the order of the user's."""
    by_layer, cut = [*map(layer_column, layers)], ENTROPY + 1
    header = [*COLUMNS, *user_columns(texts.columns, [*COLUMNS, *by_layer]), *by_layer]
    with gzipped_table(path, header) as write:
        write(
            (*word[:3], *as_cells(bits[:cut]), size, *word.notes, *as_cells(bits[cut:]))
            for word, bits, size in zip(texts.words, scores, sizes.tolist(), strict=True)
        )


def _gap(before: str, word: str, spacing: str) -> str:
    """A word has its own punctuation, so only a bare mark or a script without spaces has none."""
    if spacing != "natural":
        return " " * (spacing == "spaces")
    is_bare = not (any(map(str.isalnum, before)) and any(map(str.isalnum, word)))
    is_unspaced = ends_unspaced(before) or ends_unspaced(word[:1])
    # One quotation mark alone does not show whether it opens or closes.
    if (is_bare or is_unspaced) and not {before, word} & {'"', "'"}:
        return join_cells([before, word])[0][len(before) : -len(word)]
    return " "
