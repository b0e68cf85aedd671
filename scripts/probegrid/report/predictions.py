"""The model's likeliest tokens at the target. Nothing else in the report needs torch."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from probegrid.engines.interface import Engine, Patches
from probegrid.interventions.passes import Pass
from probegrid.interventions.states import LayerStates
from probegrid.tokens.trials import Trial

TOP = 5


class Prediction(NamedTuple):
    """`tokens` has texts and probabilities. The untouched model has no region."""

    region: str
    layer: int | None
    tokens: list[tuple[str, float]]


@torch.inference_mode()
def top_predictions(
    engine: Engine, trial: Trial, cells: Sequence[tuple[str, int]], vocabulary: Sequence[str]
) -> list[Prediction]:
    """Untouched, and then under interchange in each cell that the trial has words for."""
    rows = [Prediction("", None, _top(_logits(engine, trial, engine.blocks, [], []), vocabulary))]
    for region, layer in cells:
        own, twin = trial.aligned(region)
        if own:
            logits = _logits(engine, trial, layer, own, twin)
            rows.append(Prediction(region, layer, _top(logits, vocabulary)))
    return rows


def _logits(engine: Engine, trial: Trial, layer: int, own: list[int], twin: list[int]) -> Tensor:
    asked, states = Pass(0, trial, 1, ()), LayerStates(engine, layer)
    (clean,) = states.own([asked])
    (twins,) = states.twins([asked], [clean])
    patched = clean.clone()
    patched[own] = twins[twin]
    ids, read, source = (
        torch.tensor([value], device=engine.device) for value in (asked.ids, trial.own.read(), 0)
    )
    return engine.resume(Patches(layer, ids, clean[None], read, source, patched[None]))[0]


def _top(logits: Tensor, vocabulary: Sequence[str]) -> list[tuple[str, float]]:
    """A special token, a bare space or a row of padding in the head has no text but its number."""
    top = logits.float().softmax(-1).topk(min(TOP, len(logits)))
    return [
        ((vocabulary[token].strip() if token < len(vocabulary) else "") or f"[token {token}]", p)
        for token, p in zip(top.indices.tolist(), top.values.tolist(), strict=True)
    ]
