"""The rows of `verdicts.tsv`."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from probegrid.scores.tidy import read_rows, write_table

USED, ENCODED_UNUSED, NOT_ENCODED = "used", "encoded_unused", "not_encoded"
UNDECIDED, NOT_TESTED = "undecided", "not_tested"
YES, NO = "yes", "no"
NAN = float("nan")


class Verdict(NamedTuple):
    """`encoded` and `used` are each yes, no, undecided or not_tested.

    `accuracy` is balanced over the labels. Bounds hold for all cells at once, and n counts pairs.
    """

    region: str
    layer: int
    verdict: str
    encoded: str = NOT_TESTED
    used: str = NOT_TESTED
    probe: str = ""
    chance: float = NAN
    accuracy: float = NAN
    accuracy_low: float = NAN
    accuracy_high: float = NAN
    accuracy_n: int = 0
    effect_metric: str = ""
    smallest_effect: float = NAN
    effect: float = NAN
    effect_low: float = NAN
    effect_high: float = NAN
    effect_n: int = 0


def write_verdicts(path: Path, verdicts: Iterable[Verdict]) -> None:
    """Evidence that a cell lacks is left empty."""
    rows = ([value if value == value else "" for value in row] for row in verdicts)
    write_table(path, Verdict._fields, rows)


def read_verdicts(path: Path) -> list[Verdict]:
    return read_rows(path, Verdict)
