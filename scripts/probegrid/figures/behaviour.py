"""A behaviour study's figures: accuracy by suite, and surprisal along the sentence."""

from collections.abc import Mapping, Sequence
from math import ceil
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from probegrid.figures.lines import ESTIMATE
from probegrid.figures.page import FigureData, Page, empty_figure, natural_order, select, size_label
from probegrid.figures.style import Look, ems, house_style, looks, samples, wrap
from probegrid.scores.intervals import AMOUNT, mean_intervals

MOST_PANELS = 36
_ROWS_A_PANEL = 36
_MEAN = "Mean over suites"
_BARS = "bars are 95% intervals"
_NAME, _REGION, _CONDITION = 28, 7.4, 12  # The most room for each, in ems.
_MOST_CHARACTERS = 24
_ROUND = range(-2, 4)  # In words.


def mean_surprisals(path: Path) -> pd.DataFrame:
    """Each region's mean over the items of a `surprisals.tsv.gz` that have tokens in it.

    The columns are suite, condition, region, text (the first item's), value, low, high and n.
    """
    table = pd.read_csv(path, sep="\t", dtype=str, na_filter=False, usecols=range(6))
    rows = []
    for names, group in table.groupby(["suite", "condition", "region"], sort=False):
        filled = group[(group["text"].str.strip() != "") & (group["surprisal"] != "")]
        if filled.empty:  # It keeps the region's place in the sentence.
            rows.append((*names, "", np.nan, np.nan, np.nan, 0))
            continue
        found = mean_intervals(
            {"": (filled["surprisal"].to_numpy(float), AMOUNT)}, np.arange(len(filled))
        )
        rows.append((*names, group["text"].iloc[0], *found[""], len(filled)))
    return pd.DataFrame(rows, columns=["suite", "condition", "region", "text", *ESTIMATE, "n"])


def round_critical(path: Path, critical: Mapping[str, str]) -> pd.DataFrame:
    """As `mean_surprisals` for a `words.tsv.gz`, with the words round each suite's critical region.

    `region` is a word's distance from the first word of that region.
    """
    keys = ["suite", "item", "condition"]
    table = pd.read_csv(path, sep="\t", dtype=str, na_filter=False, usecols=range(7))
    table["position"] = table["position"].astype(int)
    inside = table["position"].where(table["region"] == table["suite"].map(critical))
    table["region"] = table["position"] - inside.groupby([table[key] for key in keys]).transform(
        "min"
    )
    rows = []
    for (suite, condition), words in table.groupby(["suite", "condition"], sort=False):
        for distance in _ROUND if suite in critical else ():
            near = words[(words["region"] == distance) & (words["surprisal"] != "")]
            bits, ends = near["surprisal"].to_numpy(float), (np.nan,) * 3
            if len(bits):
                ends = mean_intervals({"": (bits, AMOUNT)}, np.arange(len(bits)))[""]
            first = "".join(near["word"][near["item"] == words["item"].iloc[0]])
            name = f"{distance:+}".replace("-", "−") if distance else critical[suite]
            rows.append((suite, condition, name, first, *ends, len(bits)))
    return pd.DataFrame(rows, columns=["suite", "condition", "region", "text", *ESTIMATE, "n"])


def words(data: FigureData) -> Figure:
    """Each condition word by word round the critical region, from `round_critical`."""
    by_suite = dict(list(select(data.scores).groupby("suite")))
    with house_style(data.style.font_size):
        if not by_suite:
            return empty_figure(data, "Surprisal word by word")
        shown = natural_order(by_suite)[:MOST_PANELS]
        page = _line_plots(data, {s: data.scores[data.scores["suite"] == s] for s in shown})
        remark = "Words count from the critical region's first. Those shown are one item's."
        return page.finish(f"Mean surprisal word by word; {_BARS}", {}, [remark])


def effects(data: FigureData) -> Figure:
    """Each comparison's effect in bits, from the rows of a `predictions.tsv`."""
    rows = select(data.scores, metric="effect")
    with house_style(data.style.font_size):
        if rows.empty:
            return empty_figure(data, "Effects")
        names = (
            rows["formula"]
            if rows["suite"].nunique() == 1
            else rows["suite"] + ": " + rows["formula"]
        )
        rows = rows.assign(suite=names, series="")
        page, _ = _dot_plot(data, rows, list(dict.fromkeys(names)), "Effect (bits)")
        for axes in page.figure.axes:
            axes.axvline(0, color="black", linewidth=0.8)
        heading = f"Each prediction's effect, {size_label(rows)} items; {_BARS}"
        return page.finish(heading, {}, ["An effect is positive where the prediction holds."])


