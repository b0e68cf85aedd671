"""Downloading a model, and reducing its tokenizer to what later jobs need."""

from contextlib import suppress
from typing import Any

from huggingface_hub import snapshot_download
from transformers import AutoConfig, AutoTokenizer

from probegrid.errors import UserError
from probegrid.models.card import Checkpoint
from probegrid.tokens.tokenizer import Tokenizer

# These number their positions from the pad id + 1, so RoBERTa's 514 positions hold 512 tokens.
_POSITIONS_AFTER_PAD = {
    "camembert", "data2vec-text", "esm", "ibert", "longformer", "luke", "mpnet", "roberta",
    "roberta-prelayernorm", "xlm-roberta", "xlm-roberta-xl", "xmod",
}  # fmt: skip
_SAMPLE = "These tall boys don't feed the 18th cat, Zoë."


def download(checkpoint: Checkpoint) -> None:
    """Fill the hub's cache, with one format of the weights."""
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
    """All but the weights. If that fails and nothing is cached, `read_tokenizer` says so."""
    if not checkpoint.local:
        with suppress(Exception):
            _snapshot(checkpoint)


def _snapshot(checkpoint: Checkpoint, *weights: str) -> None:
    snapshot_download(
        checkpoint.source,
        revision=checkpoint.revision,
        allow_patterns=["*.json", "*.txt", "*.model", "*.py", *weights],
        ignore_patterns=["*/*"],
    )


def read_tokenizer(checkpoint: Checkpoint) -> Tokenizer:
    options = {"trust_remote_code": checkpoint.trust_remote_code}
    try:
        config = AutoConfig.from_pretrained(checkpoint.folder(), **options)
        loaded = AutoTokenizer.from_pretrained(checkpoint.folder(), **options)
    except Exception as error:  # Each file format fails in its own way.
        raise UserError(f"Model {checkpoint.source} cannot be loaded: {error}") from None

    def refuse(reason: str) -> UserError:
        return UserError(f"Model {checkpoint.source} cannot be used: its tokenizer {reason}.")

    if not hasattr(loaded, "backend_tokenizer"):
        raise refuse("gives no character offsets to align words by. Save a tokenizer.json with it")
    if len(loaded) <= len(loaded.all_special_ids):
        raise refuse("is missing. Save it beside the weights with save_pretrained()")
    if not checkpoint.causal and loaded.mask_token_id is None:
        raise refuse("has no mask token. Choose another model")
    if _highest_token(loaded, checkpoint.causal) >= config.vocab_size:
        raise refuse(
            f"has more tokens than the model's {config.vocab_size:,}. Save the tokenizer that the "
            "model was trained with beside it"
        )
    tokenizer = Tokenizer(
        definition=loaded.backend_tokenizer.to_str(),
        mask=None if checkpoint.causal else loaded.mask_token_id,
        unknown=loaded.unk_token_id,
        special=sorted(loaded.all_special_ids),
        limit=_token_limit(config, loaded.model_max_length),
    )
    if tokenizer.encode(_SAMPLE).ids != loaded(_SAMPLE)["input_ids"]:
        raise refuse("does more than its tokenizer.json says. Choose another model")
    return tokenizer


def _highest_token(loaded: Any, causal: bool) -> int:
    """Special tokens that no text yields may lie beyond the model's vocabulary, and often do."""
    special = {index for index, token in loaded.added_tokens_decoder.items() if token.special}
    added = loaded(_SAMPLE)["input_ids"] + ([] if causal else [loaded.mask_token_id])
    return max(*added, *set(loaded.get_vocab().values()) - special)


def _token_limit(config: Any, stated: int) -> int:
    positions = max(getattr(config, "max_position_embeddings", None) or 0, 0) or stated
    if config.model_type in _POSITIONS_AFTER_PAD:
        positions -= config.pad_token_id + 1
    return int(min(positions, stated, 2**31))
