"""Inside the block: maps of heads, components side by side, the circuit, and the logit lens."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.text import Text

from probegrid.figures.lines import ESTIMATE, band
from probegrid.figures.maps import MOST_PANELS, colour_bar, label_axes, print_values
from probegrid.figures.page import (
    LAYER_LABEL,
    FigureData,
    Page,
    by_layer,
    empty_figure,
    layer_ticks,
    select,
    size_label,
)
from probegrid.figures.style import GREY, METRIC_LABELS, ems, house_style, looks, wrap
from probegrid.sites import BY_UNIT, Site, place_of
from probegrid.verdicts.verdict import UNDECIDED, USED

_TOWARD, _AWAY = "#B2182B", "#2166AC"
_EDGES, _WIDEST, _MOST_ROWS = 8, 9, 40
_THROUGH_MLPS = "A path skips all other heads. One via MLPs includes whatever runs through them."


def _effects(data: FigureData) -> tuple[pd.DataFrame, str]:
    """The rows on all test items, in the best measure of an effect that they have."""
    for metric in ("restored", "log_odds", "surprisal_change"):
        if len(rows := select(data.scores, metric=metric, subset="all")):
            break
    return rows, metric


def _scale(rows: pd.DataFrame) -> Normalize:
    largest = float(rows["value"].abs().max()) or 1
    return Normalize(-largest, largest)


def _key(panels: Sequence[Axes], page: Page, metric: str) -> None:
    bar = colour_bar(panels[page.columns - 1], page, gap=1)
    bar.set_label(wrap(METRIC_LABELS[metric], page.panel_height - 2))


def components(data: FigureData) -> Figure:
    """A region × layer map of `data.method` for each component that is not a head's."""
    rows, metric = _effects(data)
    rows = rows[~rows["component"].isin(BY_UNIT)]
    heading = f"The effect of {data.method}, by component"
    with house_style(data.style.font_size):
        if rows.empty:
            return empty_figure(data, heading)
        shown = list(rows["component"].unique())
        regions = [region for region in data.regions if region in set(rows["region"])]
        names = [wrap(region, 14) for region in regions]
        size = max(16, min(2.9 * len(data.layers), 40)), max(7, 2.2 * len(regions)) + 4
        page = Page(data, len(shown), 1 + 2 * (size[0] < 22), size, max(map(ems, names)) + 10)
        panels = page.panels(shown)
        for place, (axes, component) in enumerate(zip(panels, shown, strict=True)):
            of_component = select(rows, component=component)
            values = np.array(
                [by_layer(select(of_component, region=region), data) for region in regions]
            )
            axes.imshow(
                values,
                cmap=data.style.colours(signed=True),
                norm=_scale(rows),
                aspect="auto",
                interpolation="none",
            )
            label_axes(axes, page, names if place % page.columns == 0 else [], regions)
        _key(panels, page, metric)
        figure = page.finish(f"{heading}; {size_label(rows)}", {})
        for axes in panels:
            print_values(axes, page, regions)
        return figure


