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

    def own(self, passes: Sequence[Pass]) -> list[Tensor]:
        """The states [token, width] of each pass."""
        return self._states([p.trial.own for p in passes], [p.ids for p in passes])

    def twins(self, passes: Sequence[Pass], own: Sequence[Tensor]) -> list[Tensor]:
        """Those of the same passes over the twins. In a causal model, only up to the target."""
        sides = [p.trial.twin for p in passes]
        if not self.engine.causal:
            return self._states(sides, [p.trial.twin.context(p.slots, p.filled) for p in passes])
        twins = self._states(sides, [side.context() for side in sides])
        # Up to their first difference the twins are one sentence, whatever rounding says.
        for index, p in enumerate(passes):
            tokens = zip(p.trial.own.before, p.trial.twin.before, strict=False)
            same = len(list(takewhile(lambda both: both[0] == both[1], tokens)))
            twins[index] = torch.cat([own[index][:same], twins[index][same:]])
        return twins

    def _states(self, sides: Sequence[Side], contexts: Sequence[tuple[int, ...]]) -> list[Tensor]:
        found: dict[tuple[int, ...], Tensor] = {}
        lacking: dict[int, dict[tuple[int, ...], None]] = {}
        for side, ids in zip(sides, contexts, strict=True):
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
