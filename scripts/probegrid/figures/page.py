"""What a figure is drawn from, the frame that all figures share, and their files."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from math import ceil
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.text import Text

from probegrid.config.schema import Style
from probegrid.figures.fonts import families_for, is_truetype
from probegrid.figures.style import ems, house_style, wrap
from probegrid.scores.tidy import Score, of_component, read_scores
from probegrid.sites import RESIDUAL
from probegrid.verdicts.predictiveness import Association
from probegrid.verdicts.verdict import Verdict

LAYER_LABEL = "Layer (0 = embeddings)"
# The label of a figure with nothing in it, and its PNG's comment.
EMPTY = "empty"
_NARROWEST = 38
_MARGIN = 0.6
_BOLD_WIDENING = 1.2
_NO_FONT = (
    "Boxes stand for characters that no installed font has. Install Noto fonts, delete the "
    "folders named figures, and run again."
)


@dataclass(frozen=True, eq=False)
class FigureData:
    """All that a figure is drawn from. Only cells in `regions` × `layers` are drawn."""

    scores: pd.DataFrame
    title: str
    regions: tuple[str, ...]  # In sentence order.
    layers: tuple[int, ...]
    note: str = ""  # A warning, shown under the title.
    untrained: pd.DataFrame | None = None  # The scores of the model with random weights.
    published: pd.DataFrame | None = None  # Columns: metric, subset, layer and value.
    out_of_reach: tuple[str, ...] = ()  # Regions that no intervention reaches.
    example: Mapping[str, str] = field(default_factory=dict)  # An example word for each region.
    style: Style = field(default_factory=Style)
    method: str = ""  # The intervention that a heat map shows,
    metric: str = ""  # its metric,
    caveat: str = ""  # and what must be said beside it.
    titles: Mapping[str, str] = field(default_factory=dict)  # By method.
    methods: Sequence[str] = ()  # In the order of their colours, with the full effect first.
    verdicts: Sequence[Verdict] = ()
    associations: Sequence[Association] = ()
    blocks: Mapping[str, int] = field(default_factory=dict)  # By model, in `scores["model"]`.
    points: Mapping[int, np.ndarray] = field(default_factory=dict)  # t-SNE [span, 2], by layer.
    # By a path's method: the input that it reaches and of which heads, or none for the output.
    receivers: Mapping[str, tuple[str, list[str]]] = field(default_factory=dict)
    labels: Sequence[str] = ()  # Each span's phrase type.
    files: Mapping[str, Path] = field(default_factory=dict)  # The method's own, by name.
    untrained_files: Mapping[str, Path] = field(default_factory=dict)

    def title_of(self, method: str) -> str:
        """How the figure names a method."""
        return self.titles.get(method, method)


def read_frame(paths: Iterable[Path], component: str | None = RESIDUAL) -> pd.DataFrame:
    """One component's rows of some tidy tables, or else all, with the columns of `Score`."""
    scores = of_component(read_scores(paths), component) if component else read_scores(paths)
    return pd.DataFrame(scores, columns=Score._fields).astype({"layer": "Int64"})


def save(figure: Figure, png: Path, pdf: Path, style: Style) -> None:
    """Write the figure as PNG and PDF, whatever the suffixes. Equal figures give equal bytes."""
    with house_style(style.font_size):
        about = {"Software": None, "Comment": figure.get_label() or None}
        figure.savefig(png, format="png", dpi=style.dpi, metadata=about)
        undated = {"CreationDate": None, "Creator": None, "Producer": None}
        # Matplotlib would embed other outlines as if they were TrueType, in an invalid PDF.
        families = {family for text in figure.findobj(Text) for family in text.get_fontfamily()}
        with rc_context({"pdf.fonttype": 42 if all(map(is_truetype, families)) else 3}):
            figure.savefig(pdf, format="pdf", dpi=style.dpi, metadata=undated)


