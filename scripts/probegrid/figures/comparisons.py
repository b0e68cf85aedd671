"""Figures that compare: one intervention with another, models, and probe scores with effects."""

from collections.abc import Mapping, Sequence
from itertools import product
from statistics import median

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from probegrid.figures.lines import (
    ESTIMATE,
    INTERVALS,
    Curves,
    align_scales,
    band,
    marker_size,
    shift,
)
from probegrid.figures.page import FigureData, Page, cells, empty_figure, natural_order, select
from probegrid.figures.style import (
    EFFECT_LABELS,
    GREY,
    METRIC_LABELS,
    Look,
    ems,
    house_style,
    looks,
    region_looks,
    samples,
)
from probegrid.sites import RESIDUAL
from probegrid.verdicts.effects import EFFECT, SHARE
from probegrid.verdicts.predictiveness import METRICS, Association, quoted, telling
from probegrid.verdicts.verdict import NOT_TESTED, USED, YES, Verdict

# Models are compared on the second set only in a study that has none of the first.
_MAIN = ["accuracy", "nmi", "error_share", "surprisal_change"]
_OTHERS = ["v_information", "codelength"]
_DEPTH = "Relative depth (layer / blocks)"
_SHORTER = "Codelength (bits; shorter to the right)"
_NONE = "No cell is shown to be used, so no statistic is given."
_STATISTICS = {"spearman": "ρ", "auc": "AUC"}


def methods_side_by_side(data: FigureData) -> Figure:
    """Each intervention's effect by region and layer, and last its share of interchange's."""
    heading = f"The effect of each intervention, {INTERVALS}"
    rows = cells(data, metric=EFFECT)
    shares = select(data.scores, metric=SHARE, region="")
    regions = [region for region in data.regions if region in set(rows["region"])]
    methods = list(rows["method"].unique())
    known = looks(dict.fromkeys([*data.methods, *methods]))
    palette = {method: known[method] for method in methods}
    with house_style(data.style.font_size):
        if not regions:
            return empty_figure(data, heading)
        titles = regions if shares.empty else [*regions, "All used cells"]
        page = Page(data, len(titles), 4, (23, 18))
        axes = page.panels(titles)
        label = next(EFFECT_LABELS[v.effect_metric] for v in data.verdicts if v.effect_metric)
        for own, region in zip(axes, regions, strict=False):
            Curves(own, page, label).estimates(select(rows, region=region), "method", palette)
        align_scales(axes[: len(regions)])
        for own in axes:
            own.locator_params(axis="y", nbins=5)
        if not shares.empty:
            _shares(axes[-1], shares, palette, page.panel_width - 6)
        return page.finish(heading, samples(palette))


def _shares(axes: Axes, shares: pd.DataFrame, palette: Mapping[str, Look], width: float) -> None:
    """The bars have names if those fit in `width` ems, and else only their markers and colours."""
    for place, row in enumerate(shares.itertuples()):
        look = palette[row.method]
        axes.bar(place, row.value, width=0.6, color=look.colour, alpha=0.35)
        axes.vlines(place, row.low, row.high, color=look.colour, linewidth=1.2)
        axes.plot(place, row.value, color=look.colour, marker=look.marker, label=row.method)
    axes.axhline(1, color=next(iter(palette.values())).colour, linewidth=1.4)
    axes.axhline(0, color=GREY, linewidth=0.6)
    names = list(shares["method"])
    fit = (max(map(ems, names)) + 0.5) * len(names) <= width
    axes.set_xticks(range(len(names) * fit), names * fit)
    axes.set(xlim=(-0.6, len(names) - 0.4), xlabel="Method", ylabel="Share of interchange's effect")


def models_side_by_side(data: FigureData) -> Figure:
    """Each model's scores on relative depth, with a panel for each method and region."""
    heading = f"Models on relative depth, {INTERVALS}"
    rows = select(data.scores, subset="all").dropna(subset="layer")
    inside = not rows["component"].isin([RESIDUAL]).any()
    rows = rows if inside else select(rows, component=RESIDUAL)
    main = rows["metric"].isin(_MAIN)
    estimated = ~rows["method"].isin(rows["method"][main]) & rows["metric"].isin(["restored"])
    rows = rows[main | estimated if (main | estimated).any() else rows["metric"].isin(_OTHERS)]
    if inside:  # A layer has many heads or components.
        heading += ". Each layer is shown by its strongest cell"
        rows = rows.sort_values("value", key=abs, ascending=False)
        rows = rows.drop_duplicates(["model", "method", "metric", "region", "layer"]).sort_index()
    groups = list(dict.fromkeys(zip(rows["method"], rows["metric"], strict=True)))
    regions = [region for region in data.regions if region in set(rows["region"])]
    with house_style(data.style.font_size):
        if not groups:
            return empty_figure(data, heading)
        page = Page(data, len(regions), 4, (21 if len(regions) > 1 else 34, 17))
        grid = [(method, metric, region) for method, metric in groups for region in regions]
        panels = page.panels([f"{region}: {data.title_of(method)}" for method, _, region in grid])
        palette = looks(data.blocks)
        size = marker_size(page, rows.groupby("model")["layer"].nunique().max())
        for axes, (method, metric, region) in zip(panels, grid, strict=True):
            alike = select(rows, method=method, metric=metric)
            for place, (model, look) in enumerate(palette.items()):
                if len(own := select(alike, region=region, model=model).sort_values("layer")):
                    depth = own["layer"].to_numpy(float) / data.blocks[model]
                    depth += shift(place, len(palette), 1 / max(6, *data.blocks.values()))
                    ends = own[ESTIMATE].to_numpy(float).T
                    band(axes, depth, ends, look, len(palette), label=model, lw=1.2, ms=size)
            if not axes.lines:
                axes.annotate("not tested", (0.5, 0.5), xycoords=axes, ha="center", va="center")
            bounded = np.ma.masked_invalid(alike[ESTIMATE].to_numpy(float))
            low, high = bounded.min(), bounded.max()
            margin = max(0.05 * (high - low), 0.01)
            label = "Test accuracy" if metric == "accuracy" else METRIC_LABELS[metric]
            axes.set(ylim=(low - margin, high + margin), ylabel=label, axisbelow=True)
            axes.set(xlim=(-0.06, 1.06), xticks=[0, 0.5, 1], xlabel=_DEPTH)
            # Left to the panel's height, the ticks would change after the layout is fixed.
            axes.locator_params(axis="y", nbins=5)
            axes.grid(axis="y", color="#E8E8E8", linewidth=0.6)
        return page.finish(heading, samples(palette))


