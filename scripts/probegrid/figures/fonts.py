"""The fonts that draw a text: ours where it has the characters, and else any that is installed."""

from contextlib import suppress
from functools import cache
from pathlib import Path
from zlib import crc32

import matplotlib
import safer
from fontTools import subset
from fontTools.ttLib import TTFont
from matplotlib.font_manager import (
    FontEntry,
    FontProperties,
    findfont,
    findSystemFonts,
    fontManager,
    get_font,
)

# It comes with Matplotlib, so figures are the same on every machine.
FONT = "DejaVu Sans"
_USUAL = "".join(map(chr, range(32, 127))) + "±×ρ–“”…−●○◇"


@cache
def usual_font() -> str:
    """The family name of `FONT` cut down to ASCII and our own signs, kept in Matplotlib's cache.

    Each PDF embeds a part of its fonts. Taking that from 6,000 glyphs costs as much as the figure.
    """
    name = f"probegrid-{matplotlib.__version__}-{crc32(_USUAL.encode()):x}"
    for weight in (400, 700):
        path = Path(matplotlib.get_cachedir(), f"{name}-{weight}.ttf")
        if not path.exists():
            options = subset.Options(drop_tables=["FFTM", "GDEF", "GPOS", "GSUB", "MATH"])
            options.set(legacy_kern=True, notdef_outline=True, name_IDs=["*"])
            font = subset.load_font(findfont(FontProperties(family=[FONT], weight=weight)), options)
            cutter = subset.Subsetter(options)
            cutter.populate(text=_USUAL)
            cutter.subset(font)
            with safer.open(path, "wb", temp_file=True) as file:
                font.save(file)
        fontManager.ttflist.append(FontEntry(str(path), name=name, weight=weight, size="scalable"))
    return name


def families_for(text: str) -> tuple[list[str], bool]:
    """The font families that draw the text, and whether they have all of its characters."""
    if not (unusual := [c for c in text if c.isprintable() and c not in _USUAL]):
        return [usual_font()], True
    found = [_family_with(character) for character in unusual]
    return list(dict.fromkeys([FONT, *filter(None, found)])), all(found)


@cache
def is_truetype(family: str) -> bool:
    """Whether the font has TrueType outlines, as Noto's Chinese fonts do not."""
    with TTFont(findfont(FontProperties(family=[family])), fontNumber=0, lazy=True) as font:
        return "glyf" in font


@cache
def _family_with(character: str) -> str | None:
    for font in _regular_fonts():
        # A font may be damaged, or removed since Matplotlib listed it.
        with suppress(OSError, RuntimeError):
            if get_font(font.fname).get_char_index(ord(character)):
                return font.name
    return None


@cache
def _regular_fonts() -> list[FontEntry]:
    """Ours first. Matplotlib lists the fonts once, and would miss all that are installed later."""
    for path in sorted(set(findSystemFonts()) - {font.fname for font in fontManager.ttflist}):
        with suppress(OSError, RuntimeError):
            fontManager.addfont(path)
    regular = [
        font
        for font in fontManager.ttflist
        # Last Resort claims every character, and draws a box for it.
        if font.style == "normal" and font.weight == 400 and "Last Resort" not in font.name
    ]
    return sorted(regular, key=lambda font: (font.name != FONT, font.name))
