"""Labels, annotations and split names, as people write them."""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping

from probegrid.errors import UserError
from probegrid.text import clean

# An annotation with more values than this gives no subsets.
MOST_SUBSETS = 50
_FEW = 10
_ITEM_NUMBER = re.compile(r"(?i)id|item[ _-]?(?:id|no|nr|num|number)?")
_SPLITS = {
    **dict.fromkeys(("train", "training", "tr"), "train"),
    **dict.fromkeys(("dev", "development", "validation", "valid", "val", "va"), "dev"),
    **dict.fromkeys(("test", "testing", "te"), "test"),
}


def unify_labels(labels: Iterable[str]) -> dict[str, str]:
    """Map spellings that differ only in case to one: the lower-case one, else the commonest.

    >>> unify_labels(["Plural", "plural", "NOUN"])
    {'plural': 'plural', 'NOUN': 'NOUN', 'Plural': 'plural'}
    """
    counts = Counter(labels)
    ranked = sorted(counts, key=lambda label: (label != label.lower(), -counts[label], label))
    chosen: dict[str, str] = {}
    return {label: chosen.setdefault(clean(label).lower(), clean(label)) for label in ranked}


def check_lookalikes(places: Mapping[str, str]) -> None:
    """Refuse labels too alike to be meant as two, such as `plural` and `plural.`.

    `places` has the file and row of each label's first use, with the commonest label first.
    """
    bare: dict[str, str] = {}
    for label, where in places.items():
        key = unicodedata.normalize("NFKC", label).casefold().rstrip(".,;: ") or label
        if (other := bare.setdefault(key, label)) != label:
            raise UserError(
                f"{where}: the label {label!r} is nearly {other!r}. "
                "Spell them alike, or more differently if they are two labels."
            )


def warn_of_lone_labels(counts: Mapping[str, int], places: Mapping[str, str]) -> None:
    """Warn of labels that occur once, since a slip in one row becomes a class of its own."""
    lone = [label for label, count in counts.items() if count == 1]
    if lone:
        others = f", as do {len(lone) - 1:,} others" if lone[1:] else ""
        logging.warning(
            f"{places[lone[0]]}: the label {lone[0]!r} occurs only once{others}. It counts as one "
            f"of {len(counts):,} classes, and no probe can learn it. If it is a slip, mend it."
        )


def is_identifier(name: str, values: Iterable[tuple[str, str]]) -> bool:
    """Whether an annotation names the stimuli, and so does not sort them into kinds.

    `values` has each item's stimulus and its value. No two stimuli share an identifier, except
    that an experiment's conditions share their item's number.

    >>> is_identifier("set", zip("1122", "aabb")), is_identifier("set", zip("1122", "abab"))
    (True, False)
    """
    filled = {(stimulus, value) for stimulus, value in values if value}
    count = len({value for _, value in filled})
    return 1 < count == len(filled) or (count > _FEW and bool(_ITEM_NUMBER.fullmatch(name)))


def read_split(value: str, where: str) -> str:
    """`train`, `dev` or `test`. `where` names the file and row for the message.

    >>> read_split("Validation", "items.csv, row 2")
    'dev'
    """
    split = _SPLITS.get(clean(value).lower())
    if split is None:
        raise UserError(
            f"{where}: the split is {repr(value) if value else 'empty'}. Write train, dev or test "
            "in every row, or remove the column to have the splits drawn by the seed."
        )
    return split
