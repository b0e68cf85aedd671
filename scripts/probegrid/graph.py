"""A transformer as a graph of senders and receivers, and the JSON of EAP-IG and MIB."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from probegrid.errors import UserError
from probegrid.text import read_text

INPUT, OUTPUT = "input", "output"
INPUTS = ("query", "key", "value")
_THEIRS = re.compile(r"a(\d+)\.h(\d+)(?:<([qkv])>)?|m(\d+)|input|logits")


@dataclass(frozen=True)
class Graph:
    """Senders are the input, and each block's heads and MLP. Receivers are each block's queries,
    keys, values and MLP, and the output. A set of edges is a mask [sender, receiver].

    >>> int(Graph(12, 12, False).edges.sum())
    32491
    """

    blocks: int
    heads: int
    parallel: bool  # A block's MLP does not read its heads.

    @cached_property
    def senders(self) -> list[str]:
        """Their names, in the order in which they write."""
        heads = range(self.heads)
        each = ([*(f"L{b}H{h}" for h in heads), f"MLP{b}"] for b in range(self.blocks))
        return [INPUT, *(name for names in each for name in names)]

    @cached_property
    def receivers(self) -> list[str]:
        """Their names, in the order in which they read."""
        inputs = [f"H{head}.{name}" for name in INPUTS for head in range(self.heads)]
        each = ([*(f"L{b}{name}" for name in inputs), f"MLP{b}"] for b in range(self.blocks))
        return [*(name for names in each for name in names), OUTPUT]

    def sending(self, block: int) -> tuple[slice, int]:
        """Returns the senders that are a block's heads, and its MLP."""
        first = 1 + block * (self.heads + 1)
        return slice(first, first + self.heads), first + self.heads

    def receiving(self, block: int) -> tuple[slice, int]:
        """Returns the receivers that are a block's heads' inputs, and its MLP's."""
        first = block * (3 * self.heads + 1)
        return slice(first, first + 3 * self.heads), first + 3 * self.heads

    @cached_property
    def edges(self) -> np.ndarray:
        """The mask of all edges."""
        found = np.ones((len(self.senders), len(self.receivers)), dtype=bool)
        for block in range(self.blocks):
            (heads, mlp), (inputs, mlp_input) = self.sending(block), self.receiving(block)
            found[heads.start :, inputs] = False
            found[heads.start if self.parallel else mlp :, mlp_input] = False
        return found

    @cached_property
    def names(self) -> list[tuple[str, str]]:
        """Each edge's sender and receiver, in the order of `values[graph.edges]`."""
        return [(self.senders[s], self.receivers[r]) for s, r in np.argwhere(self.edges).tolist()]

    def mask(self, chosen: np.ndarray) -> np.ndarray:
        """Returns the mask of the edges that are `chosen` [edge]."""
        found = np.zeros_like(self.edges)
        found[self.edges] = chosen
        return found

    def pruned(self, mask: np.ndarray) -> np.ndarray:
        """Returns the edges that lie on a path from the input to the output."""
        owner = self._owners
        fed, needed = np.arange(len(mask) + 1) == 0, np.arange(len(mask) + 1) == len(mask)
        active = np.flatnonzero(mask.any(1))
        for sender in active:
            fed[owner[mask[sender]]] |= fed[sender]
        for sender in active[::-1]:
            needed[sender] = needed[owner[mask[sender]]].any()
        return mask & fed[:-1, None] & needed[owner]

    def to_json(self, scores: np.ndarray, chosen: np.ndarray, width: int) -> str:
        """Returns every edge's score [edge], and whether it is `chosen`, as EAP-IG writes them."""
        ends = [end for edge in np.flatnonzero(chosen) for end in self.names[edge]]
        inside = {name.partition(".")[0] for name in ends}
        theirs = {name: _their_name(name) for name in (*self.senders, *self.receivers)}
        edges = {
            f"{theirs[sender]}->{theirs[receiver]}": {
                "score": float(f"{score:.7g}"),
                "in_graph": kept,
            }
            for (sender, receiver), score, kept in zip(
                self.names, scores, chosen.tolist(), strict=True
            )
        }
        shape = {"n_layers": self.blocks, "n_heads": self.heads, "parallel_attn_mlp": self.parallel}
        nodes = {theirs[name]: {"in_graph": name in inside} for name in (*self.senders, OUTPUT)}
        return json.dumps({"cfg": shape | {"d_model": width}, "nodes": nodes, "edges": edges})

    @cached_property
    def _owners(self) -> np.ndarray:
        """The sender that each receiver feeds. The output's is one past the last."""
        place = {name: index for index, name in enumerate([*self.senders, OUTPUT])}
        return np.array([place[name.partition(".")[0]] for name in self.receivers])


class SavedCircuit(NamedTuple):
    """A circuit's edges or, in a file that has none, its heads and MLPs."""

    graph: Graph
    nodes: list[str]
    edges: list[tuple[str, str]]


def read_circuit(path: Path) -> SavedCircuit:
    """Reads what is `in_graph` in a file of EAP-IG's layout."""
    fix = "Give a graph.json that `discover`, EAP-IG or MIB wrote."
    try:
        saved = json.loads(read_text(path))
        shape = saved["cfg"]
        graph = Graph(
            int(shape["n_layers"]), int(shape["n_heads"]), bool(shape["parallel_attn_mlp"])
        )
        inside = {
            part: [name for name, entry in saved.get(part, {}).items() if entry["in_graph"]]
            for part in ("nodes", "edges")
        }
    except json.JSONDecodeError as error:
        raise UserError(
            f"{path}, line {error.lineno}: it is no JSON ({error.msg}). {fix}"
        ) from None
    except KeyError as error:
        raise UserError(f"{path}: the key {error} is missing. {fix}") from None
    except (TypeError, AttributeError, ValueError):
        raise UserError(f"{path}: `cfg`, `nodes` or `edges` has another layout. {fix}") from None
    part = "edges" if saved.get("edges") else "nodes"
    known = set(graph.names) if part == "edges" else {(name,) for name in (*graph.senders, OUTPUT)}
    found = {name: tuple(map(_our_name, name.split("->"))) for name in inside[part]}
    for name in (name for name, ours in found.items() if ours not in known):
        raise UserError(f"{path}: the model that its `cfg` states has no {name!r}. {fix}")
    nodes = [ours[0] for ours in found.values() if not ours[1:] and ours[0] not in (INPUT, OUTPUT)]
    edges = [(ours[0], ours[1]) for ours in found.values() if ours[1:]]
    if not (nodes or edges):
        raise UserError(
            f"{path}: none of its {part} is `in_graph`. Choose a circuit that has some."
        )
    return SavedCircuit(graph, nodes, edges)


def _their_name(name: str) -> str:
    name = re.sub(r"L(\d+)H", r"a\1.h", name.replace("MLP", "m").replace(OUTPUT, "logits"))
    return re.sub(r"\.([qkv])[a-z]+", r"<\1>", name)


def _our_name(name: str) -> str:
    if not (found := _THEIRS.fullmatch(name)):
        return ""
    block, head, letter, mlp = found.groups()
    if block is None:
        return f"MLP{mlp}" if mlp else name.replace("logits", OUTPUT)
    return f"L{block}H{head}" + (f".{INPUTS['qkv'.index(letter)]}" if letter else "")
