"""The page's heat maps. A cell has one value, which is that of the findings and the tables."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from math import isfinite
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex

from probegrid.config.schema import Style
from probegrid.figures.style import EFFECT_LABELS, verdict_key, verdict_look
from probegrid.report.findings import METRIC_NAMES, Subject, estimate, number
from probegrid.report.tables import NOTHING, Table
from probegrid.scores.betting import Estimate
from probegrid.scores.tidy import UNTOUCHED, Score
from probegrid.sites import COMPONENTS, RESIDUAL, Site
from probegrid.verdicts.verdict import NOT_TESTED, PROOF, YES, Verdict

_SHARES = ("accuracy", "nmi")
# An intervention's map has the first of these that it was scored by. Its tips have the others.
_EFFECTS = ("restored", "error_share", "surprisal_change", "p_error")
_MOST_ROWS = 64


class Tile(NamedTuple):
    """One cell. Its `details` show under the pointer or the focus."""

    colour: str
    ink: str
    text: str
    details: str = ""


class HeatMap(NamedTuple):
    """A heat map as a table: each row's tile or None in each column, and a key to the colours."""

    title: str
    note: str
    across: str  # What the columns number.
    layers: list[int]
    rows: dict[str, list[Tile | None]]
    key: list[tuple[str, Tile]]

    @property
    def table(self) -> Table:
        """The same without colours."""
        rows = [
            [name, *(tile.text if tile else NOTHING for tile in tiles)]
            for name, tiles in self.rows.items()
        ]
        signs = "".join(f" {tile.text}: {name}." for name, tile in self.key if name)
        return Table(
            self.title, self.note + signs, 1, [[self.across, *map(str, self.layers)], *rows]
        )


def heat_maps(
    about: Subject, scores: Sequence[Score], verdicts: Sequence[Verdict], style: Style
) -> list[HeatMap]:
    """Returns the maps of verdicts, and those of each other method outside of heads and neurons."""
    overall = [s for s in scores if s.subset == "all" and isfinite(s.value)]
    untouched = {s.metric: s.value for s in overall if s.method == UNTOUCHED}
    measured: dict[str, dict[Site, dict[str, Score]]] = defaultdict(lambda: defaultdict(dict))
    for s in (s for s in overall if s.layer is not None and s.region):
        measured[s.method][s.cell][s.metric] = s
    deciding = measured.get(about.deciding, {})
    levels = {cell: _levels(found, untouched) for cell, found in deciding.items()}
    groups: dict[tuple[str, str], list[Verdict]] = defaultdict(list)
    for v in verdicts:
        groups[v.component, v.region if v.head else ""].append(v)
    tested = [group for group in groups.values() if any(v.used != NOT_TESTED for v in group)]
    tested.sort(key=lambda g: (g[0].component != RESIDUAL, -sum(v.used == YES for v in g)))
    drawn = (_verdict_map(group, levels) for group in tested)
    maps = [found for found in drawn if len(found.rows) <= _MOST_ROWS]
    for method, cells in measured.items():
        for component in dict.fromkeys(cell.component for cell in cells if not cell.unit):
            part = {cell: found for cell, found in cells.items() if cell.component == component}
            maps += _score_maps(about, method, part, untouched, style)
    return maps


def _levels(found: Mapping[str, Score], untouched: Mapping[str, float]) -> list[str]:
    """Lines that lead from the untouched model's values to those of a cell."""
    lines = [
        f"The {METRIC_NAMES[name]} goes from {number(untouched[name])} to "
        + number(found[name].value)
        for name in ("error_share", "p_error")
        if name in found and name in untouched
    ]
    return lines + [
        f"Share of a full swap's effect {estimate(s)}"
        for s in found.values()
        if s.metric == "restored"
    ]


