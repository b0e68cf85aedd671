"""A reading study's figures: time against surprisal, and the gain by layer, model or step."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from probegrid.behaviour.times import GAIN, TimesFit
from probegrid.figures.lines import ESTIMATE
from probegrid.figures.page import LAYER_LABEL, FigureData, Page, empty_figure, select, size_label
from probegrid.figures.style import GREY, ems, house_style, looks, samples, wrap
from probegrid.scores.intervals import AMOUNT, means_of

_BINS = 12
_GAIN_LABEL = "Gain (nats a word)"
_COLOUR = looks("a")["a"].colour


def binned_times(fit: TimesFit) -> pd.DataFrame:
    """Returns the mean `surprisal` and time in bins of equally many words."""
    words = np.flatnonzero(~np.isnan(fit.time + fit.surprisal))
    rows = [
        (fit.surprisal[part].mean(), *means.intervals(AMOUNT)[0], len(part))
        for part in np.array_split(words[np.argsort(fit.surprisal[words])], _BINS)
        if len(part) and (means := means_of(fit.time[part, None], fit.units[part]))
    ]
    return pd.DataFrame(rows, columns=["surprisal", *ESTIMATE, "n"])


def reading_time(data: FigureData) -> Figure:
    """Mean reading time against surprisal, from `binned_times`."""
    with house_style(data.style.font_size):
        if (rows := data.scores).empty:
            return empty_figure(data, "Reading time against surprisal")
        page = Page(data, 1, 1, (38, 20))
        (axes,) = page.panels()
        _points(axes, rows["surprisal"], rows)
        axes.set(xlabel="Surprisal (bits)", ylabel="Mean reading time (ms)")
        heading = f"Reading time against surprisal, {size_label(rows)} words a point"
        remark = "Bars are 95% intervals. Length and frequency are not held constant here."
        return page.finish(heading, {}, [remark])


def gain(data: FigureData) -> Figure:
    """The gain by the logit lens of each layer, beside that of the model's output."""
    rows = select(data.scores, metric=GAIN)
    with house_style(data.style.font_size):
        if rows.empty:
            return empty_figure(data, "Gain by layer")
        page, by_layer = Page(data, 1, 1, (38, 20)), rows[rows["layer"].notna()]
        (axes,), output = page.panels(), rows[rows["layer"].isna()].iloc[0]
        band = axes.axhspan(output["low"], output["high"], color=GREY, alpha=0.2, linewidth=0)
        line = axes.axhline(output["value"], color=GREY, linestyle="--", linewidth=1)
        axes.axhline(0, color="black", linewidth=0.6)
        _points(axes, by_layer["layer"].astype(int), by_layer)
        axes.set(xlabel=LAYER_LABEL, ylabel=_GAIN_LABEL)
        axes.locator_params(axis="x", integer=True)
        heading = f"What each layer's surprisal adds to predicting times, {size_label(rows)} words"
        key = {"the model's output": line, "its 95% interval": band}
        return page.finish(heading, key, ["Bars are 95% intervals."])


def models(data: FigureData) -> Figure:
    """The gain of each model's output: by step if all are checkpoints, and else by name."""
    rows = select(data.scores, metric=GAIN)
    rows = rows[rows["layer"].isna()]
    with house_style(data.style.font_size):
        if rows.empty:
            return empty_figure(data, "Gain by model")
        heading, key = f"What surprisal adds to predicting times, {size_label(rows)} words", {}
        if rows["step"].notna().all():
            rows = rows.astype({"step": int})
            page, palette = Page(data, 1, 1, (38, 20)), looks(rows["series"].unique())
            (axes,), key = page.panels(), samples(palette)
            for series, (colour, marker) in palette.items():
                of_series = rows[rows["series"] == series].sort_values("step")
                _points(axes, of_series["step"], of_series, colour, marker)
            axes.set_xscale("symlog", linthresh=max(1, rows["step"][rows["step"] > 0].min()))
            axes.xaxis.set_major_formatter("{x:,.0f}")
            axes.set(xlabel="Training step", ylabel=_GAIN_LABEL)
        else:
            names = [wrap(name, 24) for name in rows["model"]]
            page = Page(data, 1, 1, (max(map(ems, names)) + 28, 2.6 * len(names) + 4))
            (axes,), places = page.panels(), np.arange(len(names))
            axes.hlines(places, rows["low"], rows["high"], color=_COLOUR, linewidth=1)
            axes.plot(rows["value"], places, "o", color=_COLOUR)
            axes.axvline(0, color="black", linewidth=0.6)
            axes.set_yticks(places, names)
            axes.set(xlabel=_GAIN_LABEL, ylim=(len(names) - 0.5, -0.5))
        remark = "Bars are 95% intervals. Differences are known more exactly: see differences.tsv."
        return page.finish(heading, key, [remark])


def _points(
    axes: Axes, x: pd.Series, rows: pd.DataFrame, colour: str = _COLOUR, marker: str = "o"
) -> None:
    axes.vlines(x, rows["low"], rows["high"], color=colour, linewidth=0.9)
    axes.plot(x, rows["value"], color=colour, marker=marker, linewidth=1.2)
