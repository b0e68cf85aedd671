"""A text that is longer than the model's window, as overlapping pieces."""

from probegrid.tokens.tokenizer import Encoded

# As Pimentel and Meister (2024) have it for GPT-2. A short window overlaps by a quarter.
_OVERLAP = 200


def windows(sentence: Encoded, longest: int, causal: bool) -> list[Encoded]:
    """Returns pieces whose `scored` tokens are the sentence's, each once and in order.

    Each has the sentence's start and end tokens. A causal model's overlap is all context before
    the scored tokens, and a masked model's is shared between the two sides.

    >>> pieces = windows(Encoded([0, *range(10, 24)], [], [None, *range(14)]), 10, True)
    >>> [(piece.ids, piece.scored) for piece in pieces]  # doctest: +NORMALIZE_WHITESPACE
    [([0, 10, 11, 12, 13, 14, 15, 16, 17], range(0, 9)),
     ([0, 16, 17, 18, 19, 20, 21, 22, 23], range(3, 9))]
    """
    if len(sentence.ids) <= longest:
        return [sentence]
    written = [at for at, word in enumerate(sentence.words) if word is not None]
    first, stop, length = written[0], written[-1] + 1, len(sentence.ids)
    size = longest - max(2, first + length - stop)
    overlap = min(_OVERLAP, size // 4)
    before, pieces, done = overlap if causal else overlap // 2, [], 0
    for start in range(first, stop - overlap, size - overlap):
        end, shift = min(start + size, stop), start - first
        places = [*range(first), *range(start, end), *range(stop, length)]
        upto = length if end == stop else end - overlap + before
        ends = {
            at - shift: sentence.boundaries[at]
            for at in range(done - 1, upto)
            if at in sentence.boundaries
        }
        ids, words = [sentence.ids[at] for at in places], [sentence.words[at] for at in places]
        pieces.append(Encoded(ids, [], words, ends, range(done - shift, upto - shift)))
        done = upto
    return pieces
