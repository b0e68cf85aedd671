"""A PEFT adapter gives the logits that PEFT gives, or is refused by name."""

import json
import shutil

import peft
import pytest
import torch
from safetensors.torch import load_file, save_file

from in_process import Model, card_of
from probegrid.engines.general import GeneralEngine
from probegrid.errors import UserError
from probegrid.models.pretrained import map_model
from tiny_models import save_tiny_model

IDS = torch.arange(5, 23).view(2, 9)


def save_adapter(folder, family, **settings):
    """Saves a base model and a random adapter for it. Returns its folder and PEFT's logits."""
    base = Model(save_tiny_model(folder / "base", family)).loop.model
    model = peft.get_peft_model(base, peft.LoraConfig(r=2, lora_alpha=6, **settings)).eval()
    generator = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for own in (own for own in model.parameters() if own.requires_grad):
            own += 0.1 * torch.randn(own.shape, generator=generator)
        model.save_pretrained(folder / "adapter")
        return folder / "adapter", model(input_ids=IDS).logits


@pytest.mark.filterwarnings("ignore::UserWarning:peft")
@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("llama", {"target_modules": "all-linear", "use_dora": True}),
        ("llama", {"target_modules": ["embed_tokens", "v_proj"], "modules_to_save": ["lm_head"]}),
        ("gpt2", {"use_rslora": True, "use_dora": True, "target_modules": ["c_attn", "c_fc"]}),
        (
            "bert",
            {"bias": "lora_only", "rank_pattern": {"query": 3}, "alpha_pattern": {"value": 1}},
        ),
        ("gpt_neox", {}),
    ],
)
def test_an_adapter_gives_pefts_logits(tmp_path, family, settings):
    folder, expected = save_adapter(tmp_path, family, **settings)
    model = Model(folder)
    assert not torch.allclose(Model(tmp_path / "base").loaded(IDS).logits, expected, atol=0.01)
    mapped = GeneralEngine(map_model(model.checkpoint), model.checkpoint.causal)
    for engine in (*model.engines(tmp_path).values(), mapped):
        found = torch.cat([*engine.predictions(IDS, torch.tensor([4, 17]))])
        torch.testing.assert_close(found, expected.flatten(0, 1)[[4, 17]], rtol=0, atol=1e-4)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    return save_adapter(tmp_path_factory.mktemp("lora"), "llama")[0]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"peft_type": "PROMPT_TUNING"}, "sets peft_type to 'PROMPT_TUNING'.*merge_and_unload"),
        ({"init_lora_weights": "pissa"}, "sets init_lora_weights to 'pissa'"),
        ({"alora_invocation_tokens": [3]}, "sets alora_invocation_tokens"),
        ({"base_model_name_or_path": None}, "names no base model"),
        ({"base_model_name_or_path": "./gone"}, "adapter for ./gone.*no folder with a config"),
    ],
)
def test_a_setting_that_is_not_implemented_is_refused(saved, tmp_path, changes, message):
    path = shutil.copytree(saved, tmp_path / "adapter") / "adapter_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    with pytest.raises(UserError, match=message):
        card_of(path.parent)


@pytest.mark.parametrize(
    ("name", "message"),
    [("score.weight", "no place for its weight"), ("lm_head.weight", "does not fit .* lm_head")],
)
def test_a_weight_that_does_not_fit_the_base_is_refused(saved, tmp_path, name, message):
    path = shutil.copytree(saved, tmp_path / "adapter") / "adapter_model.safetensors"
    save_file(load_file(saved / path.name) | {f"base_model.model.{name}": torch.ones(2, 32)}, path)
    with pytest.raises(UserError, match=message):
        _ = Model(path.parent).loaded


def test_an_adapter_beside_a_whole_model_is_refused(saved, tmp_path):
    folder = shutil.copytree(saved, save_tiny_model(tmp_path, "llama"), dirs_exist_ok=True)
    with pytest.raises(UserError, match=r"both a PEFT adapter and model\.safetensors"):
        card_of(folder)
