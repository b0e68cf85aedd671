"""A corpus in one model's tokens: which tokens stand for a marked word, span or sentence."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from probegrid.stimuli.records import Corpus, Dropped, Mark
from probegrid.tokens.alignment import UnalignedError, encode_whole, tokens_of
from probegrid.tokens.items import Items
from probegrid.tokens.layout import LayoutBuilder, single_tokens
from probegrid.tokens.tokenised import Tokenised
from probegrid.tokens.tokenizer import Encoded, Tokenizer

# The model's input, and the runs of its tokens that become cache rows.
Choice = tuple[list[int], list[tuple[int, int]]]


def words(corpus: Corpus, tokenizer: Tokenizer, study: Mapping[str, Any]) -> Tokenised:
    """A word's last token. One that runs on into the next word, as in `can't`, serves both."""

    def choose(encoded: Encoded, mark: Mark) -> Choice:
        return encoded.ids, single_tokens(_covering(encoded, mark)[-1:])

    return _tokenise(corpus, tokenizer, "word", choose)


def spans(corpus: Corpus, tokenizer: Tokenizer, study: Mapping[str, Any]) -> Tokenised:
    """Two rows a span: its first token and its last."""

    def choose(encoded: Encoded, mark: Mark) -> Choice:
        positions = _covering(encoded, mark)
        return encoded.ids, single_tokens([positions[0], positions[-1]])

    return _tokenise(corpus, tokenizer, "span", choose)


def sentences(corpus: Corpus, tokenizer: Tokenizer, study: Mapping[str, Any]) -> Tokenised:
    """The first token, such as [CLS]; the text's last token; or the mean of the text's tokens."""
    pooling = study["pooling"] or ("last" if tokenizer.mask is None else "first")

    def choose(encoded: Encoded, mark: Mark) -> Choice:
        positions = _covering(encoded, mark)
        first, stop = positions[0], positions[-1] + 1
        runs = {"first": (0, 1), "last": (stop - 1, stop), "mean": (first, stop)}
        return encoded.ids, [runs[pooling]]

    return _tokenise(corpus, tokenizer, "sentence", choose)


def masked_words(corpus: Corpus, tokenizer: Tokenizer, study: Mapping[str, Any]) -> Tokenised:
    """The mask that replaces the word; in a causal model, the token before the word."""
    return _tokenise(corpus, tokenizer, "word", partial(_hide, tokenizer.mask))


def _hide(mask: int | None, encoded: Encoded, mark: Mark) -> Choice:
    positions = tokens_of(encoded, mark.start, mark.end, "the verb")
    before, after = encoded.ids[: positions[0]], encoded.ids[positions[-1] + 1 :]
    if mask is not None:
        return [*before, mask, *after], single_tokens([len(before)])
    if not before:
        raise UnalignedError("no token comes before the verb")
    return before, single_tokens([len(before) - 1])


def _covering(encoded: Encoded, mark: Mark) -> list[int]:
    if positions := encoded.covering(mark.start, mark.end):
        return positions
    raise UnalignedError("yields no token")


def _tokenise(
    corpus: Corpus, tokenizer: Tokenizer, region: str, choose: Callable[[Encoded, Mark], Choice]
) -> Tokenised:
    labels = sorted({mark.label for sentence in corpus.sentences for mark in sentence.marks})
    codes = {label: code for code, label in enumerate(labels)}
    items, rows, dropped = Items(labels), LayoutBuilder([region]), []
    for sentence in corpus.sentences:
        encoded = None
        for mark in sentence.marks:
            text = sentence.text[mark.start : mark.end]
            try:
                encoded = encoded or encode_whole(tokenizer, sentence.text)
                ids, runs = choose(encoded, mark)
            except UnalignedError as reason:
                dropped.append(Dropped(sentence.id, text, str(reason)))
                continue
            label, notes = codes[mark.label], sentence.annotations
            rows.keep(ids, region, runs, items.add(sentence.id, text, label, sentence.split, notes))
    return Tokenised(items, rows, dropped, len(items.label) + len(dropped))
