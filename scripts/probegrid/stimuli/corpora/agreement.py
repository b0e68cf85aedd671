"""A sentence whose verb agrees with its subject, as both of Linzen's formats give it."""

import re
from collections.abc import Mapping

from probegrid.errors import UserError
from probegrid.stimuli.corpora.penn import char_span, unescape
from probegrid.stimuli.records import Mark, Sentence

SINGULAR, PLURAL = "singular", "plural"
ATTRACTORS = "attractors"
MOST_ATTRACTORS = 4
TOO_MANY_ATTRACTORS = f"more than {MOST_ATTRACTORS} attractors"
_NUMBER = re.compile(r"[0-9]{1,9}(?:\.[0-9]*)?(?:[eE]\+?[0-9]{1,2})?")


def agreement_sentence(
    name: str,
    tokens: list[str],
    verb_index: int,
    number: str,
    attractors: int,
    notes: Mapping[str, str],
) -> Sentence:
    """The tokens joined by spaces, with a mark on the verb. `verb_index` counts from 0."""
    words = unescape(tokens)
    mark = Mark(*char_span(words, verb_index, verb_index + 1), number)
    return Sentence(name, "", " ".join(words), (mark,), {ATTRACTORS: str(attractors), **notes})


def read_count(value: str, column: str, where: str) -> int:
    """A whole number, which a spreadsheet may have written as 3.0 or 3E+00.

    >>> read_count("3.0", "verb_index", "agreement.tsv, line 2")
    3
    """
    if not (_NUMBER.fullmatch(value) and float(value).is_integer()):
        raise UserError(f"{where}: {column} is {value!r}. Write a whole number, 0 or more.")
    return int(float(value))
