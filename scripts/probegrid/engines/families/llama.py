"""Llama, SmolLM, and the versions of Mistral and Qwen2 that attend to the whole sentence."""

from typing import Any

from probegrid.engines.blueprint import Blueprint, Shape, parameters_of
from probegrid.tokens.tokenizer import MAX_TOKENS


def llama(model: Any) -> Blueprint | None:
    config, body = model.config, model.model
    # These depend on a sentence's length, so a check on short sentences would miss them.
    window = getattr(config, "sliding_window", None) or MAX_TOKENS
    if window < MAX_TOKENS or body.rotary_emb.rope_type not in ("default", "linear", "llama3"):
        return None
    tensors = parameters_of(
        {"embed.tokens": body.embed_tokens, "head.norm": body.norm, "head.out": model.lm_head}
    )
    tensors["rotary"] = body.rotary_emb.inv_freq.float()
    for index, layer in enumerate(body.layers):
        attention = layer.self_attn
        block = {
            "qkv": [attention.q_proj, attention.k_proj, attention.v_proj],
            "mix": attention.o_proj,
            "attention_norm": layer.input_layernorm,
            "up": layer.mlp.up_proj,
            "gate": layer.mlp.gate_proj,
            "down": layer.mlp.down_proj,
            "mlp_norm": layer.post_attention_layernorm,
        }
        tensors |= parameters_of(block, f"{index}.")
    shape = Shape(
        blocks=config.num_hidden_layers,
        heads=config.num_attention_heads,
        key_heads=config.num_key_value_heads,
        head_width=body.layers[0].self_attn.head_dim,
        activation=config.hidden_act,
        eps=config.rms_norm_eps,
        causal=True,
        pre_norm=True,
        rms_norm=True,
    )
    return Blueprint(shape, tensors)
