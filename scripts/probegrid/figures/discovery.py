"""A search's figures: its circuit, faithfulness against size, the best units and their values."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import FancyBboxPatch, Patch, PathPatch
from matplotlib.path import Path
from matplotlib.ticker import NullLocator

from probegrid.figures.layers import lay_out, with_nodes
from probegrid.figures.page import FigureData, Page, empty_figure
from probegrid.figures.style import GREY, ems, house_style, looks, region_looks, samples, wrap
from probegrid.scores.frames import read_table
from probegrid.scores.searches import (
    CIRCUIT,
    ENOUGH,
    FAITHFULNESS,
    NUMBERS,
    SUMMARY,
    UNITS,
    VALUES,
    Faithfulness,
    Summary,
    label,
)

HELPS, HINDERS = "#B2182B", "#2166AC"
_UNITS, _MOST_LABELS = 20, 8
_CURVE = [name for name in Faithfulness._fields if name != "ablation"]
_METRICS = {"log_odds": "log odds", "probability": "P(wrong) − P(right)"}


def region_colours(
    edges: pd.DataFrame, order: Sequence[str]
) -> dict[str, tuple[float, float, float]]:
    """Returns a colour for each region at which a sender acts, pale enough to lie behind text."""
    regions = sorted(
        set(edges["region"]), key=lambda region: ([*order, region].index(region), region)
    )
    pale = {
        r: 0.35 * np.array(to_rgb(look.colour)) + 0.65
        for r, look in region_looks(sorted(regions)).items()
    }
    return {region: tuple(pale[region].tolist()) for region in regions}


def line_widths(edges: pd.DataFrame) -> dict[tuple[str, str], tuple[float, float]]:
    """Returns the summed score between two nodes and a width from 0 to 1, the weakest first."""
    scores = edges.groupby(["unit", "node"])["score"].sum().sort_values(key=np.abs)
    widest = scores.abs().quantile(0.97) or 1  # One edge often dwarfs all others.
    return {ends: (score, min(1, abs(score) / widest) ** 0.5) for ends, score in scores.items()}


def graph(data: FigureData) -> Figure:
    """The chosen circuit from the input up, with each node in the colour of its region."""
    summary = Summary.load(data.files[SUMMARY])
    edges = with_nodes(read_table(data.files[CIRCUIT], NUMBERS))
    heading = f"The circuit: {summary.kept:,} of {summary.units:,} edges"
    with house_style(data.style.font_size):
        if edges.empty:
            return empty_figure(data, heading, ["No chosen edge joins the input to the output."])
        layout, region_of = lay_out(edges), dict(zip(edges["unit"], edges["region"], strict=True))
        colours = region_colours(edges, data.regions)
        width, height = layout.size
        page = Page(data, 1, 1, (width + 2, height + 2))
        (axes,) = page.panels()
        spare, shrunk = max(0, page.width - width - 2) / 2, min(1, page.width / (width + 2))
        axes.set(xlim=(-0.5 - spare, width + 0.5 + spare), ylim=(-0.5, height + 0.5))
        axes.set_axis_off()
        for ends, (score, share) in line_widths(edges).items():
            points = layout.curves[ends]
            curve = Path(points, [Path.MOVETO] + [Path.CURVE4] * (len(points) - 1))
            colour = HELPS if score > 0 else HINDERS
            look = {"lw": 0.3 + 4 * share**1.5, "alpha": 0.25 + 0.65 * share}
            axes.add_patch(PathPatch(curve, fill=False, ec=colour, capstyle="butt", **look))
        for name, (x, y, wide, high) in layout.nodes.items():
            style = "square,pad=0" if name.startswith("MLP") else "round,pad=0,rounding_size=0.6"
            face = colours.get(region_of.get(name, ""), "white")
            corner = x - wide / 2, y - high / 2
            axes.add_patch(FancyBboxPatch(corner, wide, high, style, fc=face, lw=0.6, zorder=3))
            size = 0.95 * shrunk * data.style.font_size
            axes.text(x, y, name, ha="center", va="center_baseline", size=size, zorder=4)
        key: dict[str, Artist] = {
            f"acts at {r}": Patch(fc=c, ec="black", lw=0.6) for r, c in colours.items()
        }
        key["helps the right answer"] = Line2D([], [], color=HELPS, lw=2.5)
        key["works against it"] = Line2D([], [], color=HINDERS, lw=2.5)
        remark = (
            "A wider line has a larger score. It sums the edges into a head's query, key and value."
        )
        cut = [f"Only the {len(edges)} strongest edges are drawn."] * (len(edges) < summary.kept)
        return page.finish(heading, key, [remark, *cut])


def faithfulness(data: FigureData) -> Figure:
    """Faithfulness against size under each ablation, beside random circuits."""
    summary, rows = Summary.load(data.files[SUMMARY]), read_table(data.files[FAITHFULNESS], _CURVE)
    names = {"twin": "others from the twin", "mean": "others mean-ablated"}
    palette = looks(names.values())
    with house_style(data.style.font_size):
        page = Page(data, 1, 1, (38, 21))
        (axes,) = page.panels()
        for ablation, (colour, marker) in zip(names, palette.values(), strict=True):
            curve = rows[rows["ablation"] == ablation]
            low, high = (curve[end].clip(-10, 10) for end in ("low", "high"))
            axes.fill_between(curve["size"], low, high, color=colour, alpha=0.18, lw=0)
            axes.plot(curve["size"], curve["faithfulness"], color=colour, marker=marker)
            axes.plot(curve["size"], curve["random"], color=colour, ls=":")
        key: dict[str, Artist] = {
            **samples(palette),
            "random circuits": Line2D([], [], color=GREY, ls=":"),
        }
        if data.untrained_files:
            curve = read_table(data.untrained_files[FAITHFULNESS], _CURVE).query(
                "ablation == 'twin'"
            )
            if len(curve := curve[np.isfinite(curve["low"])]):
                (key["random weights"],) = axes.plot(
                    curve["size"], curve["faithfulness"], "k--", lw=1
                )
        axes.axhline(ENOUGH, color=GREY, lw=0.6)
        key["the chosen size"] = axes.axvline(summary.size, color="black", lw=0.6)
        seen = rows[["faithfulness", "random"]].to_numpy(float)
        seen = seen[np.isfinite(seen)].clip(-1, 2)
        axes.set(xscale="log", xlabel=f"{summary.over.capitalize()} in the circuit")
        axes.set(ylabel="Faithfulness (whole model = 1)")
        axes.set_ylim(seen.min(initial=0) - 0.08, seen.max(initial=1) + 0.08)
        sizes = sorted(set(rows["size"].astype(int)))
        sizes = sizes[:: 1 + len(sizes) // 10]
        axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
        axes.xaxis.set_minor_locator(NullLocator())
        items = f"{summary.tested_on:,} {'held-out items' if summary.held_out else 'items'}"
        heading = f"Faithfulness on {items}, with 95% intervals; the line across is {ENOUGH}"
        return page.finish(heading, key)


def units(data: FigureData) -> Figure:
    """The best units' scores beside their exact effects."""
    summary, rows = Summary.load(data.files[SUMMARY]), read_table(data.files[UNITS], NUMBERS)
    rows = rows.head(_UNITS)
    names = [*map(label, rows["unit"], rows["receiver"])]
    kinds = {"score": NUMBERS[:3], "exact effect": NUMBERS[4:]}
    palette = looks(kind for kind, columns in kinds.items() if rows[columns[0]].notna().any())
    with house_style(data.style.font_size):
        page = Page(data, 1, 1, (30, 5 + 1.5 * len(rows)), aside=max(map(ems, names)))
        (axes,) = page.panels()
        for shift, (kind, (colour, marker)) in enumerate(palette.items()):
            value, low, high = rows[list(kinds[kind])].to_numpy(float).T
            places = np.arange(len(rows)) + 0.3 * shift - 0.15
            axes.hlines(
                places,
                np.where(np.isfinite(low), low, value),
                np.where(np.isfinite(high), high, value),
                colour,
                lw=1,
            )
            axes.plot(value, places, color=colour, marker=marker, ls="none")
        axes.axvline(0, color=GREY, lw=0.6)
        axes.set_yticks(range(len(rows)), names)
        metric = _METRICS.get(summary.metric, summary.metric)
        axes.set(ylim=(len(rows) - 0.4, -0.6), xlabel=f"Change in {metric} with the twin's values")
        heading = f"The {len(rows)} {summary.over} of largest score, with 95% intervals"
        return page.finish(heading, samples(palette, "none"))


