"""A checkpoint's model and tokenizer, as transformers loads them."""

import json
from collections.abc import Callable
from itertools import chain, cycle
from pathlib import Path
from typing import Any

import tokenizers
import torch
import transformers
from torch import Tensor, nn
from transformers import AutoConfig, AutoTokenizer, PreTrainedTokenizerFast

from probegrid.errors import UserError
from probegrid.models.adapters import add_adapter
from probegrid.models.card import Checkpoint
from probegrid.models.folder import weight_files
from probegrid.models.leftovers import OTHER_MEDIA, check_nothing_is_dropped
from probegrid.models.mapped import Mapped, mapped_tensors, stored
from probegrid.models.shards import Shards
from probegrid.tokens.chat import SYSTEM, USER, example_turns, with_examples
from probegrid.tokens.tokenizer import MAX_TOKENS, Tokenizer

# These number their positions from the pad id + 1, so RoBERTa's 514 positions hold 512 tokens.
_POSITIONS_AFTER_PAD = {
    "camembert", "data2vec-text", "esm", "ibert", "longformer", "luke", "mpnet", "roberta",
    "roberta-prelayernorm", "xlm-roberta", "xlm-roberta-xl", "xmod",
}  # fmt: skip
_CAUSAL = transformers.AutoModelForCausalLM, transformers.MODEL_FOR_CAUSAL_LM_MAPPING
_MASKED = transformers.AutoModelForMaskedLM, transformers.MODEL_FOR_MASKED_LM_MAPPING
_MULTIMODAL = transformers.AutoModelForMultimodalLM, transformers.MODEL_FOR_MULTIMODAL_LM_MAPPING
_SAMPLE = "These tall boys don't feed the 18th cat, Zoë."
_END_OF_TEXT = "<|endoftext|>"


def load_model(checkpoint: Checkpoint, precision: str = "float32", device: str = "cpu") -> Any:
    """The frozen model with its language-model head, in memory.

    Its matrices are in `precision`, however they were stored. The output layer's stays in
    float32, as do its states.
    """
    return read_weights(map_model(checkpoint), precision, lambda name: device).to(device)


def map_model(checkpoint: Checkpoint, device: str = "cpu") -> Any:
    """The model in float32, with its weights left in its files: see `Mapped`.

    An untrained model's weights are in memory, and so are those of one with code of its own.
    """
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    shards = Shards(checkpoint)
    try:
        model, missing, unexpected = _build(checkpoint, shards)
    except UserError:
        raise
    except Exception as error:  # Each file format and architecture fails in its own way.
        raise UserError(f"Model {checkpoint.source} cannot be loaded: {error}") from None
    if missing := sorted(name for name in missing if not OTHER_MEDIA.search(name)):
        raise UserError(
            f"Model {checkpoint.source} cannot be used: the checkpoint lacks {len(missing)} of its "
            f"weights, such as {missing[0]}, which would be random. Choose a checkpoint with its "
            "language-model head."
        )
    check_nothing_is_dropped(model, checkpoint.source, unexpected)
    if checkpoint.base and checkpoint.untrained_seed is None:
        add_adapter(model, checkpoint, _tensors(shards, checkpoint))
    model.config.get_text_config().use_cache = model.config.use_cache = False
    model.config.name_or_path = model.name_or_path = checkpoint.source
    if device != "cpu":
        _replace(model, lambda name, weight: weight.to(device))
    return model.eval().requires_grad_(False).to(device)


def read_weights(model: Any, precision: str, device_of: Callable[[str], Any]) -> Any:
    """Reads a mapped model's weights, each to the device for its name, and returns the model."""
    output = getattr(model.get_output_embeddings(), "weight", None)

    def read(name: str, weight: Tensor) -> Tensor:
        if OTHER_MEDIA.search(name):  # Text never reaches it.
            return torch.empty(0, device=device_of(name))
        narrow = weight.ndim > 1 and weight.is_floating_point() and isinstance(weight, nn.Parameter)
        dtype = getattr(torch, precision) if narrow and weight is not output else weight.dtype
        return stored(weight).to(device_of(name), dtype, copy=isinstance(weight, Mapped))

    _replace(model, read)
    for module in model.modules():
        if isinstance(module, nn.Embedding) and precision != "float32":
            module.register_forward_hook(lambda _, args, rows: rows.float())
    return model


