"""The fast scorers against a plain loop over the model's own forward pass."""

import math
from functools import partial

import numpy as np
import pytest
import torch
import transformers

from probegrid.behaviour.regions import Aligner
from probegrid.behaviour.scorer import Scorer
from probegrid.behaviour.surprisal import causal_scores, token_scores
from probegrid.behaviour.table import scored_items
from probegrid.engines.general import GeneralEngine
from probegrid.engines.registry import family_of
from probegrid.engines.shortcuts import Shortcuts
from probegrid.engines.tuned import TunedEngine
from probegrid.errors import UserError
from probegrid.models.pretrained import load_model, read_tokenizer
from probegrid.models.source import resolve_model
from probegrid.stimuli.suites.record import Condition, Item, Suite
from probegrid.tokens.tokenizer import Boundary, Encoded
from tiny_models import FAMILIES, save_tiny_model

WORDS = ["The", "the", "boy", "boys", "cat", "is", "are", "here"]
TEXTS = [
    "The boy is here.",
    "The boy are here.",
    "The boy is",
    "The boys feed the cat.",
    "The boys feeds the cat.",
    "The boy is here.",
    "the",
]


@torch.no_grad()
def plain(model, sentence, scoring, mask):
    bits = []
    for at, (token, word) in enumerate(zip(sentence.ids, sentence.words, strict=True)):
        if word is None or (scoring == "causal" and at == 0):
            bits.append(0.0)
            continue
        ids, read = sentence.ids[:at], at - 1
        if scoring != "causal":
            later = scoring == "pll_word_l2r"
            ids, read = list(sentence.ids), at
            for other in range(at, len(ids)):
                if other == at or (later and sentence.words[other] == word):
                    ids[other] = mask
        logits = model(input_ids=torch.tensor([ids])).logits[0, read]
        bits.append(-logits.log_softmax(-1)[token].item() / math.log(2))
    return bits


def check(model, engines, sentences, mask):
    for scoring in ["causal"] if mask is None else ["pll", "pll_word_l2r"]:
        expected = np.concatenate([plain(model, own, scoring, mask) for own in sentences])
        for engine in engines:
            for engine.batch_size in (None, 2):
                found = np.concatenate(token_scores(engine, sentences, scoring, mask))[:, 0]
                scored = [word is not None for own in sentences for word in own.words]
                np.testing.assert_allclose(found[scored], expected[scored], atol=2e-4)


def tiny(folder, family):
    save_tiny_model(folder, family, words=WORDS)
    checkpoint = resolve_model("m", str(folder), None, False, lambda files: "hash").checkpoint
    return load_model(checkpoint), read_tokenizer(checkpoint)


@pytest.mark.parametrize("family", FAMILIES)
def test_each_engine_equals_a_plain_loop(tmp_path, family):
    model, tokenizer = tiny(tmp_path, family)
    causal = tokenizer.mask is None
    engines = [GeneralEngine(model, causal)]
    if tuned := family_of(family):
        engines.append(TunedEngine(tuned(model)))
    check(model, engines, [tokenizer.encode(text) for text in TEXTS], tokenizer.mask)
    assert Shortcuts(model, causal, False).hold


SMALL = {"vocab_size": 40, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
UNUSUAL = {
    "deberta-v2": ("Masked", {"intermediate_size": 16, "conv_kernel_size": 3}),
    "mobilebert": ("Masked", {"embedding_size": 8, "intra_bottleneck_size": 8}),
    "mamba": ("Causal", {"state_size": 4}),
    "opt": ("Causal", {"ffn_dim": 16, "word_embed_proj_dim": 8}),
    "bloom": ("Causal", {}),
    "mixtral": ("Causal", {"intermediate_size": 16, "num_key_value_heads": 2}),
}


def random_model(family, head, **settings):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **SMALL, **settings, initializer_range=0.3)
    return getattr(transformers, f"AutoModelFor{head}LM").from_config(config).eval()


