"""All that the tuned engine knows of architectures: our names for a model's own modules."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from probegrid.engines.blueprint import Blueprint, Shape
from probegrid.tokens.tokenizer import MAX_TOKENS


def bert(model: Any) -> Blueprint | None:
    """BERT and multilingual BERT."""
    head = {"dense": "transform.dense", "norm": "transform.LayerNorm", "out": "decoder"}
    return _encoder(model, _tensors(model.cls.predictions, head, "head"), first_position=0)


def roberta(model: Any) -> Blueprint | None:
    """RoBERTa, XLM-R and CamemBERT."""
    head = _tensors(
        model.lm_head, {"dense": "dense", "norm": "layer_norm", "out": "decoder"}, "head"
    )
    return _encoder(model, head, first_position=model.config.pad_token_id + 1)


def _encoder(model: Any, head: dict[str, Tensor], first_position: int) -> Blueprint | None:
    config, embeddings = model.config, model.base_model.embeddings
    if config.is_decoder:
        return None
    tensors = head | _tensors(
        embeddings, {"tokens": "word_embeddings", "norm": "LayerNorm"}, "embed"
    )
    # Every token is of the first segment, so that vector joins the positions.
    tensors["embed.positions.weight"] = (
        embeddings.position_embeddings.weight[first_position:]
        + embeddings.token_type_embeddings.weight[0]
    )
    block = {
        "qkv": "attention.self.query attention.self.key attention.self.value",
        "mix": "attention.output.dense",
        "attention_norm": "attention.output.LayerNorm",
        "up": "intermediate.dense",
        "down": "output.dense",
        "mlp_norm": "output.LayerNorm",
    }
    tensors |= _blocks(model.base_model.encoder.layer, block)
    return Blueprint(_shape(config, config.hidden_act, config.layer_norm_eps), tensors)


def distilbert(model: Any) -> Blueprint:
    """DistilBERT."""
    config, embeddings = model.config, model.distilbert.embeddings
    embed = {"tokens": "word_embeddings", "positions": "position_embeddings", "norm": "LayerNorm"}
    head = {"dense": "vocab_transform", "norm": "vocab_layer_norm", "out": "vocab_projector"}
    block = {
        "qkv": "attention.q_lin attention.k_lin attention.v_lin",
        "mix": "attention.out_lin",
        "attention_norm": "sa_layer_norm",
        "up": "ffn.lin1",
        "down": "ffn.lin2",
        "mlp_norm": "output_layer_norm",
    }
    tensors = _tensors(embeddings, embed, "embed") | _tensors(model, head, "head")
    tensors |= _blocks(model.distilbert.transformer.layer, block)
    return Blueprint(_shape(config, config.activation, embeddings.LayerNorm.eps), tensors)


def gpt2(model: Any) -> Blueprint:
    """GPT-2."""
    config, body = model.config, model.transformer
    linear = {"qkv": "attn.c_attn", "mix": "attn.c_proj", "up": "mlp.c_fc", "down": "mlp.c_proj"}
    # GPT-2 keeps its weights as [in, out].
    tensors = {name: own.t().contiguous() for name, own in _blocks(body.h, linear).items()}
    tensors |= _blocks(body.h, {"attention_norm": "ln_1", "mlp_norm": "ln_2"})
    tensors |= _tensors(body, {"tokens": "wte", "positions": "wpe"}, "embed")
    tensors |= _tensors(model, {"norm": "transformer.ln_f", "out": "lm_head"}, "head")
    shape = _shape(config, config.activation_function, config.layer_norm_epsilon)
    return Blueprint(replace(shape, causal=True, pre_norm=True), tensors)


def llama(model: Any) -> Blueprint | None:
    """Llama, SmolLM, and the versions of Mistral and Qwen2 that attend to the whole sentence."""
    config, body = model.config.get_text_config(), model.get_decoder()
    # These depend on a sentence's length, so a check on short sentences would miss them.
    window = getattr(config, "sliding_window", None) or MAX_TOKENS
    if window < MAX_TOKENS or body.rotary_emb.rope_type not in ("default", "linear", "llama3"):
        return None
    block = {
        "qkv": "self_attn.q_proj self_attn.k_proj self_attn.v_proj",
        "mix": "self_attn.o_proj",
        "attention_norm": "input_layernorm",
        "up": "mlp.up_proj",
        "gate": "mlp.gate_proj",
        "down": "mlp.down_proj",
        "mlp_norm": "post_attention_layernorm",
    }
    tensors = _blocks(body.layers, block) | _tensors(body, {"tokens": "embed_tokens"}, "embed")
    tensors |= _tensors(body, {"norm": "norm"}, "head") | _tensors(
        model, {"out": "lm_head"}, "head"
    )
    tensors["rotary"] = body.rotary_emb.inv_freq.float()
    shape = replace(
        _shape(config, config.hidden_act, config.rms_norm_eps),
        key_heads=config.num_key_value_heads,
        head_width=body.layers[0].self_attn.head_dim,
    )
    return Blueprint(replace(shape, causal=True, pre_norm=True, rms_norm=True), tensors)


def _shape(config: Any, activation: str, eps: float) -> Shape:
    heads = config.num_attention_heads
    return Shape(
        config.num_hidden_layers, heads, heads, config.hidden_size // heads, activation, eps
    )


def _blocks(stack: Any, names: Mapping[str, str]) -> dict[str, Tensor]:
    each = (_tensors(block, names, str(index)) for index, block in enumerate(stack))
    return {name: tensor for tensors in each for name, tensor in tensors.items()}


def _tensors(parent: Any, names: Mapping[str, str], prefix: str) -> dict[str, Tensor]:
    """Each named module's weight and bias, under our name. Several modules' are stacked."""
    tensors = {}
    for name, paths in names.items():
        for kind in ("weight", "bias"):
            found = [getattr(parent.get_submodule(path), kind, None) for path in paths.split()]
            if values := [value.detach() for value in found if value is not None]:
                tensors[f"{prefix}.{name}.{kind}"] = torch.cat(values) if values[1:] else values[0]
    return tensors