def select(table: pd.DataFrame, **wanted: str) -> pd.DataFrame:
    """The rows that have a finite value, and the wanted text in each named column."""
    keep = np.isfinite(table["value"].to_numpy(float, na_value=np.nan))
    for column, text in wanted.items():
        keep &= table[column].isin([text]).to_numpy()
    return table[keep]


def cells(data: FigureData, **wanted: str) -> pd.DataFrame:
    """The scores that `select` keeps, in the figure's own regions and layers."""
    rows = select(data.scores, **wanted)
    return rows[rows["region"].isin(data.regions) & rows["layer"].isin(data.layers)]


def by_layer(rows: pd.DataFrame, data: FigureData, column: str = "value") -> np.ndarray:
    """A number for each of the figure's layers in rising order, NaN where there is no row."""
    numbers = dict(zip(rows["layer"], rows[column].to_numpy(float, na_value=np.nan), strict=True))
    return np.array([numbers.get(layer, np.nan) for layer in sorted(data.layers)])


def natural_order(names: Iterable[str]) -> list[str]:
    """The names sorted, with runs of digits read as numbers.

    >>> natural_order(["distance=10", "distance=2"])
    ['distance=2', 'distance=10']
    """
    return sorted(names, key=lambda name: re.sub(r"\d+", lambda run: run[0].zfill(20), name))


def largest_subsets(rows: pd.DataFrame, limit: int) -> list[str]:
    """The `limit` subsets with the most items, in natural order."""
    sizes = rows.groupby("subset", observed=True)["n"].max().fillna(0)
    ranked = sorted(natural_order(sizes.index), key=lambda subset: -sizes[subset])
    return natural_order(ranked[:limit])


def size_label(rows: pd.DataFrame) -> str:
    """A text such as "n = 200" for the items behind the rows: a range, where they differ."""
    sizes = rows["n"].dropna()
    if sizes.empty:
        return "n unknown"
    least, most = int(sizes.min()), int(sizes.max())
    return f"n = {least:,}" if least == most else f"n = {least:,}–{most:,}"


