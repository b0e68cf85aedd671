"""A study's models side by side, on relative depth."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from probegrid.figures.curves import handle
from probegrid.figures.lettering import house_style
from probegrid.figures.page import Page, empty_figure
from probegrid.figures.palette import Look, looks
from probegrid.figures.selection import select
from probegrid.figures.sheet import Sheet

_QUANTITIES = {
    "accuracy": "Test accuracy",
    "nmi": "NMI (0 to 1)",
    "error_share": "Error share (0 to 1)",
    "surprisal_change": "Surprisal change (bits)",
}
# Drawn only for a study that has none of the above.
_OTHERS = {"v_information": "V-information (bits)", "codelength": "Codelength (bits)"}


def models_side_by_side(sheet: Sheet, blocks: Mapping[str, int]) -> Figure:
    """The scores have a `model` column. A panel is one region under one probe or intervention."""
    heading = "Models on relative depth; bands are 95% intervals"
    rows = select(sheet.scores, subset="all").dropna(subset="layer")
    labels = _QUANTITIES if rows["metric"].isin(list(_QUANTITIES)).any() else _OTHERS
    rows = rows[rows["metric"].isin(list(labels))]
    groups = list(dict.fromkeys(zip(rows["method"], rows["metric"], strict=True)))
    regions = [region for region in sheet.regions if region in set(rows["region"])]
    with house_style(sheet.style.font_size):
        if not groups:
            return empty_figure(sheet, heading)
        page = Page(sheet, len(regions), 4, (21 if len(regions) > 1 else 34, 17))
        grid = [(method, metric, region) for method, metric in groups for region in regions]
        panels, palette = page.panels(len(groups)), looks(blocks)
        page.name(panels, [f"{region}: {method}" for method, _, region in grid])
        for axes, (method, metric, region) in zip(panels, grid, strict=True):
            own = select(rows, method=method, metric=metric)
            _draw(axes, select(own, region=region), blocks, palette)
            low, high = own["low"].min(), own["high"].max()
            margin = max(0.05 * (high - low), 0.01)
            axes.set(ylim=(low - margin, high + margin), ylabel=labels[metric])
        return page.finish(heading, [(model, handle(look)) for model, look in palette.items()])


def _draw(
    axes: Axes, rows: pd.DataFrame, blocks: Mapping[str, int], palette: Mapping[str, Look]
) -> None:
    for model, look in palette.items():
        own = select(rows, model=model).sort_values("layer")
        depth, colour = own["layer"].to_numpy(float) / blocks[model], look.colour
        if len(own):
            axes.plot(depth, own["value"], color=colour, marker=look.marker, label=model, lw=1.2)
            axes.fill_between(depth, own["low"], own["high"], color=colour, alpha=0.16, lw=0)
        if len(own) == 1:
            axes.vlines(depth, own["low"], own["high"], color=colour, linewidth=1)
    if rows.empty:
        axes.text(0.5, 0.5, "not tested", ha="center", va="center", transform=axes.transAxes)
    axes.set(xlim=(-0.04, 1.04), xticks=[0, 0.5, 1], xlabel="Relative depth (layer / blocks)")
    # Left to the panel's height, the ticks would change after the layout has made room for them.
    axes.locator_params(axis="y", nbins=5)
    axes.grid(axis="y", color="#E8E8E8", linewidth=0.6)
    axes.set_axisbelow(True)
