"""Fonts and line breaks. Users' text is drawn as typed, in any script that a font covers."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

import matplotlib.style
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font

# It comes with Matplotlib, so figures are the same on every machine.
FONT = "DejaVu Sans"


@contextmanager
def house_style(font_size: float) -> Iterator[None]:
    """Our settings over Matplotlib's defaults. A user's matplotlibrc could turn on TeX."""
    settings = {
        "font.family": FONT,
        "font.size": font_size,
        "text.parse_math": False,
        "pdf.fonttype": 42,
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
def family_with(character: str) -> str | None:
    """Our font if it has the character, else the first installed one that does."""
    regular = [
        font
        for font in fontManager.ttflist
        # Last Resort claims every character, and draws a box for it.
        if font.style == "normal" and font.weight == 400 and "Last Resort" not in font.name
    ]
    for font in sorted(regular, key=lambda font: (font.name != FONT, font.name)):
        # A font may be damaged, or removed since Matplotlib listed it.
        with suppress(OSError, RuntimeError):
            if get_font(font.fname).get_char_index(ord(character)):
                return font.name
    return None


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
    r"""Break `text` into lines of at most `width` ems: between words, or else inside one.

    >>> wrap("the head noun", 6)
    'the head\nnoun'
    """
    lines = [""]
    for word in text.split():
        joined = f"{lines[-1]} {word}".lstrip()
        if ems(joined) <= width:
            lines[-1] = joined
            continue
        if lines[-1]:
            lines.append("")
        for character in word:
            if lines[-1] and ems(lines[-1] + character) > width:
                cut = max(map(lines[-1].rfind, "_-/=")) + 1 or len(lines[-1])
                lines[-1:] = [lines[-1][:cut], lines[-1][cut:]]
            lines[-1] += character
    return "\n".join(lines)
