"""A panel of scores by layer, and what each kind of line means in it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from probegrid.figures.page import LAYER_LABEL, layer_ticks
from probegrid.figures.palette import GREY, Look
from probegrid.figures.selection import by_layer, select
from probegrid.figures.sheet import Sheet

_STROKES: dict[str, dict[str, Any]] = {
    "training accuracy": {"linewidth": 0.6, "marker": "_"},
    "control task": {"linestyle": (0, (6, 1, 1, 1, 1, 1)), "linewidth": 1, "fillstyle": "left"},
    "untrained": {"linestyle": ":", "linewidth": 1.3, "marker": "."},
    "published": {"linestyle": "--", "linewidth": 1, "markerfacecolor": "white"},
    "majority floor": {"linestyle": "-.", "linewidth": 0.9, "marker": ""},
    "majority code": {"linestyle": "-.", "linewidth": 0.9, "marker": ""},
    "uniform code": {"linewidth": 2.5, "alpha": 0.45, "marker": ""},
}
NEUTRAL = Look(GREY, "o")


def handle(look: Look) -> Line2D:
    """The legend's sample of an estimate."""
    return Line2D([], [], color=look.colour, marker=look.marker, linewidth=1.4)


def _stroke(kind: str, look: Look) -> dict[str, Any]:
    return {"color": look.colour, "marker": look.marker, "label": kind, **_STROKES[kind]}


class Curves:
    """Draws on one panel. `key` collects a legend entry for each kind of line that it drew."""

    def __init__(self, axes: Axes, sheet: Sheet, quantity: str, width: float) -> None:
        self.axes, self.sheet = axes, sheet
        self.layers = sorted(sheet.layers)
        self.key: dict[str, Artist] = {}
        ticks = layer_ticks(self.layers, self.layers, width - 6)
        axes.set_xticks(list(ticks), list(ticks.values()))
        margin = max(0.4, 0.03 * (self.layers[-1] - self.layers[0]))
        axes.set_xlim(self.layers[0] - margin, self.layers[-1] + margin)
        axes.set(xlabel=LAYER_LABEL, ylabel=quantity)
        axes.grid(axis="y", color="#E8E8E8", linewidth=0.6)
        axes.set_axisbelow(True)

    def estimates(self, rows: pd.DataFrame, by: str, looks: Mapping[str, Look]) -> None:
        """A line and its interval band for each name in `looks`. A missing cell leaves a gap."""
        # At a single layer the points stand side by side, or they would hide each other.
        step = 0.5 / len(looks) if len(self.layers) == 1 else 0
        for place, (name, look) in enumerate(looks.items()):
            shift = step * (place - (len(looks) - 1) / 2)
            self._estimate(name, select(rows, **{by: name}), look, shift)

    def _estimate(self, name: str, rows: pd.DataFrame, look: Look, shift: float) -> None:
        if rows.empty:
            return
        value, low, high = (by_layer(rows, self.sheet, end) for end in ("value", "low", "high"))
        colour, layers = look.colour, np.array(self.layers) + shift
        self.axes.plot(
            layers, value, color=colour, marker=look.marker, linewidth=1.4, label=name, zorder=3
        )
        self.axes.fill_between(layers, low, high, color=colour, alpha=0.16, linewidth=0)
        # A band needs two neighbouring points, so a lone point gets a bar.
        known = np.pad(np.isfinite(low + high), 1)
        lone = known[1:-1] & ~known[:-2] & ~known[2:]
        if lone.any():
            self.axes.vlines(layers[lone], low[lone], high[lone], color=colour, linewidth=1)

    def companion(self, kind: str, rows: pd.DataFrame, look: Look) -> None:
        """A line with no band, to compare an estimate with."""
        values = by_layer(rows, self.sheet)
        if np.isfinite(values).any():
            self.axes.plot(self.layers, values, **_stroke(kind, look))
            self._explain(kind)

    def untrained(self, look: Look, **wanted: str) -> None:
        if self.sheet.untrained is not None:
            self.companion("untrained", select(self.sheet.untrained, **wanted), look)

    def published(self, look: Look, metric: str, *spellings: str) -> None:
        """The published values of the subset that goes by any of `spellings`."""
        if self.sheet.published is not None:
            rows = select(self.sheet.published, metric=metric)
            self.companion("published", rows[rows["subset"].astype(str).isin(spellings)], look)

    def reference(self, kind: str, rows: pd.DataFrame, by: str, looks: Mapping[str, Look]) -> None:
        """A level to beat: one grey line if all of `looks` share it, else one in each colour."""
        rows = rows[rows[by].isin(list(looks))]
        shared = rows["value"].nunique() == 1
        for name, own in [("", rows)] if shared else rows.groupby(by, observed=True):
            look = NEUTRAL if shared else looks[name]
            if own["value"].nunique() == 1:
                self.axes.axhline(own["value"].iloc[0], **_stroke(kind, look))
                self._explain(kind)
            else:
                self.companion(kind, own, look)

    def _explain(self, kind: str) -> None:
        self.key[kind] = Line2D([], [], **_stroke(kind, NEUTRAL))


def align_scales(panels: list[Curves]) -> None:
    """Give panels of one quantity the same scale, so that they compare by eye."""
    drawn = [panel.axes for panel in panels if panel.axes.lines]
    if not drawn:
        return
    low = min(axes.dataLim.y0 for axes in drawn)
    high = max(axes.dataLim.y1 for axes in drawn)
    margin = max(0.05 * (high - low), 0.01 * max(1, abs(high)))
    for panel in panels:
        panel.axes.set_ylim(low - margin, high + margin)
