"""No library: PyTorch's forward hooks. Tuned, it calls the upper blocks by hand."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

from torch import Tensor

from benchmarks.contestants import anatomy
from benchmarks.contestants.contest import Contest


class Contestant:
    def __init__(self, contest: Contest) -> None:
        self._model, self._causal = anatomy.load(contest), contest.causal
        self._layers = anatomy.layers(self._model, self._causal)

    def cells(self, own: Tensor, twin: Tensor, contest: Contest) -> Iterator[Tensor]:
        twins = self.states(twin)
        for layer in contest.layers:
            for positions in contest.positions.values():
                hook = partial(_patch, twins[layer], positions)
                with self._layers[layer].register_forward_hook(hook):
                    logits = self._model(own).logits
                yield logits

    def states(self, ids: Tensor) -> list[Tensor]:
        states: list[Tensor] = []
        with ExitStack() as hooks:
            for module in self._layers:
                hooks.enter_context(module.register_forward_hook(lambda *a: states.append(a[2])))
            self._model.base_model(ids)
        return states

    def resume(self, layer: int, ids: Tensor, states: Tensor, read: int) -> Tensor:
        for block in self._layers[layer + 1 :]:
            states = block(states)
        return anatomy.head(self._model, self._causal, states[:, read])


def _patch(twin: Tensor, positions: list[int], module: object, inputs: object, out: Tensor) -> None:
    out[:, positions] = twin[:, positions]
