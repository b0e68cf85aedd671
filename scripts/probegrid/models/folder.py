"""A model's folder, as `save_pretrained()` writes it: which of its files are the model."""

import json
from pathlib import Path
from typing import Any

from probegrid.errors import UserError

ADAPTER = "adapter_config.json"
# In the order in which transformers looks for them. It loads the first that it finds.
WEIGHTS = (
    "model.safetensors", "model.safetensors.index.json",
    "pytorch_model.bin", "pytorch_model.bin.index.json",
)  # fmt: skip
_TOKENIZER = (
    "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json",
    "vocab.json", "vocab.txt", "merges.txt", "tekken.json", "*.model", "*.tiktoken",
    "chat_template.jinja", "chat_template.json",
)  # fmt: skip


def read_json(path: Path) -> dict[str, Any]:
    """The content of one of a model's JSON files."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise UserError(
            f"{path} is not a model's config ({error}). Save the model again."
        ) from None


def weight_files(folder: Path) -> list[Path]:
    """The files that transformers would load the weights from. Shards among them may be missing."""
    for path in (folder / name for name in WEIGHTS):
        if path.exists():
            if path.suffix != ".json":
                return [path]
            shards = set(read_json(path).get("weight_map", {}).values())
            return [folder / name for name in sorted(shards)]
    return []


def has_weights(folder: Path) -> bool:
    """Whether the folder has weights, with every shard of them."""
    files = weight_files(folder)
    return bool(files) and all(path.exists() for path in files)


def has_tokenizer(folder: Path) -> bool:
    """Whether the folder has a tokenizer's vocabulary."""
    vocabularies = ("tokenizer.json", "vocab.*", "tekken.json", "*.model", "*.tiktoken")
    return any(any(folder.glob(pattern)) for pattern in vocabularies)


def tokenizer_files(folder: Path) -> list[Path]:
    """The files of a folder that its tokenizer is made from."""
    found = {path for pattern in _TOKENIZER for path in folder.glob(pattern) if path.is_file()}
    return sorted(path for path in found if not path.name.startswith("."))


def model_files(folder: Path, own_code: bool) -> list[Path]:
    """The files of the weights, the tokenizer and any code that may run, but no notes or logs."""
    weights = weight_files(folder)
    if not weights or not (folder / "config.json").exists():
        raise UserError(
            f"Model {folder}: that is no folder with a config.json and weights. Check the path, "
            "and save the model and its tokenizer there with save_pretrained()."
        )
    if missing := [path.name for path in weights if not path.exists()]:
        raise UserError(
            f"Model {folder}: {len(missing)} of the {len(weights)} shards of its weights are "
            f"missing, such as {missing[0]}. Copy or download the folder again."
        )
    code = [path for path in folder.glob("[!.]*.py") if own_code and path.is_file()]
    return weights + sorted([*tokenizer_files(folder), *code])


def refuse_adapter(source: str, folder: Path) -> None:
    """Raise if the folder has a PEFT adapter, which would be left out of the model that runs."""
    if (folder / ADAPTER).exists():
        base = read_json(folder / ADAPTER).get("base_model_name_or_path") or "another model"
        raise UserError(
            f"Model {source} cannot be used: it is a PEFT adapter for {base}, as its {ADAPTER} "
            "says, and only the base model would run. Merge the two with peft's "
            "merge_and_unload(), save the result and the tokenizer in a new folder with "
            "save_pretrained(), and name that folder."
        )
