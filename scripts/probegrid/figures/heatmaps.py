"""The effect of an intervention in each cell: regions down, layers across."""

from collections.abc import Sequence
from typing import cast

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colorbar import Colorbar
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.transforms import Affine2DBase, ScaledTranslation, blended_transform_factory

from probegrid.figures.lettering import ems, house_style, wrap
from probegrid.figures.page import LAYER_LABEL, Page, empty_figure, layer_ticks
from probegrid.figures.selection import by_layer, cells, largest_subsets, select, size_label
from probegrid.figures.sheet import Sheet
from probegrid.scores.tidy import UNTOUCHED

MOST_PANELS = 24
_SIGNED = "surprisal_change"
_QUANTITIES = {
    "p_error": "P(wrong answer)",
    "error_share": "Error share (0 to 1)",
    _SIGNED: "Surprisal change (bits)",
}
_VALUE_SIZE = 0.8


def intervention(sheet: Sheet, method: str, metric: str) -> Figure:
    """One heat map, of all test items, with the untouched model marked on its colour bar."""
    rows = cells(sheet, method=method, metric=metric, subset="all")
    return _heat_maps(sheet, rows, ["all"], metric, f"Intervention: {method}", [])


def intervention_subsets(sheet: Sheet, method: str, metric: str) -> Figure:
    """A heat map for each subset, all on one colour scale."""
    rows = cells(sheet, method=method, metric=metric)
    rows = rows[rows["subset"] != "all"]
    subsets, count = largest_subsets(rows, MOST_PANELS), rows["subset"].nunique()
    remark = f"The {MOST_PANELS} largest of {count} subsets are shown."
    remarks = [remark] if count > MOST_PANELS else []
    rows = rows[rows["subset"].isin(subsets)]
    return _heat_maps(sheet, rows, subsets, metric, f"Intervention: {method}, by subset", remarks)


def _heat_maps(
    sheet: Sheet,
    rows: pd.DataFrame,
    subsets: Sequence[str],
    metric: str,
    heading: str,
    remarks: list[str],
) -> Figure:
    with house_style(sheet.style.font_size):
        if rows.empty:
            reasons = [f"Out of reach: {', '.join(sheet.out_of_reach)}."]
            return empty_figure(sheet, heading, reasons if sheet.out_of_reach else [])
        shown = {*rows["region"], *sheet.out_of_reach}
        regions = [region for region in sheet.regions if region in shown]
        if absent := [region for region in sheet.regions if region not in shown]:
            remarks = [*remarks, f"Not intervened on: {', '.join(absent)}."]
        names = [_row_name(sheet, region) for region in regions]
        row_height = 0.7 + 1.25 * max(name.count("\n") + 1 for name in names)
        across = len(sheet.layers)
        wanted = (3.1 if metric == _SIGNED else 2.5) * across
        width = max(16, wanted) if len(subsets) == 1 else min(max(22, wanted), 34)
        page = Page(
            sheet,
            len(subsets),
            2 if len(subsets) == 4 else 3,
            (width + 1, max(12, row_height * len(regions)) + 5),
            aside=max(map(ems, names)) + 11,
        )
        panels = page.panels()
        # Zero stays in the middle of a signed scale, even when nothing changed.
        reach = float(rows["value"].abs().max()) or 1
        scale = Normalize(-reach, reach) if metric == _SIGNED else Normalize(0, 1)
        colours = "RdBu_r" if metric == _SIGNED else sheet.style.colormap
        titles = []
        for place, (axes, subset) in enumerate(zip(panels, subsets, strict=True)):
            own = select(rows, subset=subset)
            values = np.array([by_layer(select(own, region=region), sheet) for region in regions])
            axes.imshow(values, cmap=colours, norm=scale, aspect="auto", interpolation="nearest")
            _label_axes(axes, page, names if place % page.columns == 0 else [])
            _hatch_unreachable(axes, page, regions)
            facts = f"{_baseline_statement(sheet, metric, subset)}, {size_label(own)}"
            titles.append(facts if subset == "all" else f"{subset}\n{facts}")
        if subsets == ["all"]:
            heading = f"{heading}. {titles[0]}"
        else:
            page.name(panels, titles)
        bar = _colour_bar(panels[page.columns - 1], page, gap=2 if subsets == ["all"] else 1)
        bar.set_label(_QUANTITIES[metric])
        if subsets == ["all"]:
            _mark_baseline(bar, _baseline(sheet, metric, "all"))
        figure = page.finish(heading, [], remarks)
        for axes in panels:
            _print_values(axes, page, regions)
        return figure


