"""BERT and multilingual BERT; RoBERTa, XLM-R and CamemBERT."""

from typing import Any

from probegrid.engines.blueprint import Blueprint, Shape, parameters_of


def bert(model: Any) -> Blueprint:
    transform, out = model.cls.predictions.transform, model.cls.predictions.decoder
    head = {"dense": transform.dense, "norm": transform.LayerNorm, "out": out}
    return _encoder(model, head, first_position=0)


def roberta(model: Any) -> Blueprint:
    lm_head = model.lm_head
    head = {"dense": lm_head.dense, "norm": lm_head.layer_norm, "out": lm_head.decoder}
    return _encoder(model, head, first_position=model.config.pad_token_id + 1)


def _encoder(model: Any, head: dict[str, Any], first_position: int) -> Blueprint:
    config, embeddings = model.config, model.base_model.embeddings
    tensors = parameters_of(head, "head.")
    tensors |= parameters_of(
        {"tokens": embeddings.word_embeddings, "norm": embeddings.LayerNorm}, "embed."
    )
    # Every token is of the first segment, so that vector joins the positions.
    tensors["embed.positions.weight"] = (
        embeddings.position_embeddings.weight[first_position:]
        + embeddings.token_type_embeddings.weight[0]
    )
    for index, layer in enumerate(model.base_model.encoder.layer):
        attention = layer.attention
        block = {
            "qkv": [attention.self.query, attention.self.key, attention.self.value],
            "mix": attention.output.dense,
            "attention_norm": attention.output.LayerNorm,
            "up": layer.intermediate.dense,
            "down": layer.output.dense,
            "mlp_norm": layer.output.LayerNorm,
        }
        tensors |= parameters_of(block, f"{index}.")
    heads = config.num_attention_heads
    shape = Shape(
        blocks=config.num_hidden_layers,
        heads=heads,
        key_heads=heads,
        head_width=config.hidden_size // heads,
        activation=config.hidden_act,
        eps=config.layer_norm_eps,
    )
    return Blueprint(shape, tensors)
