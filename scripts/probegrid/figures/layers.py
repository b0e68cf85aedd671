"""A circuit of edges laid out in layers by Graphviz, for the figure and for the page."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from pygraphviz import AGraph

from probegrid.figures.style import ems
from probegrid.graph import INPUT, OUTPUT
from probegrid.sites import Site

MOST_EDGES = 200
_POINTS = 12  # To an em.


@dataclass(frozen=True)
class Layout:
    """In ems, with the input at the bottom. Edges that join the same two nodes share a curve."""

    size: tuple[float, float]
    nodes: dict[str, tuple[float, float, float, float]]  # The centre, the width and the height.
    curves: dict[tuple[str, str], np.ndarray]  # The points [point, 2] of a cubic spline.


def with_nodes(circuit: pd.DataFrame) -> pd.DataFrame:
    """Returns the strongest rows of a `circuit.tsv`, with the `node` that each one feeds."""
    edges = circuit.head(MOST_EDGES)
    return edges.assign(node=[name.partition(".")[0] for name in edges["receiver"]])


def lay_out(edges: pd.DataFrame) -> Layout:
    """Places the nodes of some edges `with_nodes`. Strong edges are kept short and straight."""
    strength = edges["score"].abs().groupby([edges["unit"], edges["node"]], sort=False).sum()
    names = sorted({*edges["unit"], *edges["node"]}, key=lambda name: (_depth(name), name))
    graph = AGraph(directed=True, rankdir="BT", nodesep=0.04, ranksep=0.2, pad=0)
    graph.node_attr.update(shape="box", fixedsize="true", label="", height=1.5 * _POINTS / 72)
    graph.edge_attr.update(arrowhead="none")
    for name in names:
        graph.add_node(name, width=(ems(name) + 0.7) * _POINTS / 72)
    for (sender, node), weight in zip(
        strength.index, strength / (strength.max() or 1), strict=True
    ):
        graph.add_edge(sender, node, weight=1 + int(20 * weight))
    rows = [[name for name in names if _depth(name) == d] for d in sorted(set(map(_depth, names)))]
    for row in rows:
        graph.add_subgraph(row, rank="same")
    for below, above in pairwise(rows):  # The rows stay in the model's order.
        if not graph.has_edge(below[0], above[0]):
            graph.add_edge(below[0], above[0], style="invis", weight=0)
    graph.layout("dot")

    def points(text: str) -> np.ndarray:
        return np.array([point.split(",") for point in text.split()], dtype=float) / _POINTS

    nodes = {}
    for name in names:
        ((x, y),) = points(graph.get_node(name).attr["pos"])
        nodes[name] = x, y, ems(name) + 0.7, 1.5
    curves = {ends: points(graph.get_edge(*ends).attr["pos"]) for ends in strength.index}
    ((*_, width, height),) = points(graph.graph_attr["bb"])
    return Layout((width, height), nodes, curves)


def _depth(name: str) -> float:
    return {INPUT: 0, OUTPUT: np.inf}[name] if name in (INPUT, OUTPUT) else Site.named(name).depth
