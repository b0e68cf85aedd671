"""A pass in which each receiver reads only some senders, and has ablated values from the others.

Receivers that read the same senders share one stream, and a sender that none reads is not run.
"""

from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from probegrid.engines.wiring import Laid, Outputs, Wiring


def through_edges(
    wiring: Wiring, laid: Laid, untouched: Outputs, ablated: Outputs, kept: np.ndarray
) -> Tensor:
    """Returns the logits [sentence, vocabulary] with only the edges `kept` [sender, receiver]."""
    graph, weights, cut = wiring.graph, wiring.weights, wiring.graph.edges & ~kept
    # Until an edge is cut, the model is untouched.
    first_cut = cut.any(0).argmax() if cut.any() else len(graph.receivers)
    whole, read = cut.sum(1) == 0, kept.sum(1) > 0
    streams = _Streams(wiring, kept, untouched.input if whole[0] else ablated.input)
    if read[0] and not whole[0]:
        streams.add(0, 0, np.array([0]), (untouched.input - ablated.input)[None])
    for index, block in enumerate(wiring.engine.stack):
        (heads, mlp), (inputs, mlp_input) = graph.sending(index), graph.receiving(index)
        outputs, added = untouched.heads[index], untouched.mlps[index]
        if read[heads].any() and inputs.stop > first_cut:
            qkv = _projected(wiring, index, *streams.read(inputs), np.tile(read[heads], 3))
            outputs = wiring.attended(index, qkv, laid)
        runs_mlp, at_mlp = read[mlp] and mlp_input >= first_cut, slice(mlp_input, mlp_input + 1)
        if runs_mlp and graph.parallel:
            added = block.mlp(streams.read(at_mlp)[0][0])

        for_all = torch.from_numpy(whole[heads].repeat(wiring.shape.head_width)).to(outputs.device)
        shared = outputs.where(for_all, ablated.heads[index])
        mixed = weights.linear(f"{index}.mix")(shared, "none", None)
        some, changes = np.flatnonzero(read[heads] & ~whole[heads]), mixed[None][:0]
        if len(some):
            changes = wiring.written(index, outputs - shared, wiring.engine.indices(some))
        between, after = wiring.stream_norms(index)
        streams.add(mlp_input, mixed, heads.start + some, changes, f"{index}.mix_norm", between)

        if runs_mlp and not graph.parallel:
            added = block.mlp(streams.read(at_mlp)[0][0])
        shared = added if whole[mlp] else ablated.mlps[index]
        some = mlp + np.flatnonzero(read[mlp] & ~whole[mlp])
        streams.add(mlp_input + 1, shared, some, (added - shared)[None][: len(some)], "", after)
    return wiring.engine.head(streams.read(slice(-1, None))[0][0][laid.read])


def _projected(
    wiring: Wiring, index: int, streams: Tensor, which: np.ndarray, needed: np.ndarray
) -> Tensor:
    """Each receiver's projection [token, 3 × head, head width] of the stream `which` it reads."""
    block, usual = wiring.engine.stack[index], np.bincount(which[needed]).argmax()
    qkv = wiring.by_receiver(block.project(streams[usual]))
    # A norm may span all heads, so then even those that are not read must be right.
    spans = f"{index}.q_norm.weight" in wiring.weights.names
    if len(others := np.flatnonzero((which != usual) & (needed | spans))):
        inputs, indices = block.attention_input(streams), wiring.engine.indices
        change = inputs[indices(which[others])] - inputs[usual]
        matrices = wiring.projections(index)[indices(others)]
        qkv[:, indices(others)] += (change @ matrices.mT).transpose(0, 1)
    return qkv


class _Streams:
    """The stream of every receiver. Where it is a plain sum, each is made only when it is read."""

    def __init__(self, wiring: Wiring, kept: np.ndarray, start: Tensor) -> None:
        self._wiring, self._kept = wiring, kept
        self._streams, self._which = start[None], np.zeros(kept.shape[1], dtype=int)
        # The senders that only some receivers read, and what reading each one adds.
        self._waiting: list[int] = []
        room = int((kept.any(1) & (wiring.graph.edges & ~kept).any(1)).sum()) * wiring.is_sum
        self._changes = start.new_empty(room, *start.shape)

    def read(self, receivers: slice) -> tuple[Tensor, np.ndarray]:
        """Returns some receivers' distinct streams [stream, token, width], and each one's."""
        if self._waiting:
            reads, which = _distinct(self._kept[self._waiting, receivers].T)
            return self._streams + self._summed(reads, self._changes[: len(self._waiting)]), which
        chosen, which = np.unique(self._which[receivers], return_inverse=True)
        return self._streams[self._wiring.engine.indices(chosen)], which

    def add(
        self,
        first: int,
        shared: Tensor | int,
        senders: np.ndarray,
        changes: Tensor,
        inner_norm: str = "",
        outer_norm: str = "",
    ) -> None:
        """For the receivers from `first` on, adds `shared` and their own senders' `changes`."""
        if self._wiring.is_sum:
            self._changes[len(self._waiting) :][: len(senders)] = changes
            self._waiting += senders.tolist()
            self._streams = self._streams + shared
            return
        rows = np.column_stack([self._which[first:], self._kept[senders, first:].T])
        groups, self._which[first:] = _distinct(rows)
        reads, of_group = (
            _distinct(groups[:, 1:]) if len(senders) else (groups[:1, 1:], 0 * groups[:, 0])
        )
        norm, indices = self._wiring.weights.norm, self._wiring.engine.indices
        added = norm(inner_norm, shared + self._summed(reads, changes))
        added = added[indices(of_group)] if len(added) > 1 else added
        self._streams = norm(outer_norm, self._streams[indices(groups[:, 0])].add_(added))

    def _summed(self, reads: np.ndarray, changes: Tensor) -> Tensor:
        return torch.tensordot(torch.from_numpy(reads).to(changes), changes, 1)


_distinct: Any = partial(np.unique, axis=0, return_inverse=True)
