"""A colour and a marker for each region, subset or phrase type."""

from collections.abc import Iterable, Sequence
from itertools import count
from typing import NamedTuple

GREY = "#777777"

_STANDARD = ("SUBJ", "ART1", "ADV", "VERB", "ADJ", "OBJ", "ART2", "MASK")
# Okabe and Ito's colours without the yellow, which is faint on white, then Paul Tol's. No one
# tells sixteen colours apart, so each has a marker of its own.
_COLOURS = (
    *("#0072B2", "#E69F00", "#009E73", "#D55E00", "#56B4E9", "#CC79A7", "#882255", "#000000"),
    *("#332288", "#999933", "#44AA99", "#AA4499", "#663333", "#225522", "#EE8866", "#6699CC"),
)
_MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*", "<", ">", "p", "d", "h", "x", "+", "1")


class Look(NamedTuple):
    colour: str
    marker: str


def _look(slot: int) -> Look:
    turn, place = divmod(slot, len(_COLOURS))
    return Look(_COLOURS[place], _MARKERS[(place + turn) % len(_MARKERS)])


def looks(names: Iterable[str]) -> dict[str, Look]:
    """A different look for each name, in the order given."""
    return {name: _look(slot) for slot, name in enumerate(names)}


def region_looks(regions: Sequence[str]) -> dict[str, Look]:
    """A standard region always looks the same, and the others take the looks left over.

    MASK's look is never lent, so a study looks the same on masked and on causal models.
    """
    taken = {_STANDARD.index(region) for region in (*regions, "MASK") if region in _STANDARD}
    free = (slot for slot in count() if slot not in taken)
    return {
        region: _look(_STANDARD.index(region) if region in _STANDARD else next(free))
        for region in regions
    }