def suite_accuracy(data: FigureData) -> Figure:
    """Each suite's accuracy, with a point for each model if the scores have a column `model`."""
    rows = select(data.scores, metric="accuracy")
    names = rows["subset"].map(lambda s: _MEAN if s == "all" else s.removeprefix("suite="))
    suites = natural_order(set(names[rows["subset"] != "all"]))
    with house_style(data.style.font_size):
        if not suites:
            return empty_figure(data, "Accuracy by suite")
        sizes = size_label(rows[rows["subset"] != "all"])
        heading = f"Accuracy by suite, {sizes} items{' each' * (len(suites) > 1)}; {_BARS}"
        rows = rows.assign(suite=names, series=rows.get("model", ""))
        order = [_MEAN, *suites] if len(suites) > 1 else suites
        page, palette = _dot_plot(data, rows, order, "Accuracy (share of items)")
        for axes in page.figure.axes:
            axes.set(xlim=(-0.03, 1.03), xticks=[0, 0.25, 0.5, 0.75, 1])
            axes.set_xticklabels(["0", "", "0.5", "", "1"])
        return page.finish(heading, samples(palette, "none") if "model" in rows else {})


def surprisal(data: FigureData) -> Figure:
    """Mean surprisal along the sentence, with a panel a suite and a line a condition.

    `data.scores` is what `mean_surprisals` returns. Suites with no regions have nothing to draw
    along, so a study of only those gets each condition's surprisal of the whole sentence.
    """
    # Nothing predicts a first token that follows no start token, and the table has 0 for it.
    unscored = data.scores["high"] == 0
    scores = data.scores.assign(value=data.scores["value"].mask(unscored))
    by_suite = dict(list(scores.groupby("suite")))
    divided = [s for s in natural_order(by_suite) if len(_regions(by_suite[s])) > 1]
    with house_style(data.style.font_size):
        if not by_suite:
            return empty_figure(data, "Surprisal")
        if not divided:
            rows = select(data.scores.assign(series=data.scores["condition"]))
            page, palette = _dot_plot(data, rows, natural_order(by_suite), "Surprisal (bits)")
            heading = f"Mean surprisal of the whole sentence; {_BARS}"
            return page.finish(heading, samples(palette, "none"))
        shown, remarks = divided[:MOST_PANELS], ["The words are those of a suite's first item."]
        if unscored.any():
            remarks.append("With no start token, a first word is not scored, and is left out.")
        if len(shown) < len(by_suite):
            which = "the first that have regions" if divided != shown else "those with regions"
            remarks.append(f"{len(shown)} of {len(by_suite)} suites are shown: {which}.")
        page = _line_plots(data, {suite: by_suite[suite] for suite in shown})
        return page.finish(f"Mean surprisal along the sentence; {_BARS}", {}, remarks)


