"""Fonts and line breaks. Users' text is drawn as typed, in any script that a font covers."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import matplotlib.style
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.ft2font import FT2Font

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


def _font(family: str) -> FT2Font:
    return get_font(findfont(FontProperties(family=[family])))


def fonts_for(text: str) -> tuple[list[str], set[str]]:
    """Installed font families that together draw `text`, and the characters that none draws."""
    families: list[str] = []
    missing = {character for character in text if character.isprintable()}
    # Last Resort claims every character, and draws a box for it.
    installed = {font.name for font in fontManager.ttflist if "Last Resort" not in font.name}
    for family in [FONT, *sorted(installed)]:
        if not missing:
            break
        try:
            font = _font(family)
        except (OSError, RuntimeError):  # a damaged font, or one of bitmaps only
            continue
        if covered := {character for character in missing if font.get_char_index(ord(character))}:
            families.append(family)
            missing -= covered
    return families or [FONT], missing


@cache
def _advance(character: str) -> float:
    font = _font(FONT)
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
                lines.append("")
            lines[-1] += character
    return "\n".join(lines)