def probe_vs_effect(data: FigureData) -> Figure:
    """Each cell's probe score against its effect, with a panel for each probe and metric."""
    heading = "Probe score against the effect of interchange; a point is one region at one layer"
    tested = [verdict for verdict in data.verdicts if verdict.used != NOT_TESTED]
    rows = cells(data, subset="all")
    metrics = [metric for metric in METRICS if metric in set(rows["metric"])]
    probes = natural_order(rows["method"].unique())
    with house_style(data.style.font_size):
        if not tested or not metrics:
            return empty_figure(data, heading)
        page = Page(data, len(metrics), len(metrics), (25, 21))
        grid = list(product(probes, metrics))
        found = telling(quoted(data.associations, tested))
        among_encoded = any(association.cells == "encoded" for association in found)
        aside = [verdict for verdict in tested if among_encoded and verdict.encoded != YES]
        panels = page.panels([_title(data, *panel, found) for panel in grid])
        for axes, (probe, metric) in zip(panels, grid, strict=True):
            _scatter(axes, data, tested, aside, probe, metric)
        regions, key = (
            {verdict.region for verdict in tested},
            samples(region_looks(data.regions), "none"),
        )
        key = {region: sample for region, sample in key.items() if region in regions}
        page.kinds["smallest effect"] = Line2D([], [], color=GREY, linestyle="--", linewidth=0.9)
        remark = "Filled points are used cells." if any(v.used == YES for v in tested) else _NONE
        if found:
            remark += " ρ is Spearman's, and AUC is for telling used cells from the others."
        if aside:
            remark += " Both leave out the faint cells, which are not shown to encode the label."
        return page.finish(heading, key, [remark])


def _title(data: FigureData, probe: str, metric: str, associations: Sequence[Association]) -> str:
    matching = [a for a in associations if (a.method, a.metric) == (probe, metric)]
    over = [
        f", {a.n} {'encoded' if a.cells == 'encoded' else 'tested'} cells" for a in matching[:1]
    ]
    facts = [
        f"{_STATISTICS[a.statistic]} = {a.value:z.2f} [{a.low:z.2f}, {a.high:z.2f}]"
        for a in matching
    ]
    return "\n".join(["".join([data.title_of(probe), *over]), *facts]).replace("-", "−")


def _scatter(
    axes: Axes,
    data: FigureData,
    tested: Sequence[Verdict],
    aside: Sequence[Verdict],
    probe: str,
    metric: str,
) -> None:
    rows = cells(data, method=probe, metric=metric, subset="all")
    scores = {(row.region, row.layer): row.value for row in rows.itertuples()}
    points: dict[tuple[str, bool, bool], list[tuple[float, float]]] = {}
    for v in tested:
        if (score := scores.get((v.region, v.layer))) is not None:
            kind = v.region, v.verdict == USED, v in aside
            points.setdefault(kind, []).append((score, v.effect))
    size, palette = 0.6 * data.style.font_size, region_looks(data.regions)
    for (region, used, faint), members in points.items():
        colour, marker = palette[region]
        (dots,) = axes.plot(*zip(*members, strict=True), ls="none", color=colour, label=region)
        dots.set(marker=marker, markersize=size, fillstyle="full" if used else "none")
        dots.set(alpha=0.3 if faint else 1, markeredgewidth=0.6)
    smallest = median(v.threshold for v in tested)
    reversed_ = any(verdict.effect < -smallest for verdict in tested)
    for level in [smallest, -smallest] if reversed_ else [smallest]:
        axes.axhline(level, color=GREY, linestyle="--", linewidth=0.9, zorder=0)
    label = _SHORTER if metric == "codelength" else METRIC_LABELS[metric]
    axes.set(xlabel=label, ylabel=EFFECT_LABELS[tested[0].effect_metric])
    axes.locator_params(nbins=5)
    axes.xaxis.set_inverted(metric == "codelength")
