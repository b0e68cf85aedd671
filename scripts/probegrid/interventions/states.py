"""One layer's untouched states for a batch of passes: from the cache, or else from the model."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice, takewhile

import numpy as np
import torch
from torch import Tensor

from probegrid.engines.interface import Engine
from probegrid.interventions.passes import Pass
from probegrid.tokens.trials import Side


@dataclass(frozen=True)
class LayerStates:
    """`rows` gives the first row of each cached sentence, and `cached` reads a run of rows."""

    engine: Engine
    layer: int
    rows: Mapping[tuple[int, ...], int] = field(default_factory=dict)
    cached: Callable[[slice], np.ndarray] | None = None

    def of(self, passes: Sequence[Pass]) -> tuple[list[Tensor], list[Tensor]]:
        """The states [token, width] of each pass, and of the same pass over the twin."""
        own = self._states([(p.trial.own, p) for p in passes])
        twins = self._states([(p.trial.twin, p) for p in passes])
        if self.engine.causal:
            # Up to their first difference the twins are one sentence, whatever rounding says.
            for index, p in enumerate(passes):
                tokens = zip(p.trial.own.before, p.trial.twin.before, strict=False)
                same = len(list(takewhile(lambda both: both[0] == both[1], tokens)))
                twins[index] = torch.cat([own[index][:same], twins[index][same:]])
        return own, twins

    def _states(self, requests: Sequence[tuple[Side, Pass]]) -> list[Tensor]:
        contexts = [side.context(own.slots, own.filled) for side, own in requests]
        found: dict[tuple[int, ...], Tensor] = {}
        lacking: dict[int, dict[tuple[int, ...], None]] = {}
        for (side, _), ids in zip(requests, contexts, strict=True):
            row = self.rows.get(side.cached)
            if self.cached and row is not None and side.cached[: len(ids)] == ids:
                states = self.cached(slice(row, row + len(ids)))
                found[ids] = torch.from_numpy(states).to(self.engine.device)
            else:
                lacking.setdefault(len(ids), {})[ids] = None
        with torch.no_grad():
            for batch in lacking.values():
                layers = self.engine.states(torch.tensor(list(batch), device=self.engine.device))
                (computed,) = deque(islice(layers, self.layer + 1), maxlen=1)
                found.update(zip(batch, computed, strict=True))
        return [found[ids] for ids in contexts]
