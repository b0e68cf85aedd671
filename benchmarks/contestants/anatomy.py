"""Where BERT and GPT-2 keep their layers and their heads in transformers."""

from typing import Any

import transformers
from torch import Tensor

from benchmarks.contestants.contest import Contest


def load(contest: Contest) -> Any:
    auto = (
        transformers.AutoModelForCausalLM if contest.causal else transformers.AutoModelForMaskedLM
    )
    return auto.from_pretrained(contest.source, use_cache=False).eval()


def layers(model: Any, causal: bool) -> list[Any]:
    """The module whose output is each layer's states."""
    if causal:
        return [model.transformer.drop, *model.transformer.h]
    return [model.bert.embeddings, *model.bert.encoder.layer]


def head(model: Any, causal: bool, states: Tensor) -> Tensor:
    return model.lm_head(model.transformer.ln_f(states)) if causal else model.cls(states)
