"""Which transformers classes the tuned engine knows."""

from collections.abc import Callable
from typing import Any

from probegrid.engines.blueprint import Blueprint
from probegrid.engines.families.bert import bert, roberta
from probegrid.engines.families.distilbert import distilbert
from probegrid.engines.families.gpt2 import gpt2
from probegrid.engines.families.llama import llama
from probegrid.engines.products import ACTIVATIONS

FAMILIES: dict[str, Callable[[Any], Blueprint | None]] = {
    "BertForMaskedLM": bert,
    "RobertaForMaskedLM": roberta,
    "XLMRobertaForMaskedLM": roberta,
    "CamembertForMaskedLM": roberta,
    "DistilBertForMaskedLM": distilbert,
    "GPT2LMHeadModel": gpt2,
    "LlamaForCausalLM": llama,
    "MistralForCausalLM": llama,
    "Qwen2ForCausalLM": llama,
}


def blueprint_of(model: Any) -> Blueprint | None:
    """None for a model that only the general engine can run."""
    family = FAMILIES.get(type(model).__name__)
    blueprint = family(model) if family else None
    return blueprint if blueprint and blueprint.shape.activation in ACTIVATIONS else None
