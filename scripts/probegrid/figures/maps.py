"""Maps of regions and layers: the effect of an intervention, and each cell's verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import cast

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colorbar import Colorbar
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle
from matplotlib.transforms import Affine2DBase, ScaledTranslation, blended_transform_factory

from probegrid.figures.page import (
    LAYER_LABEL,
    FigureData,
    Page,
    by_layer,
    cells,
    empty_figure,
    largest_subsets,
    layer_ticks,
    select,
    size_label,
)
from probegrid.figures.style import (
    EFFECT_LABELS,
    METRIC_LABELS,
    ems,
    house_style,
    verdict_key,
    verdict_look,
    wrap,
)
from probegrid.scores.tidy import UNTOUCHED
from probegrid.verdicts.verdict import BOOTSTRAP, NOT_TESTED

MOST_PANELS = 24
_SIGNED = "surprisal_change"
_CHANGES = (_SIGNED, "restored")
_VALUE_SIZE = 0.8


def intervention(data: FigureData) -> Figure:
    """A heat map of `data.method` on all test items, with the untouched model on its bar."""
    rows = cells(data, method=data.method, metric=data.metric, subset="all")
    return _heat_maps(data, rows, ["all"], [])


def intervention_subsets(data: FigureData) -> Figure:
    """A heat map of `data.method` for each subset, all on one colour scale."""
    rows = cells(data, method=data.method, metric=data.metric)
    rows = rows[rows["subset"] != "all"]
    subsets, count = largest_subsets(rows, MOST_PANELS), rows["subset"].nunique()
    remark = f"The {MOST_PANELS} largest of {count} subsets are shown."
    remarks = [remark] if count > MOST_PANELS else []
    return _heat_maps(data, rows[rows["subset"].isin(subsets)], subsets, remarks)


def _heat_maps(
    data: FigureData, rows: pd.DataFrame, subsets: list[str], notes: list[str]
) -> Figure:
    signed, whole = data.metric == _SIGNED, subsets == ["all"]
    heading = f"Intervention: {data.method}{'' if whole else ', by subset'}"
    with house_style(data.style.font_size):
        if rows.empty:
            reasons = [f"Out of reach: {', '.join(data.out_of_reach)}."]
            return empty_figure(data, heading, reasons if data.out_of_reach else [])
        shown = {*rows["region"], *data.out_of_reach}
        regions = [region for region in data.regions if region in shown]
        if absent := [region for region in data.regions if region not in shown]:
            notes = [*notes, f"Not intervened on: {', '.join(absent)}."]
        # The example belongs to one subset, and would mislead beside the others.
        names = _row_names(regions, data.example if whole else {})
        row_height = 0.7 + 1.25 * max(name.count("\n") + 1 for name in names)
        wanted = (3.1 if signed else 2.5) * len(data.layers)
        width = max(16, wanted) if len(subsets) == 1 else min(max(22, wanted), 34)
        size = width + 1, max(12, row_height * len(regions)) + 5
        columns = 2 if len(subsets) == 4 else 3
        page = Page(data, len(subsets), columns, size, aside=max(map(ems, names)) + 11)
        facts = {s: f"{_baseline(data, s)}, {size_label(select(rows, subset=s))}" for s in subsets}
        panels = page.panels([] if whole else [f"{s}\n{text}" for s, text in facts.items()])
        # Zero stays in the middle of a signed scale, even when nothing changed.
        largest = float(rows["value"].abs().max()) or 1
        scale = Normalize(-largest, largest) if signed else Normalize(0, 1)
        if data.metric not in METRIC_LABELS:  # A plug-in's metric may have any range.
            values = select(data.scores, metric=data.metric, subset="all")["value"]
            scale = Normalize(values.min(), values.max())
        elif data.metric == "restored":
            scale = Normalize(min(0, rows["value"].min()), max(1, rows["value"].max()))
        colours = data.style.colours(signed)
        for place, (axes, subset) in enumerate(zip(panels, subsets, strict=True)):
            of_subset = select(rows, subset=subset)
            values = np.array(
                [by_layer(select(of_subset, region=region), data) for region in regions]
            )
            axes.imshow(values, cmap=colours, norm=scale, aspect="auto", interpolation="nearest")
            label_axes(axes, page, names if place % page.columns == 0 else [], regions)
        bar = colour_bar(panels[page.columns - 1], page, gap=2 if whole else 1)
        bar.set_label(METRIC_LABELS.get(data.metric, data.metric))
        baseline = 0 if data.metric in _CHANGES else _untouched(data, data.metric, "all")
        if whole and baseline is not None:
            _mark_baseline(bar, baseline)
        figure = page.finish(f"{heading}. {facts['all']}" if whole else heading, {}, notes)
        for axes in panels:
            print_values(axes, page, regions)
        return figure


def _row_names(regions: Sequence[str], example: Mapping[str, str]) -> list[str]:
    return [wrap(f"{r} “{example[r]}”" if example.get(r) else r, 14) for r in regions]


def _untouched(data: FigureData, metric: str, subset: str) -> float | None:
    rows = select(data.scores, method=UNTOUCHED, metric=metric, subset=subset)
    return None if rows.empty else float(rows["value"].iloc[0])


def _baseline(data: FigureData, subset: str) -> str:
    # The untouched model's change is zero by definition: its surprisal says more.
    if data.metric == _SIGNED and (bits := _untouched(data, "surprisal", subset)) is not None:
        return f"Untouched surprisal: {bits:.2f} bits"
    baseline = 0 if data.metric in _CHANGES else _untouched(data, data.metric, subset)
    return "Untouched: not scored" if baseline is None else f"Untouched: {baseline:.3f}"


def colour_bar(axes: Axes, page: Page, gap: float) -> Colorbar:
    """A bar as tall as the panel and one em wide, `gap` ems to its right."""
    edge = ScaledTranslation(1, 0, cast(Affine2DBase, axes.transAxes))
    frame = blended_transform_factory(page.figure.dpi_scale_trans + edge, axes.transAxes)
    place = axes.inset_axes((gap * page.em, 0, page.em, 1), transform=frame)
    return page.figure.colorbar(axes.images[0], cax=place)


def _mark_baseline(bar: Colorbar, baseline: float) -> None:
    for colour, width in (("white", 3), ("black", 1)):
        bar.ax.axhline(baseline, color=colour, linewidth=width)
    low, high = bar.ax.get_ylim()
    place = (baseline - low) / (high - low)
    align = "bottom" if place < 0.25 else "top" if place > 0.75 else "center"
    # On the side away from the ticks, where it cannot cover one.
    bar.ax.text(-0.2, baseline, "untouched", rotation=90, ha="right", va=align, size="small")


def label_axes(axes: Axes, page: Page, names: Sequence[str], regions: Sequence[str]) -> None:
    """Put the layers across a map and the regions' `names` down it. Hatch those out of reach."""
    layers = sorted(page.data.layers)
    ticks = layer_ticks(layers, range(len(layers)), page.panel_width - 1)
    axes.set_xticks(list(ticks), list(ticks.values()))
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel=LAYER_LABEL, ylabel="Region" if names else "")
    axes.spines[:].set_visible(False)
    axes.tick_params(length=2)
    across, backing = len(layers), {"facecolor": "white", "linewidth": 0, "pad": 1}
    for row, region in enumerate(regions):
        if region in page.data.out_of_reach:
            band = Rectangle((-0.5, row - 0.5), across, 1, hatch="////", linewidth=0)
            axes.add_patch(band).set(facecolor="white", edgecolor="#BBBBBB")
            axes.text((across - 1) / 2, row, "out of reach", ha="center", va="center", bbox=backing)


