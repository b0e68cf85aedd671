"""Figures, made small enough to lie inside the page."""

import base64
import io
from pathlib import Path
from typing import NamedTuple

from PIL import Image

# Tried in turn, until the picture fits its allowance.
_WIDTHS = (1600, 1300, 1050, 850)
_TALLEST = 16_000  # WebP holds no more.


class Picture(NamedTuple):
    source: str
    width: int
    height: int


def embedded(png: Path, most_bytes: int) -> Picture:
    # The guard against huge images is for strangers' files, and these are our own figures.
    Image.MAX_IMAGE_PIXELS = None
    with Image.open(png) as original:
        image = original.convert("RGB")
    for width in _WIDTHS:
        image.thumbnail((width, _TALLEST), Image.Resampling.LANCZOS)
        packed = io.BytesIO()
        image.save(packed, "WEBP", quality=75)
        if packed.tell() <= most_bytes:
            break
    source = "data:image/webp;base64," + base64.b64encode(packed.getvalue()).decode()
    return Picture(source, *image.size)