class Page:
    """A figure in the making. Lengths are in ems. Use it inside `house_style`.

    It holds `count` panels that would like `panel` = (width, height) each, `columns` to a row,
    with `aside` more width for labels and keys. A fixed width that is too narrow gets more rows.
    """

    def __init__(
        self,
        data: FigureData,
        count: int,
        columns: int,
        panel: tuple[float, float],
        aside: float = 0,
    ) -> None:
        self.data = data
        self.em = data.style.font_size / 72  # In inches.
        # As few columns as need no further row: five panels are three and two.
        self.columns = ceil(count / ceil(count / columns))
        if data.style.width is None:
            self.width = max(_NARROWEST, self.columns * panel[0] + aside)
        else:
            self.width = data.style.width / self.em
            fitting = int((self.width - aside) / min(0.7 * panel[0], 19))
            self.columns = max(1, min(self.columns, fitting))
        self.panel_width = max(8, (self.width - aside) / self.columns)
        self.panel_height = panel[1]
        self.figure = Figure(figsize=(self.width * self.em, 1), dpi=data.style.dpi)
        self.kinds: dict[str, Artist] = {}  # The kinds of line drawn so far, for the legend.
        self._count = count

    def panels(self, titles: Sequence[str] = ()) -> list[Axes]:
        """A panel for each title, in groups of `count` that each start a row; or one, untitled."""
        groups, rows = len(titles) // self._count or 1, ceil(self._count / self.columns)
        grid = self.figure.add_gridspec(groups * rows, self.columns)
        room = max(self.panel_width - 5, 11)
        wrapped = ["\n".join(wrap(line, room) for line in title.split("\n")) for title in titles]
        lines = max((title.count("\n") + 1 for title in wrapped), default=0)
        height = groups * rows * self.panel_height + ceil(len(titles) / self.columns) * lines * 1.25
        self.figure.set_figheight(height * self.em)
        for index, title in enumerate(wrapped or [""]):
            group, place = divmod(index, self._count)
            self.figure.add_subplot(grid[group * rows * self.columns + place], title=title)
        return self.figure.axes

    def finish(
        self, heading: str, key: Mapping[str, Artist], remarks: Sequence[str] = ()
    ) -> Figure:
        """Put the header above the panels and the key below, and fix every position."""
        figure, room = self.figure, self.width - 2 * _MARGIN
        header = []
        if self.data.style.titles:
            header.append(self._text(self.data.title, room / _BOLD_WIDENING, bold=True))
            header.append(self._text(heading, room))
        if self.data.note:
            header.append(self._text(self.data.note, room / _BOLD_WIDENING, bold=True))
            header[-1].set_bbox({"facecolor": "#FFF1B8", "edgecolor": "#B8860B", "pad": 2})
        entries = [*key.items(), *self.kinds.items()]
        footer: list[Artist] = [self._legend(entries, room)] if entries else []
        footer += [self._text(remark, room) for remark in remarks]
        if self._choose_fonts():
            footer.append(self._text(_NO_FONT, room))

        def height(artist: Artist) -> float:
            return artist.get_window_extent().height / figure.dpi + _MARGIN * self.em

        above, below = [height(part) for part in header], [height(part) for part in footer]
        edge, body = _MARGIN * self.em, figure.get_figheight()
        total = edge + sum(above) + body + sum(below)
        figure.set_figheight(total)
        top = total - edge
        for part, extent in zip([*header, None, *footer], [*above, body, *below], strict=True):
            if isinstance(part, Text):
                part.set_position((0.5, top / total))
            elif part is not None:
                figure.legends[0].set_bbox_to_anchor((0.5, top / total))
            top -= extent
        if figure.axes:
            # Laid out once and not at each save, so that the PNG and the PDF agree.
            rect = (0, sum(below) / total, 1, body / total)
            pad = 0.5 * self.em
            ConstrainedLayoutEngine(rect=rect, w_pad=pad, h_pad=pad).execute(figure)
        return figure

    def _text(self, text: str, room: float, bold: bool = False) -> Text:
        weight = "bold" if bold else "normal"
        return self.figure.text(0.5, 0.5, wrap(text, room), ha="center", va="top", weight=weight)

    def _legend(self, key: Sequence[tuple[str, Artist]], room: float) -> Artist:
        labels = [wrap(label, min(18, room - 5)) for label, _ in key]
        columns = max(1, int(room // (max(map(ems, labels)) + 5.2)))
        handles = [sample for _, sample in key]
        return self.figure.legend(
            handles, labels, loc="upper center", ncols=columns, borderaxespad=0
        )

    def _choose_fonts(self) -> bool:
        """Give each text the fonts that it needs. True if some character has none."""
        lacking = False
        for text in self.figure.findobj(Text):
            if not text.get_text().isascii():
                families, whole = families_for(text.get_text())
                text.set_fontfamily(families)
                lacking = lacking or not whole
        return lacking


def empty_figure(data: FigureData, heading: str, remarks: Sequence[str] = ()) -> Figure:
    """A figure that says there is nothing to draw."""
    page = Page(data, 1, 1, (_NARROWEST, 0))
    page.figure.set_figheight(2 * page.em)
    page.figure.set_label(EMPTY)
    return page.finish(heading, {}, ["No scores to draw.", *remarks])


def layer_ticks(layers: Sequence[int], positions: Sequence[int], width: float) -> dict[int, str]:
    """The layers' tick labels by position, as many as fit on an axis of `width` ems.

    >>> list(layer_ticks(range(25), range(25), 16).values())
    ['0', '4', '8', '12', '16', '20', '24']
    """
    unit = width / (positions[-1] - positions[0] + 1)
    needed = (ems(str(layers[-1])) + 0.7) / unit
    ticks = {positions[0]: str(layers[0])}
    for layer, position in zip(layers, positions, strict=True):
        if position - max(ticks) >= needed:
            ticks[position] = str(layer)
    return ticks
