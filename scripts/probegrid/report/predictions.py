"""The model's likeliest tokens at the target. Nothing else in the report needs torch."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import torch

from probegrid.engines.copies import Copies
from probegrid.engines.engine import Engine
from probegrid.engines.passes import Pass
from probegrid.engines.treatments import Patch
from probegrid.sites import Site
from probegrid.tokens.trials import Trial

TOP = 5


class TopPrediction(NamedTuple):
    """`tokens` has texts and probabilities. The untouched model has no region."""

    region: str
    layer: int | None
    tokens: list[tuple[str, float]]


@torch.inference_mode()
def top_predictions(
    engine: Engine,
    trial: Trial,
    cells: Sequence[tuple[str, int]],
    decode: Callable[[list[int]], str],
) -> list[TopPrediction]:
    """Untouched, and then under interchange in each cell that the trial has words for.

    All cells take one pass, with a copy for each.
    """
    present = [(region, layer) for region, layer in cells if trial.aligned(region)[0]]
    swaps = [Patch(Site(*cell), lambda site: site.twin, contrastive=True) for cell in present]
    passes = [Pass(0, trial, 1, ())]
    needed = engine.needs([tuple(swaps)])
    needed[None].add(Site.at(0))
    batch = engine.batch(passes, needed, first=engine.reaches(passes, swaps)[0])
    rewrites = [
        replace(rewrite, places=copy * batch.ids.shape[1] + rewrite.places)
        for copy, rewrite in enumerate(map(batch.rewrite, swaps), 1)
    ]
    source, clean = engine.indices([0] * (1 + len(present))), batch.own[Site.at(0)]
    logits = engine.resume(
        Copies(0, batch.ids, clean, batch.read, source, rewrites, lead=batch.lead)
    )
    shares, tokens = logits.float().softmax(-1).topk(min(TOP, logits.shape[1]))
    # A special token, a bare space or a row of padding in the head has no text but its number.
    before, *after = (
        [(decode([token]).strip() or f"[token {token}]", p) for token, p in zip(*row, strict=True)]
        for row in zip(tokens.tolist(), shares.tolist(), strict=True)
    )
    rows = (TopPrediction(*cell, predicted) for cell, predicted in zip(present, after, strict=True))
    return [TopPrediction("", None, before), *rows]
