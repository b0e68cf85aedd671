"""Figures, made small enough to lie inside the page."""

import base64
import io
from pathlib import Path
from typing import NamedTuple

from PIL import Image

# Tried in turn, until the picture fits its allowance.
_WIDTHS = (1600, 1300, 1050, 850)
_TALLEST = 16_000  # WebP holds no more.
# On the page, so that the text of every figure is about as large as the page's own.
_PIXELS_PER_INCH = 115


class Picture(NamedTuple):
    source: str
    width: int
    height: int


def embedded(png: Path, most_bytes: int) -> Picture:
    # The guard against huge images is for strangers' files, and these are our own figures.
    Image.MAX_IMAGE_PIXELS = None
    with Image.open(png) as original:
        image = original.convert("RGB")
        scale = _PIXELS_PER_INCH / original.info["dpi"][0]
    shown = round(scale * image.width), round(scale * image.height)
    for width in _WIDTHS:
        image.thumbnail((width, _TALLEST), Image.Resampling.LANCZOS)
        packed = io.BytesIO()
        image.save(packed, "WEBP", quality=75)
        if packed.tell() <= most_bytes:
            break
    source = "data:image/webp;base64," + base64.b64encode(packed.getvalue()).decode()
    return Picture(source, *shown)
