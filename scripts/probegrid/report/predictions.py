"""The model's likeliest tokens at the target. Nothing else in the report needs torch."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import torch

from probegrid.engines.engine import Engine
from probegrid.engines.treatments import Patch, Point, Site, Treatment
from probegrid.interventions.interchange import take_twin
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

    def top(treatment: Treatment) -> list[tuple[str, float]]:
        logits = engine.logits_after(trial, treatment)
        shares, tokens = logits.float().softmax(-1).topk(min(TOP, len(logits)))
        # A special token, a bare space or a row of padding in the head has no text but its number.
        return [
            (
                (vocabulary[token].strip() if token < len(vocabulary) else "")
                or f"[token {token}]",
                p,
            )
            for token, p in zip(tokens.tolist(), shares.tolist(), strict=True)
        ]

    present = [(region, layer) for region, layer in cells if trial.aligned(region)[0]]
    treatments = [(Patch(Site(Point(layer), region), take_twin),) for region, layer in present]
    before, *after = engine.together([partial(top, own) for own in ((), *treatments)])
    rows = (Prediction(*cell, tokens) for cell, tokens in zip(present, after, strict=True))
    return [Prediction("", None, before), *rows]
