"""Figures as they stand on the page: small enough to send, and each with its caption."""

import base64
import io
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from probegrid.figures.page import EMPTY
from probegrid.report.templates import TEMPLATES

_RUN_BYTES, STUDY_BYTES = 350_000, 150_000  # For the pictures of one run, and of one study.
# Tried in turn, until the picture fits its allowance.
_WIDTHS = (1600, 1300, 1050, 850)
_TALLEST = 16_000  # WebP holds no more.
# On the page, so that the text of every figure is about as large as the page's own.
_PIXELS_PER_INCH = 115
# The guard against huge images is for strangers' files, and these are our own figures.
Image.MAX_IMAGE_PIXELS = None


class Picture(NamedTuple):
    """A data URL, with its size on the page."""

    source: str
    width: int
    height: int
    caption: str


def pictures(figures: Mapping[str, Path], most_bytes: int = _RUN_BYTES) -> dict[str, Picture]:
    """Returns those of some PNG files that show something, by name. They share `most_bytes`."""
    found = {name: _picture(name, png, most_bytes // len(figures)) for name, png in figures.items()}
    return {name: picture for name, picture in found.items() if picture}


def _picture(name: str, png: Path, most_bytes: int) -> Picture | None:
    with Image.open(png) as original:
        if original.info.get("Comment") == EMPTY:
            return None
        image = original.convert("RGB")
        scale = _PIXELS_PER_INCH / original.info["dpi"][0]
    shown = round(scale * image.width), round(scale * image.height)
    for width in _WIDTHS:
        image.thumbnail((width, _TALLEST), Image.Resampling.LANCZOS)
        packed = io.BytesIO()
        image.save(packed, "WEBP", quality=75, method=2)
        if packed.tell() <= most_bytes:
            break
    source = "data:image/webp;base64," + base64.b64encode(packed.getvalue()).decode()
    # `snakemake --report` gives the figure the same caption.
    caption = TEMPLATES.get_template("figure.rst").render(snakemake={"wildcards": {"figure": name}})
    return Picture(source, *shown, caption.strip())
