"""Which engine a model gets."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers

from in_process import Model, Study, pretrained, table_of
from probegrid.engines import registry
from probegrid.errors import UserError
from tiny_models import FAMILIES, WIDTH

TUNED = {"bert", "roberta", "xlm-roberta", "distilbert", "gpt2", "llama", "mistral", "qwen2"}


@pytest.fixture
def fresh(tiny):
    """A model that a test may change."""
    return lambda family: Model(tiny(family).checkpoint.source)


@pytest.mark.parametrize("family", FAMILIES)
def test_known_families_get_the_tuned_engine_and_all_the_shortcuts(fresh, family, caplog):
    checked = fresh(family).checked
    assert (checked.blueprint is not None) == (family in TUNED)
    assert (checked.shortcuts, caplog.text) == (True, "")


def test_a_tuned_engine_that_differs_is_left_with_a_warning(fresh, caplog):
    model = fresh("gpt2")
    model.loaded.transformer.h[1].mlp.register_forward_hook(lambda _, args, out: 1.01 * out)
    assert model.checked.blueprint is None
    assert "differs from the model's own code" in caplog.text


def test_a_tuned_engine_that_fails_is_left_with_a_warning(fresh, monkeypatch, caplog):
    monkeypatch.setitem(registry.FAMILIES, "bert", registry.FAMILIES["gpt2"])
    checked = fresh("bert").checked
    assert checked.blueprint is None
    assert "the tuned engine fails" in caplog.text


def test_a_window_that_only_long_sentences_meet_gets_the_general_engine(fresh, caplog):
    model = fresh("mistral")
    model.loaded.config.sliding_window = 256
    assert (model.checked.blueprint, caplog.text) == (None, "")


def test_blocks_that_return_a_tuple_give_the_same_outcomes(fresh, tmp_path):
    model = fresh("electra")
    table = table_of("SUBJ VERB", ("a: The boy|is", "b: The boys|go"))
    study = Study(model, table)
    encoder = model.loaded.electra.encoder

    class Tupled(torch.nn.Module):
        def __init__(self, block):
            super().__init__()
            self.block = block

        def forward(self, *args, **kwargs):
            return self.block(*args, **kwargs), None

    encoder.layer = torch.nn.ModuleList(map(Tupled, encoder.layer))
    run = encoder.forward

    def unpacking(*args, **kwargs):
        hooks = [block.register_forward_hook(lambda _, a, out: out[0]) for block in encoder.layer]
        with hooks[0], hooks[1], hooks[2]:
            return run(*args, **kwargs)

    encoder.forward = unpacking
    assert model.checked.shortcuts
    found = study.by_engine(model.engines()["general"], tmp_path)
    np.testing.assert_allclose(found, study.by_hook_loop(), rtol=0, atol=1e-4)


def test_a_model_whose_attention_belies_its_name_is_refused(fresh):
    model = fresh("bert")
    assert model.loaded
    model.checkpoint = replace(model.checkpoint, causal=True)
    with pytest.raises(UserError, match="its attention is not masked or causal"):
        _ = model.checked


def test_a_model_whose_head_reads_past_its_blocks_is_refused(fresh):
    def leak(module, args, output):
        output.last_hidden_state = output.last_hidden_state + args[0]

    model = fresh("electra")
    model.loaded.electra.encoder.register_forward_hook(leak)
    with pytest.raises(UserError, match="pass on more than one state a token"):
        _ = model.checked


@pytest.mark.parametrize("kernel", [0, 3])
def test_deberta_is_refused_only_with_the_convolution_that_bypasses_a_block(fresh, kernel):
    model = fresh("bert")
    sizes = {"hidden_size": WIDTH, "num_attention_heads": 4, "intermediate_size": 48}
    config = transformers.DebertaV2Config(
        vocab_size=model.card.vocabulary, num_hidden_layers=2, conv_kernel_size=kernel, **sizes
    )
    torch.manual_seed(0)
    model.loaded = transformers.DebertaV2ForMaskedLM(config).eval()
    if kernel:
        with pytest.raises(UserError, match="pass on more than one state a token"):
            _ = model.checked
    else:
        assert model.checked.shortcuts


def test_robertas_514_positions_run_512_tokens(tiny, tmp_path):
    table = table_of("SUBJ VERB", [f"{w}: The{' tall' * 507} {w}|is" for w in ("boy", "boys")])
    study = Study(tiny("roberta"), table, "surprisal", layers=[1])
    assert len(study.trials[0].own.sentence) == 512
    expected = study.by_hook_loop()
    for engine in study.model.engines().values():
        np.testing.assert_allclose(study.by_engine(engine, tmp_path), expected, rtol=0, atol=1e-4)


@pytest.mark.parametrize("name", ["distilbert-base-cased", "distilroberta-base", "distilgpt2"])
def test_real_weights_agree_with_the_hook_loop(tmp_path, name):
    # A copy, so that its weights are freed after the test.
    model = Model(pretrained(f"distilbert/{name}").checkpoint.source)
    table = table_of(
        "_the SUBJ VERB _end", ("one: The|ballerina|is|.", "two: The|ballerinas|are|.")
    )
    study = Study(model, table, layers=[0, 5], unequal="last_token")
    assert len(study.trials[0].twin.regions["SUBJ"]) > 1
    expected = study.by_hook_loop()
    assert expected[0, 0, 0] > expected[0, 0, 1]
    found = study.by_engine(model.engines()["tuned"], tmp_path)
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4)
