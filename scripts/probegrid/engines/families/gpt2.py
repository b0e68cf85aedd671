"""GPT-2."""

from typing import Any

from probegrid.engines.blueprint import Blueprint, Shape, parameters_of


def gpt2(model: Any) -> Blueprint:
    config, body = model.config, model.transformer
    tensors = parameters_of(
        {
            "embed.tokens": body.wte,
            "embed.positions": body.wpe,
            "head.norm": body.ln_f,
            "head.out": model.lm_head,
        }
    )
    for index, layer in enumerate(body.h):
        linear = {
            "qkv": layer.attn.c_attn,
            "mix": layer.attn.c_proj,
            "up": layer.mlp.c_fc,
            "down": layer.mlp.c_proj,
        }
        norms = {"attention_norm": layer.ln_1, "mlp_norm": layer.ln_2}
        tensors |= parameters_of(linear | norms, f"{index}.")
        for name, module in linear.items():  # GPT-2 keeps its weights as [in, out].
            tensors[f"{index}.{name}.weight"] = module.weight.T.contiguous()
    shape = Shape(
        blocks=config.n_layer,
        heads=config.n_head,
        key_heads=config.n_head,
        head_width=config.n_embd // config.n_head,
        activation=config.activation_function,
        eps=config.layer_norm_epsilon,
        causal=True,
        pre_norm=True,
    )
    return Blueprint(shape, tensors)
