"""nnsight: one trace a cell. Tuned, it uses `skip` on the lower layers and `stop` at the top."""

from collections.abc import Iterator

import nnsight
from torch import Tensor

from benchmarks.contestants import anatomy
from benchmarks.contestants.contest import Contest


class Contestant:
    def __init__(self, contest: Contest) -> None:
        task = "text-generation" if contest.causal else "fill-mask"
        self._model = nnsight.TransformersModel(contest.source, task=task, dispatch=True)
        self._model.config.use_cache = False
        self._causal = contest.causal
        self._layers = anatomy.layers(self._model, self._causal)

    def cells(self, own: Tensor, twin: Tensor, contest: Contest) -> Iterator[Tensor]:
        twins = self.states(twin)
        for layer in contest.layers:
            for positions in contest.positions.values():
                yield self._patched(own, layer, positions, twins[layer])

    def states(self, ids: Tensor) -> list[Tensor]:
        with self._model.trace(ids) as tracer:
            states = nnsight.save([module.output for module in self._layers])
            tracer.stop()
        return states

    def resume(self, layer: int, ids: Tensor, states: Tensor, read: int) -> Tensor:
        with self._model.trace(ids) as tracer:
            for module in self._layers[: layer + 1]:
                module.skip(states)
            top = self._layers[-1].output[:, read]
            logits = nnsight.save(anatomy.head(self._model, self._causal, top))
            tracer.stop()
        return logits

    def _patched(self, ids: Tensor, layer: int, positions: list[int], twin: Tensor) -> Tensor:
        with self._model.trace(ids):
            self._layers[layer].output[:, positions] = twin[:, positions]
            logits = self._model.output.logits.save()
        return logits  # noqa: RET504 (A trace is run apart, and cannot return.)