def _build(checkpoint: Checkpoint, shards: Shards) -> tuple[Any, Any, Any]:
    """The model, the names of the weights that it lacks, and of those that it has no place for."""
    whole, trust = (
        checkpoint.base or checkpoint,
        {"trust_remote_code": checkpoint.trust_remote_code},
    )
    config = AutoConfig.from_pretrained(whole.folder(), **trust)
    options: dict[str, Any] = {"dtype": torch.float32}
    if getattr(config.get_text_config(), "attn_logit_softcapping", None):
        options["attn_implementation"] = "eager"  # The default leaves out Gemma 2's soft cap.
    auto, classes = _CAUSAL if checkpoint.causal else _MASKED
    if config.get_text_config() is not config and type(config) in _MULTIMODAL[1]:
        auto, classes = _MULTIMODAL
    if checkpoint.untrained_seed is not None:
        torch.manual_seed(checkpoint.untrained_seed)
        return auto.from_config(config, **options, **trust), [], []
    options["output_loading_info"] = True
    if checkpoint.trust_remote_code and getattr(config, "auto_map", None):
        # Such code may have a way of its own to load, and to treat its weights.
        # It would follow an index of safetensors shards, though only a `.bin` may be cached.
        options["use_safetensors"] = weight_files(whole.folder())[0].suffix == ".safetensors"
        model, report = auto.from_pretrained(whole.folder(), **options, **trust)
    else:
        options |= {"config": config, "state_dict": _tensors(shards, whole)}
        model, report = classes[type(config)].from_pretrained(None, **options)
    return model, report["missing_keys"], report["unexpected_keys"]


def _tensors(shards: Shards, checkpoint: Checkpoint) -> dict[str, Tensor]:
    each = (mapped_tensors(shards, path.name) for path in weight_files(checkpoint.folder()))
    return {name: tensor for tensors in each for name, tensor in tensors.items()}


def _replace(model: Any, change: Callable[[str, Tensor], Tensor]) -> None:
    """Replaces each parameter and buffer. Those that were tied stay so."""
    done: dict[Tensor, Tensor] = {}
    named = (
        model.named_parameters(remove_duplicate=False),
        model.named_buffers(remove_duplicate=False),
    )
    for name, old in [*named[0], *named[1]]:
        if old not in done:
            new = change(name, old)
            done[old] = nn.Parameter(new, False) if isinstance(old, nn.Parameter) else new
        owner, _, role = name.rpartition(".")
        setattr(model.get_submodule(owner), role, done[old])


def read_tokenizer(checkpoint: Checkpoint) -> Tokenizer:
    """The checkpoint's tokenizer, in a form that later jobs can use without transformers."""
    options = {"trust_remote_code": checkpoint.trust_remote_code}
    try:
        whole = AutoConfig.from_pretrained((checkpoint.base or checkpoint).folder(), **options)
        folder, config = checkpoint.tokenizer_folder(), whole.get_text_config()
        # An adapter's folder has no config.json to say which kind of tokenizer it holds.
        given = {"config": whole} if checkpoint.base else {}
        loaded = _load_tokenizer(folder, options | given)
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
    chats = _chats(loaded)
    tokenizer = Tokenizer(
        definition=loaded.backend_tokenizer.to_str(),
        mask=None if checkpoint.causal else loaded.mask_token_id,
        unknown=loaded.unk_token_id,
        special=sorted({*loaded.all_special_ids, *_added_markers(loaded)}),
        longest=_token_limit(config, loaded.model_max_length),
        start=_start_token(loaded, config, chats.get("plain", "")),
        chats=chats,
        ends=_end_tokens(loaded, config),
        size=config.vocab_size,
    )
    if tokenizer.encode(_SAMPLE).ids != loaded(_SAMPLE)["input_ids"]:
        raise refuse("does more than its tokenizer.json says. Choose another model")
    return tokenizer


def _load_tokenizer(folder: Path, options: dict[str, Any]) -> Any:
    """The folder's tokenizer, whose tokens are those of its tokenizer.json if it has one.

    transformers takes only the vocabulary from that file, and the other steps from the class that
    it finds for the model. So that class is asked only which special token has which role.
    """
    if not (file := folder / "tokenizer.json").exists():
        return AutoTokenizer.from_pretrained(folder, **options)
    try:
        rebuilt = AutoTokenizer.from_pretrained(folder, **options)
    except Exception:  # The class may not fit the file at all, and fails in its own way.
        rebuilt = None
    if rebuilt is not None and not type(rebuilt).__module__.startswith("transformers."):
        return rebuilt  # It is the model's own code.
    saved = tokenizers.Tokenizer.from_file(str(file))
    roles = {} if rebuilt is None else rebuilt.special_tokens_map
    if unknown := getattr(saved.model, "unk_token", None):
        roles = roles | {"unk_token": unknown}
    held = {
        role: name
        for role, name in roles.items()
        if isinstance(name, str) and saved.token_to_id(name) is not None
    }
    loaded = PreTrainedTokenizerFast.from_pretrained(folder, **held)
    backend = loaded.backend_tokenizer
    if getattr(backend.model, "dropout", None):  # It is for training, and makes tokens random.
        backend.model.dropout = None
    if backend.decoder is None:
        backend.decoder = _decoder(json.loads(backend.to_str()))
    return loaded


