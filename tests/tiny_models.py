"""Tiny random models of many families, with tokenizers of their real types, built offline."""

import string
from functools import partial
from pathlib import Path

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

WIDTH = 32
POSITIONS = 512
CHARACTERS = string.ascii_letters + string.digits + string.punctuation + "àâçèéêëîïôùûäöüßÉ’"


def _wordpiece(words):
    special = {"pad": "[PAD]", "unk": "[UNK]", "cls": "[CLS]", "sep": "[SEP]", "mask": "[MASK]"}
    pieces = [*special.values(), *CHARACTERS, *("##" + c for c in CHARACTERS), *words]
    backend = Tokenizer(models.WordPiece(_numbered(pieces), unk_token="[UNK]"))
    backend.normalizer = normalizers.BertNormalizer(lowercase=False, strip_accents=False)
    backend.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    backend.decoder = decoders.WordPiece()
    return backend, special


def _byte_level(words, merged=False):
    special = {"bos": "<s>", "pad": "<pad>", "eos": "</s>", "mask": "<mask>"}
    splitter = pre_tokenizers.ByteLevel(add_prefix_space=False)
    whole = [
        piece
        for word in words
        for text in (word, " " + word)
        for piece, _ in splitter.pre_tokenize_str(text)
    ]
    spaced_first = sorted(whole, key=lambda piece: piece[0] != "Ġ") if merged else []
    merges = list(_numbered((p[:cut], p[cut]) for p in spaced_first for cut in range(1, len(p))))
    pieces = [*special.values(), *sorted(splitter.alphabet()), *whole, *map("".join, merges)]
    # With no merges, a word is one token if the vocabulary has it, and else one token a byte.
    backend = Tokenizer(models.BPE(_numbered(pieces), merges, ignore_merges=True))
    backend.pre_tokenizer, backend.decoder = splitter, decoders.ByteLevel()
    return backend, special


def _unigram(words):
    special = {"bos": "<s>", "pad": "<pad>", "eos": "</s>", "unk": "<unk>", "mask": "<mask>"}
    pieces = _numbered([*special.values(), "▁", *CHARACTERS, *("▁" + word for word in words)])
    backend = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], unk_id=3))
    backend.normalizer = normalizers.NFKC()
    backend.pre_tokenizer, backend.decoder = pre_tokenizers.Metaspace(), decoders.Metaspace()
    return backend, special


def _numbered(pieces):
    return {piece: index for index, piece in enumerate(dict.fromkeys(pieces))}


_USUAL = {"hidden_size": WIDTH, "num_attention_heads": 4, "intermediate_size": 48}
_GROUPED = _USUAL | {"num_key_value_heads": 2, "head_dim": 8}
_GEMMA = _GROUPED | {"sliding_window": 4, "query_pre_attn_scalar": 12}
_ROBERTA = _USUAL | {"max_position_embeddings": POSITIONS + 2, "type_vocab_size": 1}

# By model type: the tokenizer, the tokens that it puts around a sentence, and the config.
MASKED = {
    "bert": (_wordpiece, "[CLS] $A [SEP]", _USUAL),
    "roberta": (_byte_level, "<s> $A </s>", _ROBERTA),
    "xlm-roberta": (_unigram, "<s> $A </s>", _ROBERTA),
    "distilbert": (_wordpiece, "[CLS] $A [SEP]", {"dim": WIDTH, "n_heads": 4, "hidden_dim": 48}),
    "electra": (_wordpiece, "[CLS] $A [SEP]", _USUAL | {"embedding_size": 16}),
    "albert": (_unigram, "<s> $A </s>", _USUAL | {"embedding_size": 16}),
    "modernbert": (
        _byte_level,
        "<s> $A </s>",
        _USUAL | {"local_attention": 8, "cls_token_id": 0, "sep_token_id": 2},
    ),
}
CAUSAL = {
    "gpt2": (_byte_level, "$A", {"n_embd": WIDTH, "n_head": 4}),
    "llama": (_unigram, "<s> $A", _GROUPED),
    "mistral": (_unigram, "<s> $A", _GROUPED),
    # transformers rebuilds this tokenizer from its merges, so a word's beginnings are tokens too.
    "qwen2": (partial(_byte_level, merged=True), "$A", _GROUPED),
    "qwen3": (_byte_level, "$A", _GROUPED),
    "gpt_neox": (_byte_level, "$A", _USUAL),
    "gemma": (_unigram, "<s> $A", _GROUPED),
    "gemma2": (_unigram, "<s> $A", _GEMMA | {"attn_logit_softcapping": 2.0}),
    "gemma3_text": (_unigram, "<s> $A", _GEMMA | {"sliding_window_pattern": 2}),
    "olmo2": (_byte_level, "$A", _GROUPED),
}
FAMILIES = MASKED | CAUSAL


def save_tiny_model(folder, family="bert", *, blocks=2, seed=0, words=()):
    """Saves a model and its tokenizer, and gives their folder.

    Each of `words` is one token. Any other word is spelled out, a token a character.
    """
    build, template, settings = FAMILIES[family]
    backend, special = build(list(words))
    if family in CAUSAL:
        del special["mask"], special["pad"]
    backend.post_processor = processors.TemplateProcessing(
        single=template,
        special_tokens=[(t, backend.token_to_id(t)) for t in template.split() if t != "$A"],
    )
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend,
        padding_side="left" if family.startswith("gemma") else "right",
        **{f"{role}_token": token for role, token in special.items()},
    )
    tokenizer.save_pretrained(folder)

    ids = {f"{r}_token_id": getattr(tokenizer, f"{r}_token_id") for r in ("pad", "bos", "eos")}
    sizes = {"vocab_size": len(tokenizer), "num_hidden_layers": blocks}
    config = transformers.AutoConfig.for_model(
        family, **sizes | ids | {"max_position_embeddings": POSITIONS} | settings
    )
    auto = "AutoModelForCausalLM" if family in CAUSAL else "AutoModelForMaskedLM"
    model = getattr(transformers, auto).from_config(config)
    randomise(model, seed)
    transformers.logging.disable_progress_bar()
    model.save_pretrained(folder)
    return Path(folder)


@torch.no_grad()
def randomise(model, seed):
    """The usual initial weights are so small that attention is flat and no patch matters."""
    generator = torch.Generator().manual_seed(seed)
    for parameter in model.parameters():
        noise = 0.2 * torch.randn(parameter.shape, generator=generator)
        parameter.copy_(noise + parameter if parameter.ndim == 1 else noise)
