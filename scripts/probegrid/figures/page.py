"""The frame that all figures share: title, note, a grid of panels, legend and remarks."""

from collections.abc import Sequence
from math import ceil

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.text import Text

from probegrid.figures.lettering import FONT, ems, family_with, wrap
from probegrid.figures.sheet import Sheet

Key = Sequence[tuple[str, Artist]]

LAYER_LABEL = "Layer (0 = embeddings)"
_NARROWEST = 38
_MARGIN = 0.6
_BOLD_WIDENING = 1.2


class Page:
    """A figure in the making. Lengths are in ems. Use it inside `house_style`.

    It holds `count` panels that would like `panel` = (width, height) each, `columns` to a row,
    with `aside` more width for labels and keys. A fixed width that is too narrow gets more rows.
    """

    def __init__(
        self, sheet: Sheet, count: int, columns: int, panel: tuple[float, float], aside: float = 0
    ) -> None:
        self.sheet = sheet
        self.em = sheet.style.em
        # As few columns as need no further row: five panels are three and two.
        self.columns = ceil(count / ceil(count / columns))
        if sheet.style.width is None:
            self.width = max(_NARROWEST, self.columns * panel[0] + aside)
        else:
            self.width = sheet.style.width / self.em
            fitting = int((self.width - aside) / min(0.7 * panel[0], 19))
            self.columns = max(1, min(self.columns, fitting))
        self.panel_width = max(8, (self.width - aside) / self.columns)
        self.panel_height = panel[1]
        self.figure = Figure(figsize=(self.width * self.em, 1), dpi=sheet.style.dpi)
        self._count = count

    def panels(self, groups: int = 1) -> list[Axes]:
        """The panels in reading order, `groups` times over; each group starts a new row."""
        rows = ceil(self._count / self.columns)
        self.figure.set_figheight(groups * rows * self.panel_height * self.em)
        grid = self.figure.add_gridspec(groups * rows, self.columns)
        return [
            self.figure.add_subplot(grid[group * rows * self.columns + place])
            for group in range(groups)
            for place in range(self._count)
        ]

    def name(self, panels: Sequence[Axes], titles: Sequence[str]) -> None:
        """Title the panels, and make the figure taller by what the titles need."""
        room = max(self.panel_width - 5, 11)
        wrapped = ["\n".join(wrap(line, room) for line in title.split("\n")) for title in titles]
        for axes, title in zip(panels, wrapped, strict=True):
            axes.set_title(title)
        lines = max(title.count("\n") for title in wrapped) + 1
        rows = ceil(len(panels) / self.columns)
        self.figure.set_figheight(self.figure.get_figheight() + rows * lines * 1.25 * self.em)

    def finish(self, heading: str, key: Key, remarks: Sequence[str] = ()) -> Figure:
        """Put the header above the panels and the key below, and fix every position."""
        figure, room = self.figure, self.width - 2 * _MARGIN
        header = [self._text(self.sheet.title, room / _BOLD_WIDENING, bold=True)]
        header.append(self._text(heading, room))
        if self.sheet.note:
            header.append(self._text(self.sheet.note, room / _BOLD_WIDENING, bold=True))
            header[-1].set_bbox({"facecolor": "#FFF1B8", "edgecolor": "#B8860B", "pad": 2})
        footer: list[Artist] = [self._legend(key, room)] if key else []
        footer += [self._text(remark, room) for remark in remarks]
        if self._choose_fonts():
            advice = "Boxes stand for characters that no installed font has: install Noto fonts."
            footer.append(self._text(advice, room))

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

    def _legend(self, key: Key, room: float) -> Artist:
        labels = [wrap(label, min(18, room - 5)) for label, _ in key]
        for rows in range(1, len(labels) + 1):
            starts = range(0, len(labels), rows)
            if sum(max(map(ems, labels[start : start + rows])) + 5.2 for start in starts) <= room:
                break
        # Matplotlib evens out its columns; blanks keep them as they were measured.
        blanks = -len(labels) % rows
        handles = [sample for _, sample in key] + [Line2D([], [], linestyle="none")] * blanks
        legend = self.figure.legend(
            handles, [""] * len(handles), loc="upper center", ncols=len(starts), borderaxespad=0
        )
        return relabel(legend, labels)

    def _choose_fonts(self) -> bool:
        """Give each text the fonts that it needs. True if some character has none."""
        lacking = False
        for text in self.figure.findobj(Text):
            if not text.get_text().isascii():
                found = [family_with(c) for c in text.get_text() if c.isprintable()]
                text.set_fontfamily(list(dict.fromkeys([FONT, *filter(None, found)])))
                lacking = lacking or None in found
        return lacking


def relabel(legend: Legend, labels: Sequence[str]) -> Legend:
    """Label a legend once it is made, since Matplotlib may drop a label that starts with `_`."""
    for text, label in zip(legend.get_texts(), labels, strict=False):
        text.set_text(label)
    return legend


def empty_figure(sheet: Sheet, heading: str, remarks: Sequence[str] = ()) -> Figure:
    """A figure that says there is nothing to draw."""
    page = Page(sheet, 1, 1, (_NARROWEST, 0))
    page.figure.set_figheight(2 * page.em)
    return page.finish(heading, [], ["No scores to draw.", *remarks])


def layer_ticks(layers: Sequence[int], positions: Sequence[int], width: float) -> dict[int, str]:
    """Labels by position, as many as fit on an axis of `width` ems.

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