def _verdict_map(verdicts: Sequence[Verdict], levels: Mapping[Site, list[str]]) -> HeatMap:
    tiles, first = {}, next(v for v in verdicts if v.used != NOT_TESTED)
    for v in verdicts:
        look = verdict_look(v)
        text, lines = look.sign, [look.name]
        if v.basis == PROOF:
            lines.append("Interchange provably has no effect here")
        elif v.used != NOT_TESTED:
            text += f" {number(v.effect)}"
            change = f"{EFFECT_LABELS[v.effect_metric]} {estimate(v.effect_estimate)}"
            lines.append(f"{change}, n = {v.effect_n:,}")
            lines += levels.get(v.cell, [])
        if v.probe:
            found = estimate(Estimate(v.accuracy, v.accuracy_low, v.accuracy_high, v.accuracy_n))
            lines.append(f"Balanced accuracy {found}, n = {v.accuracy_n:,}")
        tiles[v.cell] = Tile(look.colour, look.ink, text, "\n".join(lines))
    key = [(look.name, Tile(look.colour, look.ink, look.sign)) for look in verdict_key(verdicts)]
    note = (
        "A cell is used if giving it the twin's state changes the answer. Its number is that "
        f"{EFFECT_LABELS[first.effect_metric].lower()}"
    )
    note += (
        ": of the probability of the two answers, the wrong one's part."
        if first.effect_metric == "error_share"
        else "."
    )
    return _grid("Where it is used", note, tiles, key)


def _score_maps(
    about: Subject,
    method: str,
    cells: Mapping[Site, Mapping[str, Score]],
    untouched: Mapping[str, float],
    style: Style,
) -> Iterator[HeatMap]:
    known = dict.fromkeys(metric for found in cells.values() for metric in found)
    effects = [metric for metric in _EFFECTS if metric in known][: method != about.deciding]
    others = [m for m in known if (m in METRIC_NAMES and m not in _EFFECTS) or m in about.methods]
    for metric in (*effects, *others):
        # A control has answers of its own, so the untouched model's level is not where it starts.
        is_change = metric == "error_share" and metric in untouched and method not in about.controls
        start, name = untouched[metric] if is_change else 0, METRIC_NAMES.get(metric, metric)
        scores = {cell: found[metric] for cell, found in cells.items() if metric in found}
        values = [s.value - start for s in scores.values()]
        low, high, signed = min(0, *values), max(0, *values), metric == "surprisal_change"
        if signed:
            low, high = -max(-low, high), max(-low, high)
        elif metric in (*_SHARES, "error_share", "restored"):
            high = max(high, 1)
        tile, tiles = partial(_tile, style.colours(signed), low, high), {}
        for (cell, s), value in zip(scores.items(), values, strict=True):
            lines = [f"{number(value) if is_change else estimate(s)}, n = {s.n:,}"]
            if metric in _EFFECTS and method not in about.controls:
                lines += _levels(
                    {k: v for k, v in cells[cell].items() if k != "restored"}, untouched
                )
                lines += [f"The error share is then {estimate(s)}"] * is_change
            tiles[cell] = tile(value, "\n".join(lines))
        key = [("", tile(low + (high - low) * step / 4)) for step in range(5)]
        yield _grid(f"{about.title(method)}: {'change in ' * is_change}{name}", "", tiles, key)


def _tile(colormap: str, low: float, high: float, value: float, details: str = "") -> Tile:
    colour = np.array(colormaps[colormap]((value - low) / (high - low) if high > low else 0.5)[:3])
    # By WCAG's luminance, so that the ink with the higher contrast is taken.
    linear = np.where(colour <= 0.04045, colour / 12.92, ((colour + 0.055) / 1.055) ** 2.4)
    ink = "white" if linear @ (0.2126, 0.7152, 0.0722) < 0.179 else "black"
    return Tile(to_hex(tuple(colour)), ink, number(value, 2 if abs(value) < 10 else 0), details)


def _grid(
    title: str, note: str, tiles: Mapping[Site, Tile], key: list[tuple[str, Tile]]
) -> HeatMap:
    """Regions by layers or, at one region, units by blocks."""
    first = next(iter(tiles))
    if first.component != RESIDUAL:
        title += f": {COMPONENTS[first.component].title}" + f" at {first.region}" * bool(first.unit)
    placed = {}
    for cell, tile in tiles.items():
        row = f"{'N' if first.component == 'neuron' else 'H'}{cell.number}"
        name = (
            f"{cell.unit} at {cell.region}" if cell.unit else f"{cell.region}, layer {cell.layer}"
        )
        place = (row, cell.layer - 1) if cell.unit else (cell.region, cell.layer)
        placed[place] = tile._replace(details=f"{name}: {tile.details}")
    layers = sorted({layer for _, layer in placed})
    rows = {row: [placed.get((row, layer)) for layer in layers] for row, _ in placed}
    counted = "Blocks count from 0." if first.unit else "Layer 0 is the embeddings."
    return HeatMap(
        title, f"{note} {counted}".strip(), "Block" if first.unit else "Layer", layers, rows, key
    )
