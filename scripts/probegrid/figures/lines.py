"""Probe scores by layer."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from probegrid.figures.curves import NEUTRAL, Curves, align_scales, handle
from probegrid.figures.lettering import ems, house_style, wrap
from probegrid.figures.page import Page, empty_figure, relabel
from probegrid.figures.palette import Look, looks, region_looks
from probegrid.figures.selection import cells, largest_subsets, natural_order, select, size_label
from probegrid.figures.sheet import Sheet

MOST_LINES = 10
_PROBES = {"linear": "Linear probe", "mlp": "MLP probe", "kmeans": "k-means"}
_BANDS = "bands are 95% intervals"


@dataclass(frozen=True)
class _Quantity:
    """What a panel shows. The mappings take a metric to the kind of line that it is drawn as."""

    metric: str
    label: str
    references: dict[str, str] = field(default_factory=dict)
    companions: dict[str, str] = field(default_factory=dict)


_FLOOR = {"majority": "majority floor"}
_ACCURACY = "Test accuracy (share correct)"


def probe_accuracy(sheet: Sheet) -> Figure:
    """Test accuracy and V-information: a line a region, a row of panels a probe."""
    # With several regions, a second line for each would bury the first.
    training = {"train_accuracy": "training accuracy"} if len(sheet.regions) == 1 else {}
    accuracy = _Quantity("accuracy", _ACCURACY, _FLOOR, training)
    information = _Quantity("v_information", "V-information (bits)")
    return _by_region(sheet, "Probe accuracy", [accuracy, information])


def codelength(sheet: Sheet) -> Figure:
    """The online codelength, against the codes that ignore the states."""
    codes = {"uniform_codelength": "uniform code", "majority_codelength": "majority code"}
    length = _Quantity("codelength", "Codelength (bits)", codes)
    return _by_region(sheet, "Online codelength (lower is easier to decode)", [length])


def selectivity(sheet: Sheet) -> Figure:
    """Accuracy on the task and on its control, and their difference."""
    accuracy = _Quantity("accuracy", _ACCURACY, _FLOOR, {"control_accuracy": "control task"})
    difference = _Quantity("selectivity", "Selectivity (task − control)")
    return _by_region(sheet, "Probe selectivity", [accuracy, difference])


def nmi(sheet: Sheet) -> Figure:
    """How well clusters of span vectors match the phrase types."""
    heading = "Normalised mutual information of clusters and phrase types"
    return _by_region(sheet, heading, [_Quantity("nmi", "NMI (0 to 1)")])


def _by_region(sheet: Sheet, heading: str, quantities: Sequence[_Quantity]) -> Figure:
    rows = cells(sheet, subset="all")
    quantities = [quantity for quantity in quantities if quantity.metric in set(rows["metric"])]
    shown = rows[rows["metric"].isin([quantity.metric for quantity in quantities])]
    methods = natural_order(shown["method"].unique())
    with house_style(sheet.style.font_size):
        if not methods:
            return empty_figure(sheet, heading)
        page = Page(sheet, len(quantities), len(quantities), (29, 21))
        grid = [(method, quantity) for method in methods for quantity in quantities]
        axes = page.panels(len(methods))
        page.name(axes, [_PROBES.get(method, method) for method, _ in grid])
        panels = [
            _region_panel(own, page, method, quantity)
            for own, (method, quantity) in zip(axes, grid, strict=True)
        ]
        for column in range(len(quantities)):
            align_scales(panels[column :: len(quantities)])
        key: list[tuple[str, Artist]] = [
            (region, handle(look))
            for region, look in region_looks(sheet.regions).items()
            if region in set(shown["region"])
        ]
        return page.finish(f"{heading}; {_BANDS}", key + _kinds(panels))


def _region_panel(axes: Axes, page: Page, method: str, quantity: _Quantity) -> Curves:
    sheet, metric = page.sheet, quantity.metric
    panel = Curves(axes, sheet, quantity.label, page.panel_width)
    rows, palette = cells(sheet, method=method, subset="all"), region_looks(sheet.regions)
    panel.estimates(select(rows, metric=metric), "region", palette)
    for region, look in palette.items():
        for other, kind in quantity.companions.items():
            panel.companion(kind, select(rows, region=region, metric=other), look)
        panel.untrained(look, method=method, region=region, subset="all", metric=metric)
    panel.published(NEUTRAL, metric, "all")
    for other, kind in quantity.references.items():
        panel.reference(kind, select(rows, metric=other), "region", palette)
    return panel


def _kinds(panels: Sequence[Curves]) -> list[tuple[str, Artist]]:
    return list({kind: line for panel in panels for kind, line in panel.key.items()}.items())


def probe_subsets(sheet: Sheet) -> Figure:
    """Accuracy on each subset: a line a value, a panel an annotation column, region and probe."""
    heading = "Probe accuracy by subset"
    rows = cells(sheet, metric="accuracy")
    rows = rows[rows["subset"] != "all"]
    with house_style(sheet.style.font_size):
        if rows.empty:
            return empty_figure(sheet, heading)
        columns = dict(list(rows.groupby(rows["subset"].map(lambda s: s.partition("=")[0]))))
        palettes = {
            column: looks(largest_subsets(own, MOST_LINES)) for column, own in columns.items()
        }
        labels = {
            subset: _subset_label(subset, rows) for own in palettes.values() for subset in own
        }
        remarks = [
            f"{column}: the {MOST_LINES} largest of {count} subsets are shown."
            for column, own in columns.items()
            if (count := own["subset"].nunique()) > MOST_LINES
        ]
        titles = {column: wrap(column, 16) for column in palettes}
        keys = [[titles[column], *map(labels.get, palettes[column])] for column in palettes]
        tallest = max(sum(1.3 * str(text).count("\n") + 1.7 for text in key) for key in keys)
        widest = max(ems(text) for text in [*labels.values(), *titles.values()]) + 5

        regions = [region for region in sheet.regions if region in set(rows["region"])]
        methods = natural_order(rows["method"].unique())
        groups = [(method, column) for method in methods for column in palettes]
        size_in_ems = (32 if len(regions) == 1 else 22, max(21, tallest + 5))
        page = Page(sheet, len(regions), 4, size_in_ems, aside=widest)
        grid = [(method, column, region) for method, column in groups for region in regions]
        axes = page.panels(len(groups))
        page.name(axes, [f"{_PROBES.get(m, m)}, {region}, by {c}" for m, c, region in grid])
        panels = [
            _subset_panel(own, page, method, region, palettes[column])
            for own, (method, column, region) in zip(axes, grid, strict=True)
        ]
        align_scales(panels)
        for row_end, (_, column) in zip(
            axes[page.columns - 1 :: len(regions)], groups, strict=True
        ):
            lines = [handle(look) for look in palettes[column].values()]
            legend = row_end.legend(
                lines, [""] * len(lines), loc="upper left", bbox_to_anchor=(1, 1)
            )
            legend.set_title(titles[column])
            relabel(legend, [labels[subset] for subset in palettes[column]])
        return page.finish(f"{heading}; {_BANDS}", _kinds(panels), remarks)


def _subset_label(subset: str, rows: pd.DataFrame) -> str:
    value = subset.partition("=")[2] or "(empty)"
    return wrap(f"{value} ({size_label(select(rows, subset=subset))})", 16)


def _subset_panel(
    axes: Axes, page: Page, method: str, region: str, palette: dict[str, Look]
) -> Curves:
    panel = Curves(axes, page.sheet, _ACCURACY, page.panel_width)
    rows = cells(page.sheet, method=method, region=region)
    panel.estimates(select(rows, metric="accuracy"), "subset", palette)
    columns = {subset.partition("=")[0] for subset in rows["subset"] if subset != "all"}
    for subset, look in palette.items():
        panel.untrained(look, method=method, region=region, subset=subset, metric="accuracy")
        # Papers give a bare value, such as `2`, which is unambiguous beside a single column.
        bare = [subset.partition("=")[2]] if len(columns) == 1 else []
        panel.published(look, "accuracy", subset, *bare)
    panel.reference("majority floor", select(rows, metric="majority"), "subset", palette)
    return panel
