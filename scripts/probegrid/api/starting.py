"""An engine straight from a checkpoint, with no files in between."""

import logging

from probegrid.engines.calibration import fastest_product
from probegrid.engines.checking import SENTENCES, check_engines
from probegrid.engines.general import GeneralEngine
from probegrid.engines.interface import Engine
from probegrid.engines.opening import pick_device
from probegrid.engines.products import Linear
from probegrid.engines.tuned import TunedEngine
from probegrid.models.card import Checkpoint
from probegrid.models.loading import load_model
from probegrid.tokens.tokenizer import Tokenizer


def start_engine(checkpoint: Checkpoint, tokenizer: Tokenizer, device: str) -> Engine:
    device, model = pick_device(device), load_model(checkpoint)
    sentences = [tokenizer.encode(text).ids[: tokenizer.longest] for text in SENTENCES]
    checked = check_engines(model, checkpoint, sentences, tuned=True)
    if checked.warning:
        logging.warning("%s", checked.warning)
    if checked.blueprint is None:
        return GeneralEngine(model.to(device), checkpoint.causal, checked.shortcuts)
    product = fastest_product("float32") if device == "cpu" else Linear
    return TunedEngine(checked.blueprint, product, device=device)
