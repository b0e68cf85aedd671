"""Before a run: can this model be run at all, and does the tuned engine get it right?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from probegrid.engines.blueprint import Blueprint
from probegrid.engines.families.registry import blueprint_of
from probegrid.engines.general import GeneralEngine, NoBlocksError
from probegrid.engines.interface import Engine, Patches
from probegrid.engines.tuned import TunedEngine
from probegrid.errors import UserError
from probegrid.models.card import Checkpoint
from probegrid.tokens.tokenizer import Tokenizer

_SENTENCES = (
    "This tall boy often feeds the cats nowadays.",
    "Those old keys to the cabinet were never found.",
    "Why does a river run to the sea, and not from it?",
)


@dataclass(frozen=True)
class Checked:
    """`blueprint` is None where the general engine must run; `warning` says if that is a fault."""

    shortcuts: bool
    blueprint: Blueprint | None = None
    warning: str = ""


@torch.no_grad()
def check_engines(model: Any, checkpoint: Checkpoint, tokenizer: Tokenizer, tuned: bool) -> Checked:
    sentences = [tokenizer.encode(text).ids[: tokenizer.longest] for text in _SENTENCES]
    length = min(map(len, sentences))
    ids = torch.tensor([sentence[:length] for sentence in sentences])
    general = _working_general(model, checkpoint, ids)
    fault = "differs from the model's own code"
    try:
        blueprint = blueprint_of(model) if tuned else None
        if blueprint is None:
            return Checked(general.shortcuts)
        if _agree(_behaviour(TunedEngine(blueprint), ids), _behaviour(general, ids)):
            return Checked(general.shortcuts, blueprint)
    except Exception as error:  # Remote code can give a known class name to any architecture.
        fault = f"fails ({error})"
    warning = (
        f"the tuned engine {fault} on {checkpoint.source}, so the slower general engine runs it."
    )
    return Checked(general.shortcuts, None, warning)


def _working_general(model: Any, checkpoint: Checkpoint, ids: Tensor) -> GeneralEngine:
    reason = "its blocks pass on more than one state a token, so patching a layer means nothing"
    for shortcuts in (True, False):
        try:
            engine = GeneralEngine(model, checkpoint.causal, shortcuts)
            if _resumes_exactly(engine, ids):
                if _looks_ahead(engine, ids) != checkpoint.causal:
                    return engine
                reason = "its attention is not masked or causal as its architecture's name says"
        except NoBlocksError:
            reason = "it is not one stack of blocks with one state a token"
        except Exception as error:  # Each architecture fails in its own way.
            reason = f"running it on plain text failed ({error})"
    raise UserError(f"Model {checkpoint.source} cannot be used: {reason}. Choose another model.")


def _resumes_exactly(engine: GeneralEngine, ids: Tensor) -> bool:
    """Resuming from a sentence's own states must give its own prediction.

    Another sentence's first or last layer must give that sentence's. Otherwise something flows
    past the modules that were taken for the blocks, as DeBERTa-v2's convolution does.
    """
    layers = list(engine.states(ids))
    source = torch.arange(len(ids))
    read = torch.full_like(source, ids.shape[1] - 2)
    expected = engine.logits(ids)[source, read]
    resumed = [
        engine.resume(Patches(layer, ids, layers[layer], read, source, layers[layer]))
        for layer in _some_layers(engine)
    ]
    for layer in (0, engine.blocks):
        swap = Patches(layer, ids, layers[layer], read, source, layers[layer].roll(1, 0))
        resumed.append(engine.resume(swap).roll(-1, 0))
    return _agree(resumed, [expected] * len(resumed))


def _looks_ahead(engine: GeneralEngine, ids: Tensor) -> bool:
    other = torch.cat([ids[:, :2], ids[:, 2:].roll(1, 0)], dim=1)
    change = engine.logits(ids)[:, :2] - engine.logits(other)[:, :2]
    return bool(change.abs().max() > 1e-5 * engine.logits(ids).abs().max())


def _behaviour(engine: Engine, ids: Tensor) -> list[Tensor]:
    """Every layer's states, and the logits after some interchanges."""
    layers = list(engine.states(ids))
    source = torch.arange(len(ids))
    read = torch.full_like(source, ids.shape[1] - 2)
    seen = list(layers)
    for layer in _some_layers(engine):
        patched = layers[layer].clone()
        patched[source, source + 1] = layers[layer].roll(1, 0)[source, source + 1]
        seen.append(engine.resume(Patches(layer, ids, layers[layer], read, source, patched)))
    return seen


def _some_layers(engine: Engine) -> list[int]:
    return sorted({0, engine.blocks // 2, engine.blocks - 1, engine.blocks})


def _agree(found: Sequence[Tensor], expected: Sequence[Tensor]) -> bool:
    return all(
        bool(((a - b).norm(dim=-1) <= 1e-4 * b.norm(dim=-1)).all())
        for a, b in zip(found, expected, strict=True)
    )
