"""A lead is a long run of tokens that a causal model's sentences all begin with."""

from collections.abc import Iterable, Sequence
from itertools import takewhile
from operator import eq

# A shorter one saves less than it costs to keep apart.
SHORTEST = 32


def common_length(sentences: Iterable[Sequence[int]]) -> int:
    """Returns how many tokens the sentences all begin with.

    >>> common_length([(1, 2, 3), (1, 2, 4, 5), (1, 2, 3, 5)])
    2
    """
    listed = list(map(tuple, sentences))
    return sum(takewhile(bool, map(eq, min(listed), max(listed)))) if listed else 0


def lead_length(sentences: Iterable[Sequence[int]], most: int) -> int:
    """Returns the length of their lead, of at `most` so many tokens, or 0 if they have none."""
    length = min(common_length(sentences), most) if most >= SHORTEST else 0
    return length if length >= SHORTEST else 0
