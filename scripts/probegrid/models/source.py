"""What a model's `source` stands for, on the hub or in a folder. It needs no torch."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from probegrid.errors import UserError
from probegrid.models.card import Checkpoint, ModelCard
from probegrid.models.folder import (
    has_tokenizer,
    model_files,
    read_json,
    refuse_adapter,
    tokenizer_files,
)
from probegrid.models.hub import config_file, download_texts

# Keys of a config.json that say only where and with what it was saved.
_INCIDENTAL = ("_name_or_path", "transformers_version")
_MASKED = ("ForMaskedLM", "ForPreTraining", "WithLMHeadModel")
_CAUSAL = ("ForCausalLM", "LMHeadModel")


def resolve_model(
    name: str,
    source: str,
    revision: str | None,
    trust_remote_code: bool,
    hash_files: Callable[[Sequence[Path]], str],
    tokenizer: str = "",
) -> ModelCard:
    """The card of a hub model or a folder. The hub is asked only if no `config.json` is cached."""
    local = is_folder(source)
    if local:
        folder = Path(source).expanduser()
        source = str(folder)
        if revision is not None:
            raise UserError(f"Model {folder}: a folder has no `revision`. Remove that key.")
        refuse_adapter(source, folder)
        files = hash_files(model_files(folder, trust_remote_code))
        if tokenizer:
            tokenizer = str(_tokenizer_folder(tokenizer, source))
            files += hash_files(tokenizer_files(Path(tokenizer)))
        config = read_json(folder / "config.json")
        settings = {key: value for key, value in config.items() if key not in _INCIDENTAL}
        revision = hashlib.sha256(
            json.dumps([files, settings], sort_keys=True).encode()
        ).hexdigest()
    elif tokenizer:
        raise UserError(f"Model {source}: only a folder takes another `tokenizer`. Remove it.")
    else:
        path = config_file(source, revision)
        refuse_adapter(source, path.parent)
        config, revision = read_json(path), path.parent.name
    architecture = _architecture(source, config, trust_remote_code)
    causal = not architecture.endswith(_MASKED)
    return ModelCard(
        name=name,
        checkpoint=Checkpoint(
            source, revision, local, causal, trust_remote_code, tokenizer=tokenizer
        ),
        architecture=architecture,
        model_type=config.get("model_type", ""),
        blocks=_stated(source, config, "num_hidden_layers", "n_layers", "n_layer", "num_layers"),
        width=_stated(source, config, "hidden_size", "dim", "n_embd", "n_embed", "d_model"),
        vocabulary=_stated(source, config, "vocab_size"),
    )


def is_folder(source: str) -> bool:
    """Whether a `source` names a folder, and not a model on the hub."""
    return source.startswith((".", "/", "~")) or Path(source).is_dir()


def _tokenizer_folder(source: str, model: str) -> Path:
    """The folder that `tokenizer` names: one of the user's, or a model's in the hub's cache."""
    folder = Path(source).expanduser() if is_folder(source) else config_file(source, None).parent
    if not (is_folder(source) or has_tokenizer(folder)):
        download_texts(source, folder.name)
    if not has_tokenizer(folder):
        raise UserError(
            f"Model {model}, `tokenizer`: {source} holds no tokenizer. Check the path, "
            "and save the tokenizer there with save_pretrained()."
        )
    return folder


def _architecture(source: str, config: Mapping[str, Any], remote: bool) -> str:
    """The name of the model's class, if it is one that can be used."""
    listed = config.get("architectures") or []
    with_head = [name for name in listed if name.endswith(_MASKED + _CAUSAL)]
    if config.get("is_encoder_decoder"):
        cause = "it is an encoder-decoder. Choose a masked or a causal language model."
    elif "quantization_config" in config:
        cause = "its weights are quantised. Choose the checkpoint that it was made from."
    elif config.get("auto_map") and not remote and not _built_in(config):
        entry = f"{{source: {source}, trust_remote_code: true}}"
        cause = f"it brings code of its own. If you trust that code, list it as {entry}."
    elif "ElectraForPreTraining" in listed:
        cause = "it is ELECTRA's discriminator, which predicts no words. Choose the generator."
    elif with_head:
        return with_head[0]
    else:
        cause = (
            f"its config.json lists the architectures {listed}, and none has a language-model "
            "head. Choose a masked or causal checkpoint, one saved as …ForMaskedLM or …ForCausalLM."
        )
    raise UserError(f"Model {source} cannot be used: {cause}")


def _built_in(config: Mapping[str, Any]) -> bool:
    from transformers import CONFIG_MAPPING

    return config.get("model_type") in CONFIG_MAPPING


def _stated(source: str, config: Mapping[str, Any], *keys: str) -> int:
    for key in keys:
        if isinstance(config.get(key), int):
            return config[key]
    raise UserError(
        f"Model {source} cannot be used: its config.json states no `{keys[0]}`, so it is not one "
        "stack of blocks over text. Choose a text-only masked or causal language model."
    )