def values(data: FigureData) -> Figure:
    """The best units' values in each sentence by label, and the tokens that they promote."""
    summary, rows = Summary.load(data.files[SUMMARY]), read_table(data.files[VALUES], ["value"])
    heading = f"The values of the best {summary.over}, a dot for each sentence"
    with house_style(data.style.font_size):
        if rows.empty:
            return empty_figure(data, heading)
        palette = looks(sorted(rows["label"].value_counts().index[:_MOST_LABELS]))
        firsts = rows.drop_duplicates("unit").to_dict("records")
        titles = [
            f"{r['unit']} at {r['region']}\n+ {r['promotes']}\n− {r['suppresses']}" for r in firsts
        ]
        page = Page(data, len(titles), 2, (30, 4 + 1.6 * len(palette)))
        spread = np.random.default_rng(0)
        for axes, first in zip(page.panels(titles), firsts, strict=True):
            of_unit = rows[rows["unit"] == first["unit"]]
            for place, (name, (colour, marker)) in enumerate(palette.items()):
                found = of_unit["value"][of_unit["label"] == name]
                heights = place + spread.uniform(-0.25, 0.25, len(found))
                axes.plot(found, heights, color=colour, marker=marker, ls="none", ms=2.5, alpha=0.6)
            axes.set_yticks(range(len(palette)), [wrap(name, 10) for name in palette])
            axes.set(ylim=(len(palette) - 0.5, -0.5), xlabel="Value")
        remark = "By the logit lens, a higher value promotes (+) and suppresses (−) these tokens."
        return page.finish(heading, {}, [remark])
