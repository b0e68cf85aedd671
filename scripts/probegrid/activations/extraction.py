"""One streamed pass through the model that fills every layer's cache."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from probegrid.clock import CLOCK
from probegrid.engines.batching import Batcher
from probegrid.engines.interface import Engine
from probegrid.errors import UserError
from probegrid.tokens.layout import Layout


def extract(
    engine: Engine, layout: Layout, layers: Sequence[Any], batcher: Batcher, start: int = 0
) -> Iterator[int]:
    """Fills `layers`, an array [row, width] each. Yields how many sentences are done."""
    runs = layout.runs().values()

    @torch.inference_mode()
    def work(batch: slice) -> None:
        ids = layout.ids[layout.bounds[batch.start] : layout.bounds[batch.stop]]
        ids = ids.reshape(batch.stop - batch.start, -1)
        edges = [
            run.start + np.searchsorted(layout.sentence[run], [batch.start, batch.stop])
            for run in runs
        ]
        rows = np.concatenate([np.arange(*edge) for edge in edges])
        counts = layout.stop[rows] - layout.start[rows]
        offsets = np.cumsum(counts) - counts
        firsts = (layout.sentence[rows] - batch.start) * ids.shape[1] + layout.start[rows]
        tokens = _on(engine, np.repeat(firsts - offsets, counts) + np.arange(counts.sum()))
        wanted = torch.zeros(ids.size, dtype=torch.bool, device=engine.device)
        wanted[tokens] = True
        bags = _on(engine, offsets)
        passes = engine.states(_on(engine, ids), wanted.view(ids.shape))
        for states, layer in zip(passes, layers, strict=True):
            kept = torch.nn.functional.embedding_bag(tokens, states.flatten(0, 1), bags)
            on_host = kept.cpu().numpy()
            with CLOCK.aside():
                _write(layer, edges, on_host)

    for batch, _ in batcher.run(np.diff(layout.bounds).tolist(), work, start=start):
        yield batch.stop


def _on(engine: Engine, indices: np.ndarray) -> Tensor:
    return torch.as_tensor(indices, dtype=torch.long, device=engine.device)


def _write(layer: Any, edges: Sequence[np.ndarray], states: np.ndarray) -> None:
    if not np.abs(states).max() <= np.finfo(layer.dtype).max:
        raise UserError(
            f"The model's states are not finite in {layer.dtype}. "
            "Set `cache_dtype: float32` and `precision: float32`."
        )
    states = states.astype(layer.dtype, copy=False)
    for first, stop in edges:
        if first < stop:
            layer[first:stop], states = states[: stop - first], states[stop - first :]
