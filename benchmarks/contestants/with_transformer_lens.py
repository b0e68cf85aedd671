"""TransformerLens: `run_with_cache` on the twin, then `run_with_hooks` a cell.

Its `start_at_layer` still runs the lower blocks and discards their output. So tuned, it calls the
bridge's upper blocks one by one.
"""

from collections.abc import Iterator
from functools import partial

from torch import Tensor
from transformer_lens.model_bridge import TransformerBridge

from benchmarks.contestants import anatomy
from benchmarks.contestants.contest import Contest


class Contestant:
    def __init__(self, contest: Contest) -> None:
        self._model = TransformerBridge.boot_transformers(contest.source, device="cpu").eval()
        self._causal = contest.causal
        outputs = [f"blocks.{index}.hook_out" for index in range(len(self._model.blocks))]
        self._names = ["blocks.0.hook_in", *outputs]

    def cells(self, own: Tensor, twin: Tensor, contest: Contest) -> Iterator[Tensor]:
        twins = self.states(twin)
        for layer in contest.layers:
            for positions in contest.positions.values():
                hook = partial(_patch, twins[layer], positions)
                yield self._model.run_with_hooks(own, fwd_hooks=[(self._names[layer], hook)])

    def states(self, ids: Tensor) -> list[Tensor]:
        _, cache = self._model.run_with_cache(
            ids, names_filter=self._names, stop_at_layer=len(self._model.blocks)
        )
        return [cache[name] for name in self._names]

    def resume(self, layer: int, ids: Tensor, states: Tensor, read: int) -> Tensor:
        for block in self._model.blocks[layer:]:
            states = block(states)[0]
        return anatomy.head(self._model.original_model, self._causal, states[:, [read]])[:, 0]


def _patch(twin: Tensor, positions: list[int], states: Tensor, hook: object) -> Tensor:
    states[:, positions] = twin[:, positions]
    return states
