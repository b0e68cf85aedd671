"""A circuit of edges for the page, where each node and edge gives its numbers."""

from typing import NamedTuple

import pandas as pd
from matplotlib.colors import to_hex

from probegrid.figures.discovery import HELPS, HINDERS, line_widths, region_colours
from probegrid.figures.layers import lay_out, with_nodes
from probegrid.report.findings import interval, number
from probegrid.scores.searches import label


class Node(NamedTuple):
    """A box, in ems from the top left."""

    name: str
    box: tuple[float, float, float, float]
    colour: str
    details: str


class Edge(NamedTuple):
    """All edges between two nodes. `curve` is an SVG path."""

    ends: tuple[str, str]
    curve: str
    colour: str
    width: float
    details: str


class Network(NamedTuple):
    """It stands in for the `figure` of that name. `key` has each region's colour."""

    figure: str
    note: str
    size: tuple[float, float]
    nodes: list[Node]
    edges: list[Edge]
    key: dict[str, str]


def network(figure: str, circuit: pd.DataFrame) -> Network:
    """Returns the rows of a `circuit.tsv`, which has some, as the page draws them."""
    edges = with_nodes(circuit)
    layout, region_of = lay_out(edges), dict(zip(edges["unit"], edges["region"], strict=True))
    key = {region: to_hex(colour) for region, colour in region_colours(edges, ()).items()}
    (width, height), nodes, lines = layout.size, [], []
    for name, (x, y, wide, high) in reversed(layout.nodes.items()):
        sent, received = edges[edges["unit"] == name], edges[edges["node"] == name]
        details = [f"{name} acts at {region_of[name]}" if name in region_of else name]
        details += [
            f"Edges {way}: {len(rows)}, whose scores sum to {number(rows['score'].sum(), 3)}"
            for way, rows in (("in", received), ("out", sent))
            if len(rows)
        ]
        box = x - wide / 2, height - y - high / 2, wide, high
        nodes.append(Node(name, box, key.get(region_of.get(name, ""), "#fff"), "\n".join(details)))
    for ends, (score, share) in line_widths(edges).items():
        rows = edges[(edges["unit"] == ends[0]) & (edges["node"] == ends[1])].to_dict("records")
        first, *others = (f"{x:.1f},{height - y:.1f}" for x, y in layout.curves[ends])
        curve, colour = f"M{first}C{' '.join(others)}", HELPS if score > 0 else HINDERS
        lines.append(
            Edge(ends, curve, colour, 0.04 + 0.4 * share**1.5, "\n".join(map(_details, rows)))
        )
    cut = f" Only the {len(edges)} strongest of {len(circuit):,} edges are drawn."
    return Network(figure, cut * (len(edges) < len(circuit)), (width, height), nodes, lines, key)


def _details(row: dict[str, float]) -> str:
    text = f"{label(str(row['unit']), str(row['receiver']))}: score "
    text += interval(row["score"], row["low"], row["high"], digits=3)
    if pd.notna(row["exact"]):
        text += f", exact {interval(row['exact'], row['exact_low'], row['exact_high'], digits=3)}"
    return f"{text}, stability {number(row['stability'])}"
