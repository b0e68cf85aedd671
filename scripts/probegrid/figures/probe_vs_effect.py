"""Each cell's probe score against its causal effect."""

from collections.abc import Sequence

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from probegrid.figures.lettering import house_style
from probegrid.figures.page import Page, empty_figure
from probegrid.figures.palette import GREY, region_looks
from probegrid.figures.selection import cells, natural_order
from probegrid.figures.sheet import Sheet
from probegrid.figures.verdict_looks import EFFECT_LABELS
from probegrid.verdicts.predicting import Association
from probegrid.verdicts.table import NOT_TESTED, USED, Verdict

_METRICS = {
    "accuracy": "Test accuracy (share correct)",
    "v_information": "V-information (bits)",
    "codelength": "Codelength (bits; shorter to the right)",
}
_STATISTICS = {"spearman": "ρ", "auc": "AUC"}


def probe_vs_effect(
    sheet: Sheet, verdicts: Sequence[Verdict], associations: Sequence[Association]
) -> Figure:
    """A point a cell, a panel a metric, and a row of panels a probe."""
    heading = "Probe score against the effect of interchange; a point is one region at one layer"
    tested = [own for own in verdicts if own.used != NOT_TESTED]
    rows = cells(sheet, subset="all")
    metrics = [metric for metric in _METRICS if metric in set(rows["metric"])]
    probes = natural_order(rows["method"].unique())
    with house_style(sheet.style.font_size):
        if not tested or not metrics:
            return empty_figure(sheet, heading)
        page = Page(sheet, len(metrics), len(metrics), (25, 21))
        grid = [(probe, metric) for probe in probes for metric in metrics]
        panels = page.panels(len(probes))
        page.name(panels, [_title(*own, associations) for own in grid])
        for axes, (probe, metric) in zip(panels, grid, strict=True):
            _scatter(axes, sheet, tested, probe, metric)
        key: list[tuple[str, Artist]] = [
            (region, Line2D([], [], color=look.colour, marker=look.marker, linestyle="none"))
            for region, look in region_looks(sheet.regions).items()
            if any(own.region == region for own in tested)
        ]
        key.append(("smallest effect", Line2D([], [], color=GREY, linestyle="--", linewidth=0.9)))
        remark = "Filled points are used cells. ρ is Spearman's, and AUC is for telling them apart."
        return page.finish(heading, key, [remark])


def _title(probe: str, metric: str, associations: Sequence[Association]) -> str:
    facts = [
        f"{_STATISTICS[a.statistic]} = {a.value:z.2f} [{a.low:z.2f}, {a.high:z.2f}]"
        for a in associations
        if a.question == (probe, metric, "all")
    ]
    return "\n".join([f"{probe} probe", *facts]).replace("-", "−")


def _scatter(axes: Axes, sheet: Sheet, tested: Sequence[Verdict], probe: str, metric: str) -> None:
    rows = cells(sheet, method=probe, metric=metric, subset="all")
    scores = {(row.region, row.layer): row.value for row in rows.itertuples()}
    for region, look in region_looks(sheet.regions).items():
        for used in (False, True):
            points = [
                (scores[region, own.layer], own.effect)
                for own in tested
                if own.region == region
                and (own.verdict == USED) == used
                and (region, own.layer) in scores
            ]
            if points:
                axes.plot(
                    *zip(*points, strict=True),
                    linestyle="none",
                    color=look.colour,
                    marker=look.marker,
                    markersize=0.6 * sheet.style.font_size,
                    fillstyle="full" if used else "none",
                    label=region,
                )
    smallest = tested[0].smallest_effect
    reversed_ = any(own.effect < -smallest for own in tested)
    for level in [smallest, -smallest] if reversed_ else [smallest]:
        axes.axhline(level, color=GREY, linestyle="--", linewidth=0.9, zorder=0)
    axes.set(xlabel=_METRICS[metric], ylabel=EFFECT_LABELS[tested[0].effect_metric])
    axes.locator_params(nbins=5)
    axes.xaxis.set_inverted(metric == "codelength")