def heads(data: FigureData) -> Figure:
    """A head × layer map of `data.method` for each region and component, on one scale."""
    rows, metric = _effects(data)
    rows = rows[rows["component"].isin(BY_UNIT)]
    unit = "neuron" if set(rows["component"]) == {"neuron"} else "head"
    heading = f"The effect of {data.title_of(data.method)}, by {unit}"
    with house_style(data.style.font_size):
        if rows.empty:
            return empty_figure(data, heading)
        strength = (
            rows["value"].abs().groupby([rows["component"], rows["region"]], sort=False).max()
        )
        top = (
            strength[strength > 0].nlargest(MOST_PANELS).index if strength.any() else strength.index
        )
        shown = [panel for panel in strength.index if panel in top][:MOST_PANELS]
        idle = [
            f"{component} at {region}" for component, region in strength.index.difference(shown)
        ]
        remarks = [f"Left out, with {'the least' if len(shown) == MOST_PANELS else 'no'} effect: "]
        remarks = [remarks[0] + ", ".join(idle) + "."] if idle else []
        remarks += [data.caveat] if data.caveat else []
        layers = sorted(rows["layer"].unique())
        numbers = {
            component: sorted({place_of(name)[1] for name in of_component["head"].unique()})
            for component, of_component in rows.groupby("component")
        }
        count = min(_MOST_ROWS, max(map(len, numbers.values())))
        if count < max(map(len, numbers.values())):
            remarks.append(f"Each panel has the {count} rows with the largest effects.")
        cell = 3.2 if len(shown) == 1 else 1.5
        size = max(12, cell * len(layers)) + 3, max(8, min(2, 0.8 * cell) * count) + 4
        page = Page(data, len(shown), 2 if len(shown) == 4 else 3, size, aside=9)
        panels = page.panels([f"{component} at {region}" for component, region in shown])
        used = [v for v in data.verdicts if v.verdict == USED and v.head]
        for axes, (component, region) in zip(panels, shown, strict=True):
            in_panel = select(rows, component=component, region=region)
            strongest = in_panel.sort_values("value", key=np.abs, ascending=False)["head"]
            listed = sorted([*dict.fromkeys(place_of(name)[1] for name in strongest)][:count])
            in_panel = in_panel[[place_of(name)[1] in listed for name in in_panel["head"]]]
            values = np.full((len(listed), len(layers)), np.nan)
            for name, layer, value in zip(
                in_panel["head"], in_panel["layer"], in_panel["value"], strict=True
            ):
                values[listed.index(place_of(name)[1]), layers.index(layer)] = value
            axes.imshow(
                values,
                cmap=data.style.colours(signed=True),
                norm=_scale(rows),
                aspect="auto",
                interpolation="none",
            )
            _label_units(
                axes, page, layers, listed, "Neuron (N)" if component == "neuron" else "Head (H)"
            )
            drawn = {(component, region, name) for name in in_panel["head"]}
            for v in (v for v in used if (v.component, v.region, v.head) in drawn):
                corner = layers.index(v.layer) - 0.5, listed.index(place_of(v.head)[1]) - 0.5
                axes.add_patch(Rectangle(corner, 1, 1, fill=False, lw=1.3, clip_on=False, zorder=3))
        _key(panels, page, metric)
        key = {"shown to be used": Rectangle((0, 0), 1, 1, fill=False, lw=1.3)} if used else {}
        figure = page.finish(f"{heading}; {size_label(rows)}", key, remarks)
        if len(panels) == 1:
            print_values(panels[0], page, [""] * len(listed))
            for text in [text for text in panels[0].texts if text.get_text() == "0.00"]:
                text.remove()
        return figure


def _label_units(
    axes: Axes, page: Page, layers: Sequence[int], numbers: Sequence[int], name: str
) -> None:
    across = layer_ticks([n - 1 for n in layers], range(len(layers)), page.panel_width - 3)
    down = layer_ticks(numbers, range(len(numbers)), 1.6 * (page.panel_height - 4))
    if numbers[-1] >= len(numbers):  # With gaps among them, each needs its label.
        down = dict(enumerate(map(str, numbers)))
    axes.set_xticks(list(across), list(across.values()))
    axes.set_yticks(list(down), list(down.values()))
    axes.set(xlabel="Block (L, from 0)", ylabel=name)
    axes.spines[:].set_visible(False)
    axes.tick_params(length=2)


def path_edges(claims: pd.DataFrame) -> pd.DataFrame:
    """Each path's strongest senders of those shown to have an effect, in their strongest region."""
    rows = claims.assign(size=claims["value"].abs())[claims["shown"] != UNDECIDED]
    mlps = "MLP" + (rows["layer"] - 1).astype(str)
    rows = rows.assign(head=rows["head"].where(rows["head"] != "", mlps))
    rows = rows.sort_values("size", ascending=False).drop_duplicates(["method", "head"])
    return rows.groupby("method").head(_EDGES)


