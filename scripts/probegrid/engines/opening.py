"""Starting the engine that the check chose, on this machine's device and matrix product."""

import ctypes
import json
import sys
from pathlib import Path

import torch
from safetensors import SafetensorError

from probegrid.engines.blueprint import open_blueprint
from probegrid.engines.calibration import fastest_product
from probegrid.engines.interface import Engine
from probegrid.engines.products import Linear
from probegrid.engines.tuned import TunedEngine
from probegrid.errors import UserError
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
        from probegrid.models.loading import load_model

        checkpoint = Checkpoint(**chosen["checkpoint"])
        model = load_model(checkpoint).to(device)
        return GeneralEngine(model, checkpoint.causal, chosen["shortcuts"], precision)
    try:
        blueprint = open_blueprint(weights)
    except SafetensorError as error:
        raise UserError(f"{weights} is damaged ({error}). Delete it and run again.") from None
    product = fastest_product(precision) if device == "cpu" and not gradients else Linear
    return TunedEngine(blueprint, product, precision, device)


def pick_device(device: str) -> str:
    if device == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    if device.startswith("cuda") and not torch.cuda.is_available():
        raise UserError(
            f"The config asks for `device: {device}`, but torch {torch.__version__} finds no GPU. "
            "Set `device: auto`, or install a build of torch for your CUDA driver."
        )
    return device


def keep_freed_memory() -> None:
    """glibc returns each large tensor's pages at once, and every batch would fault them in anew."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "mallopt"):
        trim_threshold, mmap_threshold = -1, -3
        libc.mallopt(trim_threshold, 2**28)
        libc.mallopt(mmap_threshold, 2**25)
