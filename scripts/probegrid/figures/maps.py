"""Maps of regions and layers: the effect of an intervention, and each cell's verdict."""

from collections.abc import Sequence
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
from probegrid.figures.style import METRIC_LABELS, VERDICT_LOOKS, ems, house_style, wrap
from probegrid.scores.tidy import UNTOUCHED
from probegrid.verdicts.verdict import BOOTSTRAP

MOST_PANELS = 24
_SIGNED = "surprisal_change"
_VALUE_SIZE = 0.8
_ROW, _ASIDE, _WORD = 1.6, 6, 9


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
        words = {region: f"{region} “{word}”" for region, word in data.example.items() if word}
        names = [wrap(words.get(region, region), 14) for region in regions]
        row_height = 0.7 + 1.25 * max(name.count("\n") + 1 for name in names)
        wanted = (3.1 if signed else 2.5) * len(data.layers)
        width = max(16, wanted) if len(subsets) == 1 else min(max(22, wanted), 34)
        size = width + 1, max(12, row_height * len(regions)) + 5
        columns = 2 if len(subsets) == 4 else 3
        page = Page(data, len(subsets), columns, size, aside=max(map(ems, names)) + 11)
        facts = {s: f"{_baseline(data, s)}, {size_label(select(rows, subset=s))}" for s in subsets}
        panels = page.panels([] if whole else [f"{s}\n{text}" for s, text in facts.items()])
        # Zero stays in the middle of a signed scale, even when nothing changed.
        reach = float(rows["value"].abs().max()) or 1
        scale = Normalize(-reach, reach) if signed else Normalize(0, 1)
        colours = "RdBu_r" if signed else data.style.colormap
        for place, (axes, subset) in enumerate(zip(panels, subsets, strict=True)):
            own = select(rows, subset=subset)
            values = np.array([by_layer(select(own, region=region), data) for region in regions])
            axes.imshow(values, cmap=colours, norm=scale, aspect="auto", interpolation="nearest")
            label_axes(axes, page, names if place % page.columns == 0 else [], regions)
        bar = colour_bar(panels[page.columns - 1], page, gap=2 if whole else 1)
        bar.set_label(METRIC_LABELS[data.metric])
        baseline = 0 if signed else _untouched(data, data.metric, "all")
        if whole and baseline is not None:
            _mark_baseline(bar, baseline)
        figure = page.finish(f"{heading}. {facts['all']}" if whole else heading, {}, notes)
        for axes in panels:
            print_values(axes, page, regions)
        return figure


def _untouched(data: FigureData, metric: str, subset: str) -> float | None:
    rows = select(data.scores, method=UNTOUCHED, metric=metric, subset=subset)
    return None if rows.empty else float(rows["value"].iloc[0])


def _baseline(data: FigureData, subset: str) -> str:
    # The untouched model's change is zero by definition: its surprisal says more.
    if data.metric == _SIGNED and (bits := _untouched(data, "surprisal", subset)) is not None:
        return f"Untouched surprisal: {bits:.2f} bits"
    baseline = 0 if data.metric == _SIGNED else _untouched(data, data.metric, subset)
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
    """Each cell's verdict, with the example sentence across and the layers upwards."""
    sentence = data.sentence
    with house_style(data.style.font_size):
        labels = [f"{wrap(words, _WORD)}\n{wrap(region, _WORD)}" for region, words in sentence]
        widths = np.array([max(3, ems(label) + 1) for label in labels])
        lines = max(label.count("\n") + 1 for label in labels)
        page = Page(data, 1, 1, (widths.sum(), 0), aside=_ASIDE)
        upright = page.panel_width >= widths.sum()
        if not upright:
            labels = [f"{words} ({region})" if region else words for region, words in sentence]
            labels, widths = [wrap(label, 24) for label in labels], np.ones(len(labels))
        below = 1.25 * lines if upright else max(map(ems, labels))
        page.panel_height = max(13, _ROW * len(data.layers)) + below + 3.5
        (axes,) = page.panels()
        edges = np.concatenate([[0], np.cumsum(widths)])
        columns = [region for region, _ in sentence]
        for own in data.verdicts:
            column, row = columns.index(own.region), data.layers.index(own.layer)
            left, wide, look = edges[column], widths[column], VERDICT_LOOKS[own.verdict]
            axes.add_artist(Rectangle((left, row), wide, 1, fc=look.colour, ec="white"))
            middle = left + wide / 2, row + 0.5
            axes.text(*middle, look.sign, ha="center", va="center", color=look.ink, in_layout=False)
        axes.set_xticks(edges[:-1] + widths / 2, labels, rotation=0 if upright else 90)
        axes.set_yticks(np.arange(len(data.layers)) + 0.5, map(str, data.layers))
        axes.set(xlim=(0, edges[-1]), ylim=(0, len(data.layers)), ylabel=LAYER_LABEL)
        axes.set_xlabel("Example sentence, and its regions")
        axes.spines[:].set_visible(False)
        axes.tick_params(length=0)
        key = {f"{v.sign} {v.name}": Patch(fc=v.colour, ec="#999") for v in VERDICT_LOOKS.values()}
        resampled = any(own.basis == BOOTSTRAP for own in data.verdicts)
        remarks = ["By bootstrap bounds, whose error rate is not guaranteed."] if resampled else []
        return page.finish("Where the label is encoded, and where it is used", key, remarks)
