"""An engine straight from a checkpoint, with no files in between."""

import logging

from probegrid.engines.checking import check_engines
from probegrid.engines.general import GeneralEngine
from probegrid.engines.interface import Engine
from probegrid.engines.opening import pick_device, tuned_engine
from probegrid.models.card import Checkpoint
from probegrid.models.pretrained import load_model
from probegrid.tokens.tokenizer import Tokenizer


def load_engine(checkpoint: Checkpoint, tokenizer: Tokenizer, device: str) -> Engine:
    device, model = pick_device(device), load_model(checkpoint)
    checked = check_engines(model, checkpoint, tokenizer, tuned=True)
    if checked.warning:
        logging.warning("%s", checked.warning)
    if checked.blueprint is None:
        return GeneralEngine(model.to(device), checkpoint.causal, checked.shortcuts)
    return tuned_engine(checked.blueprint, "float32", device)
