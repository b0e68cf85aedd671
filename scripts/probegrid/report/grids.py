"""Heat maps as tables, so that each cell can show its value, interval and n."""

from collections.abc import Iterator, Mapping, Sequence
from math import isfinite
from typing import NamedTuple

from matplotlib import colormaps
from matplotlib.colors import to_hex

from probegrid.figures.verdict_looks import EFFECT_LABELS, VERDICT_LOOKS
from probegrid.report.wording import METRIC_NAMES, estimate, number
from probegrid.scores.tidy import Score
from probegrid.verdicts.table import NOT_TESTED, Verdict

_SHARES = ("accuracy", "error_share", "nmi")


class Tile(NamedTuple):
    colour: str
    ink: str
    text: str
    details: str = ""


class Grid(NamedTuple):
    """`rows` has each region's tile for each layer, or None. `key` explains the colours."""

    title: str
    layers: list[int]
    rows: dict[str, list[Tile | None]]
    key: list[tuple[str, Tile]]


def verdict_grid(verdicts: Sequence[Verdict]) -> Grid:
    tiles = {}
    for v in verdicts:
        look = VERDICT_LOOKS[v.verdict]
        lines = [look.name]
        if v.encoded != NOT_TESTED:
            found = estimate(v.accuracy, v.accuracy_low, v.accuracy_high, 3)
            lines.append(f"Balanced accuracy {found}, n = {v.accuracy_n:,} pairs")
        if v.used != NOT_TESTED:
            found = estimate(v.effect, v.effect_low, v.effect_high, 3)
            lines.append(f"{EFFECT_LABELS[v.effect_metric]} {found}, n = {v.effect_n:,} pairs")
        tiles[v.region, v.layer] = Tile(look.colour, look.ink, look.sign, "\n".join(lines))
    key = [(look.name, Tile(look.colour, look.ink, look.sign)) for look in VERDICT_LOOKS.values()]
    return _grid("Verdicts", tiles, key)


def score_grids(scores: Sequence[Score], colormap: str) -> Iterator[Grid]:
    """One for each method and main metric, on all test items."""
    tables: dict[tuple[str, str], dict[tuple[str, int], Score]] = {}
    for s in scores:
        shown = s.subset == "all" and s.metric in METRIC_NAMES and isfinite(s.value)
        if shown and s.layer is not None:
            tables.setdefault((s.method, s.metric), {})[s.region, s.layer] = s
    for (method, metric), table in tables.items():
        values = [s.value for s in table.values()]
        low, high, colours = min(0, *values), max(0, *values), colormap
        if metric in _SHARES:
            low, high = 0, 1
        elif metric == "surprisal_change":
            low, high, colours = -max(-low, high), max(-low, high), "RdBu_r"
        scale = _Scale(colours, low, high)
        tiles = {
            cell: scale.tile(s.value, f"{estimate(s.value, s.low, s.high, 3)}, n = {s.n:,}")
            for cell, s in table.items()
        }
        key = [("", scale.tile(low + (high - low) * step / 4)) for step in range(5)]
        answers = " of two arbitrary answers" if method.endswith("_control") else ""
        yield _grid(f"{method}: {METRIC_NAMES[metric]}{answers}", tiles, key)


class _Scale(NamedTuple):
    colormap: str
    low: float
    high: float

    def tile(self, value: float, details: str = "") -> Tile:
        place = (value - self.low) / (self.high - self.low) if self.high > self.low else 0.5
        red, green, blue, _ = colormaps[self.colormap](float(place))
        dark = 0.299 * red + 0.587 * green + 0.114 * blue < 0.5
        text = number(value, 2 if abs(value) < 10 else 0)
        return Tile(to_hex((red, green, blue)), "white" if dark else "black", text, details)


def _grid(title: str, tiles: Mapping[tuple[str, int], Tile], key: list[tuple[str, Tile]]) -> Grid:
    layers = sorted({layer for _, layer in tiles})
    regions = dict.fromkeys(region for region, _ in tiles)
    rows = {region: [tiles.get((region, layer)) for layer in layers] for region in regions}
    return Grid(title, layers, rows, key)
