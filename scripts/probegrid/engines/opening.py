"""Starting the engine that the check chose, on this machine's device and matrix product."""

import json
from pathlib import Path

import torch
from safetensors import SafetensorError

from probegrid.engines.blueprint import Blueprint, open_blueprint
from probegrid.engines.calibration import HEAD_ROWS, fastest_product, kept_rates
from probegrid.engines.interface import Engine
from probegrid.engines.products import Linear
from probegrid.engines.tuned import TunedEngine
from probegrid.errors import UserError
from probegrid.memory import keep_freed_memory
from probegrid.models.card import Checkpoint


def open_engine(
    choice: Path, weights: Path, precision: str, device: str, gradients: bool = False
) -> Engine:
    """`choice` and `weights` are the two files of the rule `check_engine`."""
    chosen = json.loads(choice.read_text(encoding="utf-8"))
    device = pick_device(device)
    keep_freed_memory()
    if chosen["engine"] == "general":
        # Importing transformers takes seconds, which the tuned engine's jobs are spared.
        from probegrid.engines.general import GeneralEngine
        from probegrid.models.pretrained import load_model

        checkpoint = Checkpoint(**chosen["checkpoint"])
        model = load_model(checkpoint).to(device)
        return GeneralEngine(model, checkpoint.causal, chosen["shortcuts"], precision)
    try:
        blueprint = open_blueprint(weights)
    except SafetensorError as error:
        raise UserError(f"{weights} is damaged ({error}). Delete it and run again.") from None
    return tuned_engine(blueprint, precision, device, gradients)


def tuned_engine(
    blueprint: Blueprint, precision: str, device: str, gradients: bool = False
) -> TunedEngine:
    """On the fastest matrix products that serve."""
    if device != "cpu" or gradients:
        return TunedEngine(blueprint, Linear, precision, device)
    products = fastest_product(precision), fastest_product(precision, HEAD_ROWS)
    return TunedEngine(blueprint, products[0], precision, device, products[1])


def pick_device(device: str) -> str:
    if device == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    if device.startswith("cuda") and not torch.cuda.is_available():
        raise UserError(
            f"The config asks for `device: {device}`, but torch {torch.__version__} finds no GPU. "
            "Set `device: auto`, or install a build of torch for your CUDA driver."
        )
    return device


def precision_warning(precision: str, device: str) -> str:
    """Empty, unless this machine gains nothing from the lower precision."""
    if precision == "float32":
        return ""
    if pick_device(device) == "cpu":
        gain = max(kept_rates(precision).values()) / max(kept_rates("float32").values())
        if gain < 1.1:
            return (
                f"matrix products in {precision} run at {gain:.2f} times float32's rate on this "
                "processor, so it gains nothing. Set `precision: float32`."
            )
    elif not torch.cuda.is_bf16_supported(including_emulation=False):
        return "this GPU has no bfloat16, so it gains nothing. Set `precision: float32`."
    return ""