def _decoder(definition: dict[str, Any]) -> Any:
    """For a tokenizer that was saved without one, the decoder that shows where words begin."""
    steps, model = json.dumps(definition["pre_tokenizer"]), definition["model"]
    if "ByteLevel" in steps:
        return tokenizers.decoders.ByteLevel()
    if "Metaspace" in steps:
        return tokenizers.decoders.Metaspace()
    prefix = model.get("continuing_subword_prefix")
    return tokenizers.decoders.WordPiece(prefix) if prefix else None


def _added_markers(loaded: Any) -> set[int]:
    return {index for index, token in loaded.added_tokens_decoder.items() if token.special}


def _stated(loaded: Any, config: Any, role: str) -> list[int]:
    """The model's tokens to which its tokenizer or its config gives a role."""
    given = getattr(config, role, None)
    # Left unset, a config's id is its family's default, which may be any word of this vocabulary.
    markers = _added_markers(loaded)
    stated = [
        token for token in (given if isinstance(given, list) else [given]) if token in markers
    ]
    known = dict.fromkeys([getattr(loaded, role), *stated])
    return [token for token in known if token is not None and token < config.vocab_size]


def _end_tokens(loaded: Any, config: Any) -> list[int]:
    """A chat model's stated end is that of a turn, and it has another for a text."""
    added = loaded.added_tokens_decoder.items()
    texts = [n for n, token in added if str(token) == _END_OF_TEXT and n < config.vocab_size]
    return list(dict.fromkeys([*_stated(loaded, config, "eos_token_id"), *texts]))


def _start_token(loaded: Any, config: Any, chat: str) -> int | None:
    """The token that the tokenizer puts first; or one that is named so; or one that ends a text.

    An end token is what comes before each text in training. A marker of a chat's turns is the
    last choice, since after it a model expects a speaker's name.
    """
    encoded = loaded(_SAMPLE, return_special_tokens_mask=True)
    if encoded["special_tokens_mask"][0]:
        return int(encoded["input_ids"][0])
    names = {token: str(loaded.added_tokens_decoder[token]) for token in _added_markers(loaded)}
    known = [*_stated(loaded, config, "bos_token_id"), *_end_tokens(loaded, config)]
    return min(
        known, key=lambda token: token in names and chat.count(names[token]) > 1, default=None
    )


def _chats(loaded: Any) -> dict[str, str]:
    """The chat template up to the reply's first word, as `Tokenizer.chats` has it."""
    reply = "\ue000reply\ue000"

    def rendered(system: bool, examples: int) -> str:
        contents = [*chain(*example_turns(examples)), USER, reply]
        turns = [*[("system", SYSTEM)] * system, *zip(cycle(["user", "assistant"]), contents)]
        messages = [{"role": role, "content": content} for role, content in turns]
        try:
            text = loaded.apply_chat_template(messages, tokenize=False)
        except Exception:  # There is no template, or it is a program that refuses these roles.
            return ""
        return text[: text.rindex(reply)] if all(content in text for _, content in turns) else ""

    chats = {}
    for name, system in (("plain", False), ("system", True)):
        chats[name], two = rendered(system, 0), rendered(system, 2)
        if two and all(with_examples(two, count) == rendered(system, count) for count in (1, 4)):
            chats[f"{name} examples"] = two
    return {name: text for name, text in chats.items() if text}


def _highest_token(loaded: Any, causal: bool) -> int:
    """Special tokens that no text yields may lie beyond the model's vocabulary, and often do."""
    added = loaded(_SAMPLE)["input_ids"] + ([] if causal else [loaded.mask_token_id])
    return max(*added, *set(loaded.get_vocab().values()) - _added_markers(loaded))


def _token_limit(config: Any, stated: int) -> int:
    positions = max(getattr(config, "max_position_embeddings", None) or 0, 0) or stated
    if config.model_type in _POSITIONS_AFTER_PAD:
        positions -= config.pad_token_id + 1
    return int(min(positions, stated, MAX_TOKENS))
