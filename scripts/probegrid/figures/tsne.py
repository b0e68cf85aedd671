"""Span vectors in two dimensions, a panel a layer."""

from collections import Counter
from collections.abc import Mapping, Sequence
from math import ceil, sqrt

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from probegrid.figures.lettering import house_style
from probegrid.figures.page import Page, empty_figure
from probegrid.figures.palette import Look, looks
from probegrid.figures.sheet import Sheet
from probegrid.stimuli.records import NO_CHUNK


def tsne_sheet(points: Mapping[int, np.ndarray], labels: Sequence[str], sheet: Sheet) -> Figure:
    """`points[layer]` is [spans, 2], and `labels` gives each span's phrase type."""
    heading = "t-SNE of span vectors, by phrase type; the axes have no units"
    with house_style(sheet.style.font_size):
        if not points or len(labels) == 0:
            return empty_figure(sheet, heading)
        counts = Counter(labels)
        # Common types get the clearest colours and are drawn first, under the rare ones.
        palette = looks(sorted(counts.keys() - {NO_CHUNK}, key=lambda t: (-counts[t], t)))
        if NO_CHUNK in counts:
            palette[NO_CHUNK] = Look("#BBBBBB", "o")
        layers, types = sorted(points), np.array(labels, dtype=object)
        page = Page(sheet, len(layers), ceil(sqrt(len(layers))), (15, 15))
        page.panel_height = page.panel_width
        panels = page.panels()
        page.name(
            panels, [f"Layer {layer}" if layer else "Layer 0 (embeddings)" for layer in layers]
        )
        size = page.panel_width * sheet.style.font_size / sqrt(max(len(labels), 900)) * 0.9
        for place, (axes, layer) in enumerate(zip(panels, layers, strict=True)):
            for name, look in palette.items():
                axes.plot(
                    *points[layer][types == name].T,
                    linestyle="none",
                    color=look.colour,
                    marker=look.marker,
                    markersize=size,
                    markeredgewidth=0.3,
                    alpha=0.8,
                    rasterized=True,
                    zorder=1 if name == NO_CHUNK else 2,
                    label=name,
                )
            axes.set(xticks=[], yticks=[])
            axes.set_xlabel("t-SNE 1" if place + page.columns >= len(layers) else "")
            axes.set_ylabel("t-SNE 2" if place % page.columns == 0 else "")
            axes.spines[:].set(visible=True, color="#CCCCCC")
        key = [
            (f"{name} ({counts[name]:,})", Line2D([], [], linestyle="none", color=c, marker=m))
            for name, (c, m) in palette.items()
        ]
        return page.finish(heading, key)