def _dot_plot(
    data: FigureData, rows: pd.DataFrame, suites: Sequence[str], quantity: str
) -> tuple[Page, dict[str, Look]]:
    """A row for each suite, with a point and its interval for each `series`, in long columns."""
    palette = looks(rows["series"].unique())
    names = [wrap(suite, _NAME) for suite in suites]
    count = ceil(len(suites) / _ROWS_A_PANEL)
    length = ceil(len(suites) / count)
    lines = max(name.count("\n") + 1 for name in names)
    row_height = max(0.2 + 1.25 * lines, 0.3 + 0.5 * len(palette))
    size = max(map(ems, names)) + (30 if count == 1 else 20), row_height * length + 4.5
    page = Page(data, count, 3, size)
    page.columns = max(1, min(page.columns, int(page.width // (max(map(ems, names)) + 12))))
    panels = page.panels([""] * count)
    for axes, start in zip(panels, range(0, len(suites), length), strict=True):
        shown = suites[start : start + length]
        for place, (series, look) in enumerate(palette.items()):
            table = rows[rows["series"] == series].drop_duplicates("suite").set_index("suite")
            value, low, high = table.reindex(shown)[ESTIMATE].to_numpy(float).T
            y = np.arange(len(shown)) + 0.8 * ((place + 0.5) / len(palette) - 0.5)
            axes.hlines(y, low, high, color=look.colour, linewidth=1)
            axes.plot(value, y, ls="none", color=look.colour, marker=look.marker, label=series)
        for row in range(0, len(shown), 2):
            axes.axhspan(row - 0.5, row + 0.5, color="#F2F2F2", linewidth=0, zorder=0)
        axes.set_yticks(range(len(shown)), names[start : start + length])
        axes.set(ylim=(length - 0.5, -0.5), xlabel=quantity, axisbelow=True)
        axes.grid(axis="x", color="#D8D8D8", linewidth=0.6)
        axes.tick_params(axis="y", length=0)
        axes.spines["left"].set_visible(False)
        axes.locator_params(axis="x", nbins=4)
        if axes is not panels[0]:
            axes.sharex(panels[0])
    if suites[0] == _MEAN:
        panels[0].get_yticklabels()[0].set_fontweight("bold")
    return page, palette


def _line_plots(data: FigureData, suites: Mapping[str, pd.DataFrame]) -> Page:
    """A panel for each suite. Its regions' labels are turned only if they do not fit upright."""
    words = [_first_words(table) for table in suites.values()]
    keys = [
        [wrap(name, _CONDITION) for name in of_suite["condition"].unique()]
        for of_suite in suites.values()
    ]
    beside = max(ems(name) for key in keys for name in key) + 9
    width = max(26, _REGION * max(map(len, words))) + beside
    page = Page(data, len(suites), 2 if width < 56 else 1, (width, 0))
    rooms = [(page.panel_width - beside) / len(word) for word in words]
    upright = min(rooms) >= 0.7 * _REGION
    labels = [
        [
            f"{wrap(r, room - 0.8)}\n{wrap(w, room - 0.8)}" if upright else f"{r} {w}"
            for r, w in labels
        ]
        for room, labels in zip(rooms, words, strict=True)
    ]
    below = max(
        1.25 * (t.count("\n") + 1) if upright else ems(t) for label in labels for t in label
    )
    tallest = max(sum(1.3 * name.count("\n") + 1.7 for name in key) for key in keys)
    page.panel_height = max(14, tallest) + below + 2
    panels = page.panels(
        [f"{suite} (n = {of_suite['n'].max():,})" for suite, of_suite in suites.items()]
    )
    for axes, table, ticks, key in zip(panels, suites.values(), labels, keys, strict=True):
        palette = looks(table["condition"].unique())
        _lines(axes, table, palette)
        axes.set_xticks(range(len(ticks)), ticks, rotation=0 if upright else 90)
        handles = list(samples(palette).values())
        axes.legend(handles, key, loc="upper left", bbox_to_anchor=(1, 1), handlelength=1.8)
    return page


def _lines(axes: Axes, table: pd.DataFrame, palette: Mapping[str, Look]) -> None:
    regions = _regions(table)
    for place, (condition, look) in enumerate(palette.items()):
        of_condition = select(table, condition=condition)
        # Side by side, since conditions are equal up to the region where they first differ.
        x = of_condition["region"].map(regions.index) + 0.4 * ((place + 0.5) / len(palette) - 0.5)
        axes.vlines(x, of_condition["low"], of_condition["high"], color=look.colour, linewidth=0.8)
        (line,) = axes.plot(x, of_condition["value"], linewidth=1.1, label=condition, clip_on=False)
        line.set(color=look.colour, marker=look.marker, in_layout=False)
    axes.set(xlim=(-0.5, len(regions) - 0.5), ylabel="Surprisal (bits)", axisbelow=True)
    axes.set_ylim(bottom=0)
    axes.locator_params(axis="y", nbins=5)
    axes.grid(axis="y", color="#E8E8E8", linewidth=0.6)


def _regions(table: pd.DataFrame) -> list[str]:
    """A suite's regions in sentence order, less those that are always empty."""
    filled = set(select(table)["region"])
    return [region for region in table["region"].unique() if region in filled]


def _first_words(table: pd.DataFrame) -> list[tuple[str, str]]:
    """Each region's name, and in quotes its words in the first item. Both are cut short."""
    words = table[table["text"] != ""].drop_duplicates("region").set_index("region")["text"]
    return [(_cut(r), f"“{_cut(words[r])}”" if r in words else "") for r in _regions(table)]


def _cut(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _MOST_CHARACTERS else text[: _MOST_CHARACTERS - 1].rstrip() + "…"
