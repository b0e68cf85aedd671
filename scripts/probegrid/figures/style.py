"""Fonts, colours and markers. Users' text is drawn as typed, in any script that a font covers."""

import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import count
from typing import Literal, NamedTuple

import matplotlib.style
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.lines import Line2D

from probegrid.figures.fonts import FONT, usual_font
from probegrid.verdicts.verdict import (
    ENCODED_UNUSED,
    NO,
    NOT_ENCODED,
    NOT_TESTED,
    UNDECIDED,
    USED,
    Verdict,
)

GREY = "#777777"
# In ems; and the first character of Thai, after which come Chinese and Japanese.
_LONGEST_WORD, _FIRST_WITHOUT_SPACES = 14, "\u0e00"

_STANDARD = ("SUBJ", "ART1", "ADV", "VERB", "ADJ", "OBJ", "ART2", "MASK")
# Okabe and Ito's colours without the yellow, which is faint on white, then Paul Tol's. No one
# tells sixteen colours apart, so each has a marker of its own.
_COLOURS = (
    *("#0072B2", "#E69F00", "#009E73", "#D55E00", "#56B4E9", "#CC79A7", "#882255", "#000000"),
    *("#332288", "#999933", "#44AA99", "#AA4499", "#663333", "#225522", "#EE8866", "#6699CC"),
)
_MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*", "<", ">", "p", "d", "h", "x", "+", "1")


@contextmanager
def house_style(font_size: float) -> Iterator[None]:
    """Draw with our settings, and not with a user's matplotlibrc, which could turn on TeX."""
    settings = {
        "font.family": usual_font(),
        "font.size": font_size,
        "text.parse_math": False,
        "axes.titlesize": "medium",
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.formatter.useoffset": False,
        "axes.formatter.limits": (-6, 9),
        "legend.frameon": False,
        "legend.handlelength": 2.8,
        "legend.columnspacing": 1.4,
        "lines.markersize": 0.45 * font_size,
    }
    with matplotlib.style.context(["default", settings]), warnings.catch_warnings():
        # The figure itself says so, once, where Matplotlib would warn for every character.
        warnings.filterwarnings("ignore", message="Glyph .* missing from")
        warnings.filterwarnings("ignore", message="Matplotlib currently does not support")
        yield


@cache
def _advance(character: str) -> float:
    font = get_font(findfont(FontProperties(family=[FONT])))
    if not font.get_char_index(ord(character)):
        return 1.2
    font.set_size(100, 72)
    return font.load_char(ord(character)).linearHoriAdvance / 65536 / 100


def ems(text: str) -> float:
    """The width of the text's longest line, in units of the font size.

    >>> round(ems("0.25"), 1)
    2.2
    """
    return max(sum(map(_advance, line)) for line in text.split("\n"))


def wrap(text: str, width: float) -> str:
    r"""Breaks `text` into lines of about `width` ems, between words or after a _, -, / or =.

    Only a very long word is cut, or one in a script that has no spaces.

    >>> wrap("the head noun", 6), wrap("the n = 5", 4), wrap("into_inhibitors", 4)
    ('the head\nnoun', 'the\nn = 5', 'into_\ninhibitors')
    """
    lines = [""]
    for word in re.findall(r"\S+(?: = \S+)?", text):
        pieces = [word] if ems(word) <= width else re.findall(r".+?(?:[_/=-]+|$)", word)
        for place, piece in enumerate(pieces):
            joined = f"{lines[-1]}{' ' * (place == 0)}{piece}".lstrip()
            if ems(joined) <= width and (place or not pieces[1:]):
                lines[-1] = joined
                continue
            lines += [""] * bool(lines[-1])
            whole = ems(piece) <= _LONGEST_WORD and max(piece) < _FIRST_WITHOUT_SPACES
            for character in piece:
                if lines[-1] and not whole and ems(lines[-1] + character) > width:
                    lines.append("")
                lines[-1] += character
    return "\n".join(lines)


class Look(NamedTuple):
    """The colour and Matplotlib marker of one region, subset, method or model."""

    colour: str
    marker: str


def _look(slot: int) -> Look:
    turn, place = divmod(slot, len(_COLOURS))
    return Look(_COLOURS[place], _MARKERS[(place + turn) % len(_MARKERS)])


def looks(names: Iterable[str]) -> dict[str, Look]:
    """A different look for each name, in the order given."""
    return {name: _look(slot) for slot, name in enumerate(names)}


def region_looks(regions: Sequence[str]) -> dict[str, Look]:
    """Each region's look: a standard region's is fixed, and the others take what is left.

    MASK's look is never lent, so a study looks the same on masked and on causal models.
    """
    taken = {_STANDARD.index(region) for region in (*regions, "MASK") if region in _STANDARD}
    free = (slot for slot in count() if slot not in taken)
    return {r: _look(_STANDARD.index(r) if r in _STANDARD else next(free)) for r in regions}


def samples(
    palette: Mapping[str, Look], linestyle: Literal["-", "none"] = "-"
) -> dict[str, Line2D]:
    """A legend's sample line for each name in the palette."""
    return {
        name: Line2D([], [], color=colour, marker=marker, linestyle=linestyle, linewidth=1.4)
        for name, (colour, marker) in palette.items()
    }


class VerdictLook(NamedTuple):
    """How a verdict is shown. `sign`, in the colour `ink`, tells it apart in grey print."""

    name: str
    colour: str
    sign: str
    ink: str = "black"


_UNUSED = VerdictLook("unused", "#DCEEF8", "◇")
_VERDICT_LOOKS = {
    USED: VerdictLook("used", "#B84A00", "●", "white"),
    ENCODED_UNUSED: VerdictLook("encoded, unused", "#8CCBF0", "○"),
    NOT_ENCODED: VerdictLook("not encoded", "#BBBBBB", "×"),
    UNDECIDED: VerdictLook("undecided", "#FFF1B8", "?"),
    NOT_TESTED: VerdictLook("not tested", "#F4F4F4", "–"),
}


def verdict_look(v: Verdict) -> VerdictLook:
    """How a cell is shown. One that is shown to be unused says so, whatever the probe found."""
    if (v.verdict, v.used) != (UNDECIDED, NO):
        return _VERDICT_LOOKS[v.verdict]
    return _UNUSED._replace(name="unused, encoding undecided") if v.probe else _UNUSED


def verdict_key(verdicts: Iterable[Verdict]) -> list[VerdictLook]:
    """The looks that these cells have, from used to not tested."""
    return sorted(
        set(map(verdict_look, verdicts)), key=lambda look: ("●○◇×?–".index(look.sign), look)
    )


METRIC_LABELS = {
    "accuracy": "Test accuracy (share correct)",
    "v_information": "V-information (bits)",
    "codelength": "Codelength (bits)",
    "selectivity": "Selectivity (task − control)",
    "nmi": "NMI (0 to 1)",
    "p_error": "P(wrong answer)",
    "error_share": "Error share (0 to 1)",
    "surprisal_change": "Surprisal change (bits)",
    "surprisal": "Surprisal (bits)",
    "log_odds": "Change in log odds",
    "restored": "Share of a full swap's effect",
    "answer_log_odds": "Log odds of the right answer",
}
EFFECT_LABELS = {
    "error_share": "Change in error share",
    "surprisal_change": "Change in surprisal (bits)",
}
