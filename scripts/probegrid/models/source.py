"""What a model's `source` stands for, on the hub or in a folder, and its download. No torch."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import huggingface_hub as hub

from probegrid.errors import UserError
from probegrid.models.card import Checkpoint, ModelCard

_WEIGHTS = (".safetensors", ".bin")
_MODEL_FILES = (*_WEIGHTS, ".json", ".txt", ".model", ".py")
_MASKED = ("ForMaskedLM", "ForPreTraining", "WithLMHeadModel")
_CAUSAL = ("ForCausalLM", "LMHeadModel")


def resolve_model(
    name: str,
    source: str,
    revision: str | None,
    trust_remote_code: bool,
    hash_files: Callable[[Sequence[Path]], str],
) -> ModelCard:
    """The card of a hub model or a folder. The hub is asked only if no `config.json` is cached."""
    folder = Path(source).expanduser()
    local = folder.is_dir() or source.startswith((".", "/", "~"))
    if local:
        if revision is not None:
            raise UserError(f"Model {folder}: a folder has no `revision`. Remove that key.")
        source, path = str(folder), folder / "config.json"
        revision = hash_files(_folder_files(folder))
    else:
        path = _hub_config(source, revision)
        revision = path.parent.name
    try:
        config = dict(json.loads(path.read_text(encoding="utf-8-sig")))
    except (ValueError, TypeError) as error:
        raise UserError(
            f"{path} is not a model's config ({error}). Save the model again."
        ) from None

    architecture = _architecture(source, config, trust_remote_code)
    causal = not architecture.endswith(_MASKED)
    return ModelCard(
        name=name,
        checkpoint=Checkpoint(source, revision, local, causal, trust_remote_code),
        architecture=architecture,
        model_type=config.get("model_type", ""),
        blocks=_stated(source, config, "num_hidden_layers", "n_layers", "n_layer", "num_layers"),
        width=_stated(source, config, "hidden_size", "dim", "n_embd", "n_embed", "d_model"),
        vocabulary=_stated(source, config, "vocab_size"),
    )


def _folder_files(folder: Path) -> list[Path]:
    files = sorted(p for p in folder.glob("*") if p.is_file() and p.suffix in _MODEL_FILES)
    if folder / "config.json" not in files or not any(p.suffix in _WEIGHTS for p in files):
        raise UserError(
            f"Model {folder}: that is no folder with a config.json and weights. Check the path, "
            "and save the model and its tokenizer there with save_pretrained()."
        )
    return files


def _hub_config(source: str, revision: str | None) -> Path:
    from huggingface_hub import errors  # Slow to import, and a folder needs none.

    try:
        cached = hub.try_to_load_from_cache(source, "config.json", revision=revision)
        if not isinstance(cached, str):
            cached = hub.hf_hub_download(source, "config.json", revision=revision)
        return Path(cached)
    except errors.RevisionNotFoundError:
        cause = f"the hub has no revision {revision!r} of it. Name a branch, a tag or a commit."
    except errors.GatedRepoError:
        cause = "it is gated. Accept its terms on huggingface.co, then run `hf auth login`."
    except Exception as error:  # The hub's client raises a dozen kinds, some from its HTTP library.
        refused = (errors.HfHubHTTPError, errors.HFValidationError)
        if isinstance(error, refused) or isinstance(error.__cause__, refused):
            cause = (
                "it is no folder, and the Hugging Face hub gave no model of that name"
                + (f" at revision {revision!r}" if revision else "")
                + ". Check the spelling under `models`; for a private model run `hf auth login`."
            )
        else:
            cause = (
                "it is not cached, and the Hugging Face hub cannot be reached. Connect to the "
                "network (and unset HF_HUB_OFFLINE), or name a folder that holds the model."
            )
    raise UserError(f"Model {source}: {cause}")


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


def download(checkpoint: Checkpoint) -> None:
    """Put the model's files in the hub's cache, with one format of the weights."""
    if checkpoint.local:
        return
    failure = "its repository has no PyTorch weights"
    for weights in ("model*.safetensors", "pytorch_model*.bin"):
        try:
            _snapshot(checkpoint, weights)
        except Exception as error:  # What is cached may be enough, whatever the network did.
            failure = f"the download failed ({(str(error) or repr(error)).splitlines()[0]})"
        if any(checkpoint.folder().glob(weights)):
            return
    raise UserError(
        f"Model {checkpoint.source}: {failure}. Check the network, or name a folder that holds it."
    )


def download_tokenizer(checkpoint: Checkpoint) -> None:
    """Put all but the weights in the hub's cache. If that fails, `read_tokenizer` says so."""
    if not checkpoint.local:
        with suppress(Exception):
            _snapshot(checkpoint)


def _snapshot(checkpoint: Checkpoint, *weights: str) -> None:
    hub.snapshot_download(
        checkpoint.source,
        revision=checkpoint.revision,
        allow_patterns=["*.json", "*.txt", "*.model", "*.py", *weights],
        ignore_patterns=["*/*"],
    )
