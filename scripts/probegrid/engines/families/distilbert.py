"""DistilBERT."""

from typing import Any

from probegrid.engines.blueprint import Blueprint, Shape, parameters_of


def distilbert(model: Any) -> Blueprint:
    config, embeddings = model.config, model.distilbert.embeddings
    tensors = parameters_of(
        {
            "embed.tokens": embeddings.word_embeddings,
            "embed.positions": embeddings.position_embeddings,
            "embed.norm": embeddings.LayerNorm,
            "head.dense": model.vocab_transform,
            "head.norm": model.vocab_layer_norm,
            "head.out": model.vocab_projector,
        }
    )
    for index, layer in enumerate(model.distilbert.transformer.layer):
        attention = layer.attention
        block = {
            "qkv": [attention.q_lin, attention.k_lin, attention.v_lin],
            "mix": attention.out_lin,
            "attention_norm": layer.sa_layer_norm,
            "up": layer.ffn.lin1,
            "down": layer.ffn.lin2,
            "mlp_norm": layer.output_layer_norm,
        }
        tensors |= parameters_of(block, f"{index}.")
    shape = Shape(
        blocks=config.n_layers,
        heads=config.n_heads,
        key_heads=config.n_heads,
        head_width=config.dim // config.n_heads,
        activation=config.activation,
        eps=embeddings.LayerNorm.eps,
    )
    return Blueprint(shape, tensors)