def circuit(data: FigureData) -> Figure:
    """The heads that each path found, from the run's claims, with edges as wide as their effect."""
    rows, metric = _effects(data)
    rows = rows[rows["method"].isin(data.receivers)]
    edges, heading = path_edges(rows), "The circuit that the paths found"
    with house_style(data.style.font_size):
        if edges.empty:
            return empty_figure(data, heading, ["No path is shown to have an effect."])
        # From the left: paths into the lowest heads first, and those to the output last.
        ends = {m: data.receivers[m] for m in edges["method"].unique()}
        paths = sorted(ends, key=lambda m: max(map(_order, ends[m][1]), default=(np.inf, 0)))
        sent = [edges[edges["method"] == method].set_index("head") for method in paths]
        # A head is drawn again in each column where it sends or receives, so no edge crosses a box.
        present = zip(
            [*(set(edges.index) for edges in sent), set[str]()], ["", *paths], strict=True
        )
        columns = [
            sorted(senders.union(ends[left][1] if left else ()), key=_order)
            for senders, left in present
        ]
        across = 2 * len(paths) + bool(columns[-1])
        page = Page(data, 1, 1, (12 * across, 3.6 * max(3, *map(len, columns))))
        (axes,) = page.panels()
        axes.set(xlim=(-0.45, across - 0.6), ylim=(1, 0))
        axes.set_axis_off()
        boxes = {}
        for x, names in enumerate(columns):
            for y, name in enumerate(names):
                text = name
                if x < len(sent) and name in sent[x].index:
                    region, value = sent[x]["region"][name], sent[x]["value"][name]
                    text += f": {value:+.2f}\n".replace("-", "−") + wrap(f"at {region}", 9)
                boxes[x, name] = _box(axes, 2 * x, (y + 0.5) / len(names), text, "white")
        largest = float(edges["size"].max())
        for x, method in enumerate(paths):
            entry, receivers = ends[method]
            text = wrap(method.partition(":")[2], 8) + f"\n({entry})"
            end = _box(axes, 2 * x + 1, 0.5, text, "#EEEEEE")
            for name, value in sent[x]["value"].items():
                look = {
                    "color": _TOWARD if value > 0 else _AWAY,
                    "lw": _WIDEST * abs(value) / largest,
                }
                _join(axes, boxes[x, str(name)], end, alpha=0.75, **look)
            for name in receivers:
                _join(axes, end, boxes[x + 1, name], color=GREY, lw=1, ls=":")
        key = {
            "toward the twin's answer": Line2D([], [], color=_TOWARD, lw=3, alpha=0.75),
            "away from it": Line2D([], [], color=_AWAY, lw=3, alpha=0.75),
            "receives the path": Line2D([], [], color=GREY, lw=1, ls=":"),
        }
        remark = (
            f"Numbers and widths: {METRIC_LABELS[metric].lower()}. Each path has its {_EDGES} "
            "strongest senders of those shown to have an effect, where they send most."
        )
        return page.finish(f"{heading}; {size_label(rows)}", key, [remark, _THROUGH_MLPS])


def _order(name: str) -> tuple[int, int]:
    site = Site.named(name)
    return site.depth, site.number or 0


def _box(axes: Axes, x: float, y: float, text: str, colour: str) -> Text:
    frame = {"boxstyle": "round,pad=0.3", "fc": colour, "ec": "black", "lw": 0.7}
    return axes.text(x, y, text, ha="center", va="center", bbox=frame, zorder=3)


def _join(axes: Axes, start: Text, end: Text, **look: Any) -> None:
    """A curve that leaves and arrives level, and so stays clear of the boxes above and below."""
    (left, first), (right, last), share = (
        start.get_position(),
        end.get_position(),
        np.linspace(0, 1),
    )
    rise = np.clip((share - 0.3) / 0.45, 0, 1)
    axes.plot(
        left + share * (right - left), first + (last - first) * rise**2 * (3 - 2 * rise), **look
    )


def lens(data: FigureData) -> Figure:
    """The answers' log odds, or the one answer's surprisal, as read from each layer."""
    metric = "answer_log_odds" if (data.scores["metric"] == "log_odds").any() else "surprisal"
    rows = select(data.scores, metric=metric, subset="all").sort_values("layer")
    with house_style(data.style.font_size):
        page = Page(data, 1, 1, (34, 19))
        (axes,) = page.panels()
        layers = rows["layer"].to_numpy(int)
        band(axes, layers, rows[ESTIMATE].to_numpy(float).T, looks([metric])[metric])
        axes.axhline(0, color=GREY, linewidth=0.6)
        ticks = layer_ticks(layers.tolist(), layers.tolist(), page.panel_width - 5)
        axes.set_xticks(list(ticks), list(ticks.values()))
        axes.set(xlabel=LAYER_LABEL, ylabel=METRIC_LABELS[metric])
        heading = f"The logit lens; {size_label(rows)}, and the band is a 95% interval"
        return page.finish(heading, {})
