"""Which engine runs a model: checked once against the model's own code, then opened by jobs."""

import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from torch import Tensor

from probegrid.engines.blueprint import Blueprint, open_blueprint, save_blueprint
from probegrid.engines.calibration import HEAD_ROWS, fastest_product, kept_rates
from probegrid.engines.copies import Copies, Rewrite
from probegrid.engines.engine import Engine
from probegrid.engines.general import GeneralEngine, NoBlocksError
from probegrid.engines.products import ACTIVATIONS, Linear
from probegrid.engines.treatments import Point
from probegrid.engines.tuned import TunedEngine
from probegrid.errors import UserError
from probegrid.models.card import Checkpoint
from probegrid.tokens.tokenizer import Tokenizer
from probegrid.usage import keep_freed_memory

# Returns None for a variant that only the general engine can run.
Family = Callable[[Any], Blueprint | None]

_SENTENCES = (
    "This tall boy often feeds the cats nowadays.",
    "Those old keys to the cabinet were never found.",
    "Why does a river run to the sea, and not from it?",
)


@dataclass(frozen=True)
class Choice:
    """The engine of a checkpoint: the tuned one if there is a `blueprint`, else the general one."""

    checkpoint: Checkpoint
    shortcuts: bool
    blueprint: Blueprint | None = None

    def save(self, path: Path, weights: Path) -> None:
        """Writes the choice as JSON, and the tuned engine's weights or else an empty file."""
        weights.touch()
        if self.blueprint:
            save_blueprint(self.blueprint, weights)
        engine = "tuned" if self.blueprint else "general"
        chosen = {
            "engine": engine,
            "shortcuts": self.shortcuts,
            "checkpoint": asdict(self.checkpoint),
        }
        path.write_text(json.dumps(chosen, indent=1), encoding="utf-8")

    @classmethod
    def load(cls, path: Path, weights: Path) -> "Choice":
        """Reads the two files that `save` wrote."""
        chosen = json.loads(path.read_text(encoding="utf-8"))
        try:
            blueprint = open_blueprint(weights) if chosen["engine"] == "tuned" else None
        except SafetensorError as error:
            raise UserError(f"{weights} is damaged ({error}). Delete it and run again.") from None
        return cls(Checkpoint(**chosen["checkpoint"]), chosen["shortcuts"], blueprint)

    def start(
        self,
        precision: str = "float32",
        device: str = "auto",
        batch_size: int | None = None,
        gradients: bool = False,
    ) -> Engine:
        """Returns the engine, on the fastest matrix products that serve. Gradients take float32."""
        device, precision = _pick_device(device), "float32" if gradients else precision
        _warn_of_no_gain(precision, device)
        keep_freed_memory()
        engine: Engine
        if self.blueprint is None:
            # Importing transformers takes seconds, which the tuned engine's jobs are spared.
            from probegrid.models.pretrained import load_model

            model = load_model(self.checkpoint).to(device)
            engine = GeneralEngine(model, self.checkpoint.causal, self.shortcuts, precision)
        elif device != "cpu" or gradients:
            engine = TunedEngine(self.blueprint, Linear, precision, device)
        else:
            head = fastest_product(precision, HEAD_ROWS)
            engine = TunedEngine(
                self.blueprint, fastest_product(precision), precision, device, head
            )
        engine.batch_size = batch_size
        return engine


@torch.no_grad()
def check_engines(
    model: Any, checkpoint: Checkpoint, tokenizer: Tokenizer, family: Family | None
) -> Choice:
    """Chooses the tuned engine if, built by `family`, it agrees with the model's own code.

    A model that not even the general engine can patch is refused.
    """
    sentences = [tokenizer.encode(text).ids[: tokenizer.longest] for text in _SENTENCES]
    length = min(map(len, sentences))
    ids = torch.tensor([sentence[:length] for sentence in sentences])
    general = _working_general(model, checkpoint, ids)
    fault = "differs from the model's own code"
    try:
        blueprint = family(model) if family else None
        if not blueprint or blueprint.shape.activation not in ACTIVATIONS:
            return Choice(checkpoint, general.shortcuts)
        if _agree(_behaviour(TunedEngine(blueprint), ids), _behaviour(general, ids)):
            return Choice(checkpoint, general.shortcuts, blueprint)
    except Exception as error:  # Remote code can give a known model type to any architecture.
        fault = f"fails ({error})"
    logging.warning(
        "the tuned engine %s on %s, so the slower general engine runs it.", fault, checkpoint.source
    )
    return Choice(checkpoint, general.shortcuts)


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
    layers, expected = list(engine.states(ids)), engine.logits(ids)[:, -2]
    resumed = [_resume(engine, n, ids, layers[n], layers[n]) for n in _some_layers(engine)]
    for n in (0, engine.blocks):
        resumed.append(_resume(engine, n, ids, layers[n], layers[n].roll(1, 0)).roll(-1, 0))
    return _agree(resumed, [expected] * len(resumed))


def _looks_ahead(engine: GeneralEngine, ids: Tensor) -> bool:
    other = torch.cat([ids[:, :2], ids[:, 2:].roll(1, 0)], dim=1)
    change = engine.logits(ids)[:, :2] - engine.logits(other)[:, :2]
    return bool(change.abs().max() > 1e-5 * engine.logits(ids).abs().max())


def _behaviour(engine: Engine, ids: Tensor) -> list[Tensor]:
    """Every layer's states, and the logits after some interchanges."""
    seen, each = list(engine.states(ids)), torch.arange(len(ids))
    for layer in _some_layers(engine):
        patched = seen[layer].index_put((each, each + 1), seen[layer].roll(1, 0)[each, each + 1])
        seen.append(_resume(engine, layer, ids, seen[layer], patched))
    return seen


def _resume(engine: Engine, layer: int, ids: Tensor, clean: Tensor, patched: Tensor) -> Tensor:
    read = torch.full((len(ids),), ids.shape[1] - 2)
    places = (patched != clean).any(-1).flatten().nonzero()[:, 0]
    rewrite = Rewrite(Point(layer), places, patched.flatten(0, 1)[places])
    return engine.resume(Copies(layer, ids, clean, read, torch.arange(len(ids)), [rewrite]))


def _some_layers(engine: Engine) -> list[int]:
    return sorted({0, engine.blocks // 2, engine.blocks - 1, engine.blocks})


def _agree(found: Sequence[Tensor], expected: Sequence[Tensor]) -> bool:
    return all(
        bool(((a - b).norm(dim=-1) <= 1e-4 * b.norm(dim=-1)).all())
        for a, b in zip(found, expected, strict=True)
    )


def _pick_device(device: str) -> str:
    if device == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    if device.startswith("cuda") and not torch.cuda.is_available():
        raise UserError(
            f"The config asks for `device: {device}`, but torch {torch.__version__} finds no GPU. "
            "Set `device: auto`, or install a build of torch for your CUDA driver."
        )
    return device


def _warn_of_no_gain(precision: str, device: str) -> None:
    if precision == "float32":
        return
    advice = "so it gains nothing. Set `precision: float32`."
    if device == "cpu":
        gain = max(kept_rates(precision).values()) / max(kept_rates("float32").values())
        if gain < 1.1:
            rate = f"{gain:.2f} times float32's rate on this processor"
            logging.warning("matrix products in %s run at %s, %s", precision, rate, advice)
    elif not torch.cuda.is_bf16_supported(including_emulation=False):
        logging.warning("this GPU has no bfloat16, %s", advice)
