"""What a figure is drawn from, and how it is written to files."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure

from probegrid.errors import UserError
from probegrid.figures.lettering import house_style


@dataclass(frozen=True, slots=True)
class Style:
    """`font_size` is in points and `width` in inches; with no width, the content sets it."""

    dpi: int = 200
    font_size: float = 9
    colormap: str = "viridis"
    width: float | None = None

    def __post_init__(self) -> None:
        if self.colormap not in colormaps:
            raise UserError(
                f"The config's `colormap` is {self.colormap!r}, which Matplotlib does not have. "
                "Use one of its colour maps, such as viridis, cividis or magma."
            )

    @property
    def em(self) -> float:
        """The font size in inches. Lengths are given in ems, so that they grow with the text."""
        return self.font_size / 72


@dataclass(frozen=True, eq=False)
class Sheet:
    """The scores of one study on one model. Only cells in `regions` × `layers` are drawn.

    `regions` are in sentence order. `note` is a warning shown under the title. `untrained` has
    the columns of `scores`; `published` has metric, subset, layer and value. `out_of_reach` are
    the regions that no intervention reaches, and `example` gives a region's example word.
    """

    scores: pd.DataFrame
    title: str
    regions: tuple[str, ...]
    layers: tuple[int, ...]
    note: str = ""
    untrained: pd.DataFrame | None = None
    published: pd.DataFrame | None = None
    out_of_reach: tuple[str, ...] = ()
    example: Mapping[str, str] = field(default_factory=dict)
    style: Style = field(default_factory=Style)


def save(figure: Figure, png: Path, pdf: Path, style: Style) -> None:
    """Write both formats, whatever the paths' suffixes. Equal figures give equal bytes."""
    with house_style(style.font_size):
        figure.savefig(png, format="png", dpi=style.dpi, metadata={"Software": None})
        undated = {"CreationDate": None, "Creator": None, "Producer": None}
        figure.savefig(pdf, format="pdf", dpi=style.dpi, metadata=undated)
