"""Each cell's verdict: the example sentence across, layers upwards."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from probegrid.figures.lettering import ems, house_style, wrap
from probegrid.figures.page import LAYER_LABEL, Page
from probegrid.figures.sheet import Sheet
from probegrid.figures.verdict_looks import VERDICT_LOOKS
from probegrid.verdicts.table import Verdict

_ROW, _ASIDE, _WIDEST_WORD = 1.6, 6, 9


def verdict_map(
    sheet: Sheet, verdicts: Sequence[Verdict], sentence: Sequence[Sequence[str]]
) -> Figure:
    """`sentence` has each column's region and words. One with no region is text only."""
    with house_style(sheet.style.font_size):
        labels = [_label(region, words) for region, words in sentence]
        widths = np.array([max(3, ems(label) + 1) for label in labels])
        lines = max(label.count("\n") + 1 for label in labels)
        page = Page(sheet, 1, 1, (widths.sum(), 0), aside=_ASIDE)
        upright = page.panel_width >= widths.sum()
        if not upright:
            labels = [f"{words} ({region})" if region else words for region, words in sentence]
            labels, widths = [wrap(label, 24) for label in labels], np.ones(len(labels))
        below = 1.25 * lines if upright else max(map(ems, labels))
        page.panel_height = max(13, _ROW * len(sheet.layers)) + below + 3.5
        (axes,) = page.panels()
        edges = np.concatenate([[0], np.cumsum(widths)])
        _draw_cells(axes, sheet, verdicts, [region for region, _ in sentence], edges)
        axes.set_xticks(edges[:-1] + widths / 2, labels, rotation=0 if upright else 90)
        axes.set_yticks(np.arange(len(sheet.layers)) + 0.5, map(str, sheet.layers))
        axes.set(xlim=(0, edges[-1]), ylim=(0, len(sheet.layers)), ylabel=LAYER_LABEL)
        axes.set_xlabel("Example sentence, and its regions")
        axes.spines[:].set_visible(False)
        axes.tick_params(length=0)
        key = [
            (f"{look.sign} {look.name}", Patch(facecolor=look.colour, edgecolor="#999999"))
            for look in VERDICT_LOOKS.values()
        ]
        return page.finish("Where the label is encoded, and where it is used", key)


def _label(region: str, words: str) -> str:
    return f"{wrap(words, _WIDEST_WORD)}\n{wrap(region, _WIDEST_WORD)}"


def _draw_cells(
    axes: Axes, sheet: Sheet, verdicts: Sequence[Verdict], regions: list[str], edges: np.ndarray
) -> None:
    for own in verdicts:
        column, row = regions.index(own.region), sheet.layers.index(own.layer)
        left, right, look = edges[column], edges[column + 1], VERDICT_LOOKS[own.verdict]
        axes.add_artist(
            Rectangle((left, row), right - left, 1, facecolor=look.colour, edgecolor="white")
        )
        middle = (left + right) / 2, row + 0.5
        axes.text(*middle, look.sign, ha="center", va="center", color=look.ink, in_layout=False)