@pytest.mark.parametrize("family", UNUSUAL)
def test_models_that_may_not_be_patched_are_scored_too(family):
    head, settings = UNUSUAL[family]
    model, mask = random_model(family, head, **settings), 4 if head == "Masked" else None
    ids = [[5, 6, 7, 8], [5, 6, 9, 8], [5, 9, 7, 8, 11], [6, 7]]
    sentences = [Encoded(own, [], [at // 2 for at in range(len(own))]) for own in ids]
    check(model, [GeneralEngine(model, mask is None)], sentences, mask)


def test_a_causal_model_that_looks_ahead_is_refused():
    engine = GeneralEngine(random_model("bert", "Causal", intermediate_size=16), causal=True)
    with pytest.raises(UserError, match="not causal"):
        causal_scores(engine, [Encoded([5, 6, 7], [], [])], {})


@pytest.mark.parametrize("batch_size", [None, 1])
def test_a_shared_prefix_ties_exactly_whatever_follows(tmp_path, batch_size):
    model, _ = tiny(tmp_path, "gpt2")
    engine = TunedEngine(family_of("gpt2")(model))
    engine.batch_size = batch_size
    start = tuple(range(10, 20))
    sentences = [Encoded([*start, *rest], [], [], {4: Boundary.SPACE}) for rest in ([5], [6] * 90)]
    short, long = causal_scores(engine, sentences, {Boundary.SPACE: range(30, 60)})
    assert (short[:10] == long[:10]).all()
    assert short[10, 0] != long[10, 0]


def test_twins_share_their_prefix_and_their_masked_input(tmp_path):
    def rows_at_the_head(family, scoring):
        model, tokenizer = tiny(tmp_path / family, family)
        engine, rows = GeneralEngine(model, tokenizer.mask is None), []
        twins = [tokenizer.encode(text) for text in TEXTS[:2]]
        token_scores(engine, twins, scoring, tokenizer.mask)  # It checks its shortcuts first.
        model.get_output_embeddings().register_forward_hook(lambda *call: rows.append(call[2]))
        token_scores(engine, twins, scoring, tokenizer.mask)
        return sum(own.shape[1] for own in rows)

    # Of five tokens, the last predicts nothing and two are shared. One masked input is shared.
    assert rows_at_the_head("gpt_neox", "causal") == 2 + 2 * 2
    assert rows_at_the_head("electra", "pll") == 2 * 5 - 1


# Each region, and the boundary after it: a space, punctuation, or none.
REGIONS = [
    [("The boy", " "), (" is", " "), ("", ""), (" here.", " ")],
    [("The boy", ","), (",", " "), (" go", ""), ("es", " ")],
    [("", ""), ("the", " "), (" cat", ","), (".", " ")],
]


@torch.no_grad()
def by_definition(model, tokenizer, regions):
    """Each region's surprisal as a word's (Pimentel and Meister 2024), from whole passes."""
    pieces = tokenizer.pieces(list(range(model.config.vocab_size)))
    spaced = np.array([piece[0] in "Ġ▁" for piece in pieces])
    firsts = [tokenizer.decode([token])[:1] for token in range(len(pieces))]
    apart = spaced | np.array([not (c.isalnum() or c == "\ufffd") for c in firsts])
    sets = {" ": spaced | (np.array(pieces) == "</s>"), ",": apart, "": np.ones_like(spaced)}

    def bits(ids, members):
        logs = model(input_ids=torch.tensor([ids])).logits[0, -1].log_softmax(-1)
        return -logs[members].logsumexp(0).item() / math.log(2)

    text, ids, found, before = "", [pieces.index("<s>")], [], None
    for cell, boundary in regions:
        if not cell:
            found.append(np.nan)
            continue
        done, ids = len(ids), tokenizer.starting(True).encode(text := text + cell).ids
        if before is None:
            before = bits(ids[:1], sets[" "] if spaced[ids[1]] else ~spaced)
        tokens = sum(bits(ids[:at], [ids[at]]) for at in range(done, len(ids)))
        after = bits(ids, sets[boundary])
        found.append(tokens + after - before)
        before = after
    return found


@pytest.mark.parametrize("family", ["gpt2", "llama", "gemma"])
def test_a_region_includes_the_probability_that_its_last_word_ends(tmp_path, family):
    model, tokenizer = tiny(tmp_path / "model", family)
    sentences = {
        str(n): Condition(tuple(c.strip() for c, _ in regions), "".join(c for c, _ in regions))
        for n, regions in enumerate(REGIONS)
    }
    suite, aligner = (
        Suite("s", "", tuple("ABCD"), (Item("1", 1, sentences),)),
        Aligner(tokenizer, None),
    )
    expected = [by_definition(model, tokenizer, regions) for regions in REGIONS]
    engines, members = [GeneralEngine(model, True)], aligner.boundaries.tokens
    engines += [TunedEngine(tuned(model))] if (tuned := family_of(family)) else []
    for engine in engines:
        score = partial(token_scores, engine, scoring="causal", mask=None, members=members)
        [(_, _, found, _)] = scored_items([suite], aligner, Scorer(score, tokenizer))
        np.testing.assert_allclose(found, expected, atol=3e-4)