def _row_name(sheet: Sheet, region: str) -> str:
    example = sheet.example.get(region)
    return wrap(f"{region} “{example}”" if example else region, 14)


def _baseline(sheet: Sheet, metric: str, subset: str) -> float | None:
    if metric == _SIGNED:
        return 0
    rows = select(sheet.scores, method=UNTOUCHED, metric=metric, subset=subset)
    return None if rows.empty else float(rows["value"].iloc[0])


def _baseline_statement(sheet: Sheet, metric: str, subset: str) -> str:
    # The untouched model's change is zero by definition: its surprisal says more.
    surprisal = _baseline(sheet, "surprisal", subset) if metric == _SIGNED else None
    if surprisal is not None:
        return f"Untouched surprisal: {surprisal:.2f} bits"
    baseline = _baseline(sheet, metric, subset)
    return "Untouched: not scored" if baseline is None else f"Untouched: {baseline:.3f}"


def _colour_bar(axes: Axes, page: Page, gap: float) -> Colorbar:
    """A bar as tall as the panel and one em wide, `gap` ems to its right."""
    edge = ScaledTranslation(1, 0, cast(Affine2DBase, axes.transAxes))
    frame = blended_transform_factory(page.figure.dpi_scale_trans + edge, axes.transAxes)
    place = axes.inset_axes((gap * page.em, 0, page.em, 1), transform=frame)
    return page.figure.colorbar(axes.images[0], cax=place)


def _mark_baseline(bar: Colorbar, baseline: float | None) -> None:
    if baseline is None:
        return
    for colour, width in (("white", 3), ("black", 1)):
        bar.ax.axhline(baseline, color=colour, linewidth=width)
    low, high = bar.ax.get_ylim()
    place = (baseline - low) / (high - low)
    align = "bottom" if place < 0.25 else "top" if place > 0.75 else "center"
    # On the side away from the ticks, where it cannot cover one.
    bar.ax.text(-0.2, baseline, "untouched", rotation=90, ha="right", va=align, size="small")


def _label_axes(axes: Axes, page: Page, names: Sequence[str]) -> None:
    layers = sorted(page.sheet.layers)
    ticks = layer_ticks(layers, range(len(layers)), page.panel_width - 1)
    axes.set_xticks(list(ticks), list(ticks.values()))
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel=LAYER_LABEL, ylabel="Region" if names else "")
    axes.spines[:].set_visible(False)
    axes.tick_params(length=2)


def _hatch_unreachable(axes: Axes, page: Page, regions: Sequence[str]) -> None:
    across = len(page.sheet.layers)
    for row, region in enumerate(regions):
        if region in page.sheet.out_of_reach:
            band = Rectangle((-0.5, row - 0.5), across, 1, hatch="////", linewidth=0)
            band.set(facecolor="white", edgecolor="#BBBBBB")
            axes.add_patch(band)
            backing = {"facecolor": "white", "linewidth": 0, "pad": 1}
            axes.text((across - 1) / 2, row, "out of reach", ha="center", va="center", bbox=backing)


def _print_values(axes: Axes, page: Page, regions: Sequence[str]) -> None:
    """Print the values if every one fits in its cell, and a dash where one is missing."""
    image = axes.images[0]
    values: np.ndarray = np.ma.array(image.get_array()).filled(np.nan)
    cell = axes.get_position().width * page.width / values.shape[1]
    digits = 2 if np.all(np.abs(values[np.isfinite(values)]) < 10) else 1
    texts = [[f"{value:z.{digits}f}".replace("-", "−") for value in row] for row in values]
    fits = max(ems(text) for row in texts for text in row) * _VALUE_SIZE + 0.4 <= cell
    size = _VALUE_SIZE * page.sheet.style.font_size
    dark = image.to_rgba(values)[..., :3] @ (0.299, 0.587, 0.114) < 0.5
    for (row, column), value in np.ndenumerate(values):
        missing = np.isnan(value)
        if regions[row] not in page.sheet.out_of_reach and (fits or missing):
            text = "–" if missing else texts[row][column]
            colour = "white" if dark[row, column] and not missing else "black"
            axes.text(column, row, text, ha="center", va="center", size=size, color=colour)
