"""Text that was tokenised in the manner of the Penn Treebank."""

from collections.abc import Iterable

_ESCAPES = {
    "-lrb-": "(",
    "-rrb-": ")",
    "-lsb-": "[",
    "-rsb-": "]",
    "-lcb-": "{",
    "-rcb-": "}",
    "``": '"',
    "''": '"',
}


def unescape(tokens: Iterable[str]) -> list[str]:
    r"""The tokens as a language model has seen them written.

    >>> unescape(["``", "-LRB-", r"1\/2", "-rrb-"])
    ['"', '(', '1/2', ')']
    """
    return [_ESCAPES.get(t.lower(), t).replace("\\/", "/").replace("\\*", "*") for t in tokens]


def char_span(words: list[str], first: int, stop: int) -> tuple[int, int]:
    """Where `words[first:stop]` stands in the words joined by spaces.

    >>> char_span(["the", "old", "cat"], 1, 3)
    (4, 11)
    """
    start = sum(map(len, words[:first])) + first
    return start, start + len(" ".join(words[first:stop]))
