"""The interventions side by side."""

from collections.abc import Mapping, Sequence

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from probegrid.figures.curves import Curves, align_scales, handle
from probegrid.figures.lettering import house_style
from probegrid.figures.page import Page, empty_figure
from probegrid.figures.palette import GREY, Look, looks
from probegrid.figures.selection import cells, select
from probegrid.figures.sheet import Sheet
from probegrid.figures.verdict_looks import EFFECT_LABELS
from probegrid.verdicts.recovery import EFFECT, SHARE
from probegrid.verdicts.table import Verdict

# In the order of the palette, so that a method looks the same whichever others are run.
_STANDARD = (
    "interchange", "reflection", "swap_probe", "swap_das", "swap_das_control", "swap_mean",
    "leace", "swap_random",
)  # fmt: skip


def methods_side_by_side(sheet: Sheet, verdicts: Sequence[Verdict]) -> Figure:
    """A panel a region with a line a method, and last the share that each recovers overall."""
    heading = "The effect of each intervention; bands and bars are 95% intervals"
    rows = cells(sheet, metric=EFFECT)
    shares = select(sheet.scores, metric=SHARE, region="")
    regions = [region for region in sheet.regions if region in set(rows["region"])]
    methods = list(rows["method"].unique())
    known = looks(dict.fromkeys([*_STANDARD, *methods]))
    palette = {method: known[method] for method in methods}
    with house_style(sheet.style.font_size):
        if not regions:
            return empty_figure(sheet, heading)
        titles = regions if shares.empty else [*regions, "All used cells"]
        page = Page(sheet, len(titles), 4, (23, 18))
        axes = page.panels()
        page.name(axes, titles)
        label = next(EFFECT_LABELS[own.effect_metric] for own in verdicts if own.effect_metric)
        panels = [Curves(own, sheet, label, page.panel_width) for own in axes[: len(regions)]]
        for panel, region in zip(panels, regions, strict=True):
            panel.estimates(select(rows, region=region), "method", palette)
        align_scales(panels)
        for own in axes:
            own.locator_params(axis="y", nbins=5)
        if not shares.empty:
            _shares(axes[-1], shares, palette)
        return page.finish(heading, [(method, handle(look)) for method, look in palette.items()])


def _shares(axes: Axes, shares: pd.DataFrame, palette: Mapping[str, Look]) -> None:
    """Labelled by marker and colour: names beside this panel would push its column apart."""
    for place, row in enumerate(shares.itertuples()):
        look = palette[row.method]
        axes.bar(place, row.value, color=look.colour, alpha=0.35)
        axes.vlines(place, row.low, row.high, color=look.colour, linewidth=1.2)
        axes.plot(place, row.value, color=look.colour, marker=look.marker, label=row.method)
    axes.axhline(1, color=palette["interchange"].colour, linewidth=1.4)
    axes.axhline(0, color=GREY, linewidth=0.6)
    axes.set(xticks=[], xlabel="Method", ylabel="Share of interchange's effect")
