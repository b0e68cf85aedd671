"""Steering's effect and cost against its strength, and the matrices of transfer."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from probegrid.figures.lines import ESTIMATE
from probegrid.figures.maps import colour_bar
from probegrid.figures.page import FigureData, Page, empty_figure
from probegrid.figures.style import (
    GREY,
    METRIC_LABELS,
    Look,
    ems,
    house_style,
    looks,
    samples,
    wrap,
)
from probegrid.scores.directions import (
    COST,
    NUMBERS,
    RANDOM,
    STEERING,
    TRANSFER,
    WRONG_WAY,
    reference,
)
from probegrid.scores.frames import read_table
from probegrid.sites import RESIDUAL, Site

_PLACE = ["region", "layer", "component", "head"]
_REGIONS, _MOST_PRINTED = 2, 8


def at_cell(rows: pd.DataFrame, cell: Site) -> pd.DataFrame:
    """Returns one cell's rows."""
    return rows[(rows[_PLACE] == list(cell)).all(axis=1)]


def steering_metric(rows: pd.DataFrame) -> str:
    """Returns the best measure of an effect that the rows have."""
    known = set(rows["metric"][np.isfinite(rows["low"])])
    return next((name for name in ("restored", "log_odds") if name in known), "surprisal_change")


def _by_region(rows: pd.DataFrame) -> list[Site]:
    """Each region's cell with the largest mean, the largest first."""
    means = (
        rows.groupby(_PLACE, sort=False)["value"]
        .mean()
        .abs()
        .sort_values(ascending=False, kind="stable")
    )
    best = {place[0]: Site(*place) for place in reversed(means.index)}
    return sorted(best.values(), key=list(means.index).index)


def steered_cells(rows: pd.DataFrame) -> list[Site]:
    """Returns each region's cell where steering does most, the strongest first."""
    rows = rows[(rows["method"] != RANDOM) & (rows["subset"] == "all")]
    if rows.empty:
        return []
    chosen = (rows["strength"] == reference(rows["strength"])) & (
        rows["metric"] == steering_metric(rows)
    )
    return _by_region(rows[chosen])


def transfer_cells(rows: pd.DataFrame) -> list[Site]:
    """Returns each region's cell where the directions do most in their own sources."""
    own = (rows["from"] == rows["to"]) & (rows["subset"] == "all")
    return _by_region(rows[own & (rows["metric"] == steering_metric(rows))])


def _title(cell: Site) -> str:
    part = cell.unit or f"layer {cell.layer}" + f" ({cell.component})" * (
        cell.component != RESIDUAL
    )
    return f"{cell.region}, {part}"


def steering(data: FigureData) -> Figure:
    """The effect, the cost and the share that moves the wrong way, at each region's best cell."""
    rows = read_table(data.files[STEERING], NUMBERS).query("subset == 'all'")
    cells, heading = steered_cells(rows)[:_REGIONS], "Steering toward the twin's label"
    with house_style(data.style.font_size):
        if not cells:
            return empty_figure(data, heading)
        effect = steering_metric(rows)
        labels = {
            effect: METRIC_LABELS[effect],
            COST: "Cost (KL, nats)",
            WRONG_WAY: "Share moved the wrong way",
        }
        method = rows["method"].iloc[0]
        name = f"the {method.removeprefix('steer_')} direction".replace("das", "DAS")
        palette = looks([name]) | {"a random one as long": Look(GREY, "x")}
        page = Page(data, 3, 3, (20, 17))
        panels = iter(page.panels([_title(cell) for cell in cells for _ in labels]))
        for cell in cells:
            here = at_cell(rows, cell)
            for (metric, label), axes in zip(labels.items(), panels, strict=False):
                for kind, (colour, marker) in zip((method, RANDOM), palette.values(), strict=True):
                    line = here[(here["method"] == kind) & (here["metric"] == metric)]
                    line = line[line["strength"] != 0] if metric == WRONG_WAY else line
                    value, low, high = line[ESTIMATE].to_numpy(float).T
                    axes.plot(line["strength"], value, color=colour, marker=marker)
                    axes.fill_between(line["strength"], low, high, color=colour, alpha=0.18, lw=0)
                axes.set(xlabel="Strength", ylabel=wrap(label, 14))
        remark = "Each region is shown where steering does most. Bands are 95% intervals."
        return page.finish(heading, samples(palette), [remark])


def transfer(data: FigureData) -> Figure:
    """For the probes' accuracy and for each direction's effect, a matrix of sources by targets."""
    rows = read_table(data.files[TRANSFER], NUMBERS).query("subset == 'all'")
    cells, heading = transfer_cells(rows)[:_REGIONS], "Transfer: fitted on one, scored on another"
    with house_style(data.style.font_size):
        if not cells:
            return empty_figure(data, heading)
        names = list(dict.fromkeys([*rows["from"], *rows["to"]]))
        rows = rows[rows["metric"].isin(["accuracy", steering_metric(rows)])]
        kinds = list(dict.fromkeys(zip(rows["method"], rows["metric"], strict=True)))
        ticks, printed = [wrap(name, 9) for name in names], len(names) <= _MOST_PRINTED
        side, margin = len(names) * (5.6 if printed else 1.6), max(map(ems, ticks))
        tall = len(names) * (3.4 if printed else 1.6)
        page = Page(
            data,
            len(kinds),
            3,
            (side + margin + 10, max(13, tall + (5 if printed else margin + 3))),
        )
        shown = [(cell, *kind) for cell in cells for kind in kinds]
        titles = [
            f"{method}{' probe' * (metric == 'accuracy')}: {_title(cell)}"
            for cell, method, metric in shown
        ]
        for axes, (cell, method, metric) in zip(page.panels(titles), shown, strict=True):
            here = at_cell(rows, cell)
            here = here[(here["method"] == method) & (here["metric"] == metric)]
            values = here.pivot(index="from", columns="to", values="value").reindex(
                index=names, columns=names
            )
            most = max(1, here["value"].abs().max())
            least, most = (0, 1) if metric == "accuracy" else (-most, most)
            axes.imshow(
                values.to_numpy(float),
                cmap=data.style.colours(signed=True),
                vmin=least,
                vmax=most,
                aspect="auto",
            )
            for row in here.to_dict("records") if printed else ():
                text = f"{row['value']:z.2f}\n[{row['low']:z.2f}, {row['high']:z.2f}]".replace(
                    "-", "−"
                )
                ink = (
                    "white" if abs((row["value"] - least) / (most - least) - 0.5) > 0.3 else "black"
                )
                place = names.index(row["to"]), names.index(row["from"])
                axes.text(
                    *place,
                    text,
                    ha="center",
                    va="center",
                    color=ink,
                    size=0.75 * data.style.font_size,
                )
            upright = printed and margin < 5.4
            axes.set_xticks(range(len(names)), ticks, rotation=0 if upright else 90)
            axes.set_yticks(range(len(names)), ticks)
            axes.set(xlabel="Scored on", ylabel="Fitted on")
            axes.spines[:].set_visible(False)
            colour_bar(axes, page, 0.6).set_label(wrap(METRIC_LABELS[metric], max(10, tall)))
        remark = "Each region is shown where the diagonal's effect is largest, with 95% intervals."
        return page.finish(heading, {}, [remark])