def print_values(axes: Axes, page: Page, regions: Sequence[str]) -> None:
    """Print the values if every one fits in its cell, and a dash where one is missing."""
    image = axes.images[0]
    values: np.ndarray = np.ma.array(image.get_array()).filled(np.nan)
    cell = axes.get_position().width * page.width / values.shape[1]
    digits = 2 if np.all(np.abs(values[np.isfinite(values)]) < 10) else 1
    texts = [[f"{value:z.{digits}f}".replace("-", "−") for value in row] for row in values]
    fits = max(ems(text) for row in texts for text in row) * _VALUE_SIZE + 0.4 <= cell
    size = _VALUE_SIZE * page.data.style.font_size
    dark = image.to_rgba(values)[..., :3] @ (0.299, 0.587, 0.114) < 0.5
    for (row, column), value in np.ndenumerate(values):
        missing = np.isnan(value)
        if regions[row] not in page.data.out_of_reach and (fits or missing):
            text = "–" if missing else texts[row][column]
            colour = "white" if dark[row, column] and not missing else "black"
            axes.text(column, row, text, ha="center", va="center", size=size, color=colour)


def verdict_map(data: FigureData) -> Figure:
    """Each cell's verdict and its effect, laid out as the heat maps are."""
    regions = [region for region in data.regions if any(v.region == region for v in data.verdicts)]
    tested, layers = [v for v in data.verdicts if v.used != NOT_TESTED], sorted(data.layers)
    effects = {v.cell: f"{v.effect:z.2f}".replace("-", "−") for v in tested}
    with house_style(data.style.font_size):
        names = _row_names(regions, data.example)
        cell = _VALUE_SIZE * max(map(ems, [*effects.values(), "0.00"])) + 0.4
        row_height = 0.5 + 1.25 * max(2, *(name.count("\n") + 1 for name in names))
        size = max(16, (cell + 0.4) * len(layers)) + 1, row_height * len(regions) + 4
        # A verdict already says which cells are out of reach, so none is hatched.
        page = Page(replace(data, out_of_reach=()), 1, 1, size, aside=max(map(ems, names)) + 4)
        (axes,) = page.panels()
        fits = bool(effects) and cell * len(layers) <= page.panel_width
        for v in data.verdicts:
            x, y, look = layers.index(v.layer), regions.index(v.region), verdict_look(v)
            axes.add_artist(Rectangle((x - 0.5, y - 0.5), 1, 1, fc=look.colour, ec="white"))
            text = f"{look.sign}\n{effects[v.cell]}" if fits and v.cell in effects else look.sign
            shown = axes.text(x, y, text, ha="center", va="center", color=look.ink, in_layout=False)
            shown.set_fontsize(_VALUE_SIZE * data.style.font_size)
        axes.set(xlim=(-0.5, len(layers) - 0.5), ylim=(len(regions) - 0.5, -0.5))
        label_axes(axes, page, names, regions)
        looks = verdict_key(data.verdicts)
        key = {f"{look.sign} {look.name}": Patch(fc=look.colour, ec="#999") for look in looks}
        remarks = []
        if fits:
            measure = EFFECT_LABELS[tested[0].effect_metric].lower()
            remarks.append(f"Each number is the {measure} under interchange.")
        if any(v.basis == BOOTSTRAP for v in data.verdicts):
            remarks.append("By bootstrap bounds, whose error rate is not guaranteed.")
        encoded = "encoded, and where it is " * any(v.probe for v in data.verdicts)
        return page.finish(f"Where the label is {encoded}used", key, remarks)
