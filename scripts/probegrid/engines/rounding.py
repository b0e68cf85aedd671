"""How far bfloat16 moves a model's predictions, which differs a hundredfold between models."""

from collections.abc import Sequence

import torch

from probegrid.engines.choice import Choice
from probegrid.engines.engine import Engine
from probegrid.engines.general import GeneralEngine
from probegrid.engines.tuned import TunedEngine

_TOKENS, _PLACES, _LIKELIEST = 32, 4, 10


@torch.no_grad()
def rounding_error(engine: Engine, choice: Choice, sentence: Sequence[int]) -> float:
    """Returns the mean difference in nats between the engine's predictions and those in float32.

    They are the likeliest tokens at a few places of the sentence. The float32 weights are streamed.
    """
    exact: Engine
    if choice.blueprint:
        exact = TunedEngine(choice.blueprint, streamed=True)
    else:
        from probegrid.models.pretrained import map_model

        exact = GeneralEngine(map_model(choice.checkpoint), engine.causal)
    ids = torch.tensor([sentence[:_TOKENS]] * _PLACES)
    length = ids.shape[1]
    wanted = torch.linspace(0, length - 1, _PLACES + 2)[1:-1].round().long()
    wanted += torch.arange(_PLACES) * length
    found, expected = (
        torch.cat([*own.predictions(ids.to(own.device), wanted.to(own.device))]).log_softmax(-1)
        for own in (engine, exact)
    )
    likeliest = expected.topk(_LIKELIEST).indices
    return float((found.cpu() - expected).gather(1, likeliest).abs().mean())
