"""A checkpoint's model and tokenizer, as transformers loads them."""

from typing import Any

import torch
import transformers
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForMaskedLM, AutoTokenizer

from probegrid.errors import UserError
from probegrid.models.card import Checkpoint
from probegrid.models.leftovers import check_nothing_is_dropped
from probegrid.tokens.chat import SYSTEM, USER
from probegrid.tokens.tokenizer import MAX_TOKENS, Tokenizer

# These number their positions from the pad id + 1, so RoBERTa's 514 positions hold 512 tokens.
_POSITIONS_AFTER_PAD = {
    "camembert", "data2vec-text", "esm", "ibert", "longformer", "luke", "mpnet", "roberta",
    "roberta-prelayernorm", "xlm-roberta", "xlm-roberta-xl", "xmod",
}  # fmt: skip
_SAMPLE = "These tall boys don't feed the 18th cat, Zoë."


def load_model(checkpoint: Checkpoint) -> Any:
    """The frozen model with its language-model head, in float32 however it was stored."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    auto = AutoModelForCausalLM if checkpoint.causal else AutoModelForMaskedLM
    folder, trust = checkpoint.folder(), {"trust_remote_code": checkpoint.trust_remote_code}
    if not (folder / "config.json").exists():
        raise UserError(
            f"Model {checkpoint.source} is not in {folder}. Download it again with "
            "`snakemake --cores 1 --forcerun fetch_model --until fetch_model`."
        )
    try:
        if checkpoint.untrained_seed is not None:
            config = AutoConfig.from_pretrained(folder, **trust)
            torch.manual_seed(checkpoint.untrained_seed)
            model = auto.from_config(config, dtype=torch.float32, **trust)
            missing, unexpected = [], []
        else:
            model, report = auto.from_pretrained(
                folder, dtype=torch.float32, output_loading_info=True, **trust
            )
            missing, unexpected = sorted(report["missing_keys"]), report["unexpected_keys"]
    except Exception as error:  # Each file format and architecture fails in its own way.
        raise UserError(f"Model {checkpoint.source} cannot be loaded: {error}") from None
    if missing:
        raise UserError(
            f"Model {checkpoint.source} cannot be used: the checkpoint lacks {len(missing)} of its "
            f"weights, such as {missing[0]}, which would be random. Choose a checkpoint with its "
            "language-model head."
        )
    check_nothing_is_dropped(model, checkpoint.source, unexpected)
    model.config.use_cache = False
    return model.eval().requires_grad_(False)


def read_tokenizer(checkpoint: Checkpoint) -> Tokenizer:
    """The checkpoint's tokenizer, in a form that later jobs can use without transformers."""
    options = {"trust_remote_code": checkpoint.trust_remote_code}
    try:
        config = AutoConfig.from_pretrained(checkpoint.folder(), **options)
        folder = checkpoint.tokenizer or checkpoint.folder()
        loaded = AutoTokenizer.from_pretrained(folder, **options)
    except Exception as error:  # Each file format fails in its own way.
        raise UserError(f"Model {checkpoint.source} cannot be loaded: {error}") from None

    def refuse(reason: str) -> UserError:
        return UserError(f"Model {checkpoint.source} cannot be used: its tokenizer {reason}.")

    if not hasattr(loaded, "backend_tokenizer"):
        raise refuse("gives no character offsets to align words by. Save a tokenizer.json with it")
    if len(loaded) <= len(loaded.all_special_ids):
        raise refuse("is missing. Save it beside the weights, or name it under `tokenizer`")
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
        special=sorted({*loaded.all_special_ids, *_added_markers(loaded)}),
        longest=_token_limit(config, loaded.model_max_length),
        start=_start_token(loaded, config),
        chats=_chats(loaded),
    )
    if tokenizer.encode(_SAMPLE).ids != loaded(_SAMPLE)["input_ids"]:
        raise refuse("does more than its tokenizer.json says. Choose another model")
    return tokenizer


def _added_markers(loaded: Any) -> set[int]:
    return {index for index, token in loaded.added_tokens_decoder.items() if token.special}


def _start_token(loaded: Any, config: Any) -> int | None:
    """The token that the tokenizer puts first or, if none, that it or the model names as such."""
    encoded = loaded(_SAMPLE, return_special_tokens_mask=True)
    added = encoded["input_ids"][0] if encoded["special_tokens_mask"][0] else None
    # Left unset, a config's id is its family's default, which may be any word of this vocabulary.
    stated = getattr(config, "bos_token_id", None)
    known = [added, loaded.bos_token_id, stated if stated in _added_markers(loaded) else None]
    return next((own for own in known if own is not None and own < config.vocab_size), None)


def _chats(loaded: Any) -> dict[str, str]:
    """The chat template up to the reply's first word, without a system prompt and with one."""
    reply = "\ue000reply\ue000"
    turns = [("system", SYSTEM), ("user", USER), ("assistant", reply)]
    chats = {}
    for name, own in (("plain", turns[1:]), ("system", turns)):
        messages = [{"role": role, "content": content} for role, content in own]
        try:
            text = loaded.apply_chat_template(messages, tokenize=False)
        except Exception:  # There is no template, or it is a program that refuses these roles.
            continue
        if all(content in text for _, content in own):
            chats[name] = text[: text.rindex(reply)]
    return chats


def _highest_token(loaded: Any, causal: bool) -> int:
    """Special tokens that no text yields may lie beyond the model's vocabulary, and often do."""
    added = loaded(_SAMPLE)["input_ids"] + ([] if causal else [loaded.mask_token_id])
    return max(*added, *set(loaded.get_vocab().values()) - _added_markers(loaded))


def _token_limit(config: Any, stated: int) -> int:
    positions = max(getattr(config, "max_position_embeddings", None) or 0, 0) or stated
    if config.model_type in _POSITIONS_AFTER_PAD:
        positions -= config.pad_token_id + 1
    return int(min(positions, stated, MAX_TOKENS))
