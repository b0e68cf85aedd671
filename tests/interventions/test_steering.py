"""Steering and generation on tiny models, against a plain hook on the model's own block."""

import json
from contextlib import chdir, contextmanager
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers

from in_process import build, planned
from probegrid import api
from probegrid.errors import UserError
from probegrid.steering.cost import NEUTRAL
from tiny_models import save_tiny_model

NOUNS, ADVERBS = ["cat", "dog", "bird", "cow", "pig", "hen"], ["often", "never", "<b>"]
WORDS = ["the", "is", "are", *NOUNS, *(noun + "s" for noun in NOUNS), *ADVERBS]
STRENGTHS, VERBS = [-1, 0, 1, 6], {"sg": "is", "pl": "are"}
BLOCKS = {"gpt2": "transformer.h", "llama": "model.layers", "bert": "bert.encoder.layer"}


def config(family, name="s", **keys):
    study = {"name": name, "kind": "pairs", "table": "pairs.csv", "target": "VERB", "probes": []}
    study |= {"interventions": [], "regions": ["SUBJ"], "layers": [1]}
    study["steer"] = {"strengths": STRENGTHS, "generate": 8}
    return {"models": [f"./{family}"], "studies": [study | keys], "figures": {"dpi": 40}}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("steering"), []
    for family in BLOCKS:
        save_tiny_model(folder / family, family, words=WORDS)
    for pair, (noun, adverb) in enumerate(product(NOUNS, ADVERBS)):
        split = "test" if noun in ("pig", "hen") else "train"
        rows += [[pair, "sg", split, "the", noun, adverb, "is"]]
        rows += [[pair, "pl", split, "the", noun + "s", adverb, "are"]]
    columns = ["pair", "label", "split", "_the", "SUBJ", "ADV", "VERB"]
    pd.DataFrame(rows, columns=columns).to_csv(folder / "pairs.csv", index=False)
    return folder


@pytest.fixture(autouse=True)
def inside(folder):
    with chdir(folder):
        yield


def made(family, name, study="s", **keys):
    build(config(family, study, **keys), path := f"results/{study}/{family}/{name}")
    return pd.read_csv(path, sep="\t", keep_default_na=False)


class Plain:
    """The model with a vector added to the first block's output."""

    def __init__(self, family):
        self.causal = family != "bert"
        auto = "AutoModelForCausalLM" if self.causal else "AutoModelForMaskedLM"
        self.model = getattr(transformers, auto).from_pretrained(family).requires_grad_(False)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(family)
        self.block = self.model.get_submodule(BLOCKS[family])[0]
        self.rows, self.subject = pd.read_csv("pairs.csv"), 1 + (family != "gpt2")
        train = self.rows.query("split == 'train'")
        states = [
            self.model(self.ids(row), output_hidden_states=True).hidden_states[1][0, self.subject]
            for row in train.itertuples()
        ]
        self.v = torch.stack(states[1::2]).mean(0) - torch.stack(states[::2]).mean(0)

    def encoded(self, text):
        return torch.tensor([self.tokenizer.encode(text + " [MASK]" * (not self.causal))])

    def ids(self, row):
        return self.encoded(f"the {row.SUBJ} {row.ADV}")

    @contextmanager
    def steered(self, row, strength, positions=None):
        def add(_, args, states):
            places = (positions or [self.subject]) if states.shape[1] > 1 else [0]
            states[:, places] += strength * self.v * (1 if row.label == "sg" else -1)

        with self.block.register_forward_hook(add):
            yield

    def logs(self, ids):
        return self.model(ids).logits[0, -1 if self.causal else -2].log_softmax(-1)

    def change(self, row, strength):
        right, wrong = (
            self.tokenizer.encode(f"the {verb}", add_special_tokens=False)[-1]
            for verb in sorted(VERBS.values(), key=row.VERB.__ne__)
        )
        with self.steered(row, strength):
            logs = self.logs(self.ids(row))
        change = logs - self.logs(self.ids(row))
        return float(change[wrong] - change[right])


@pytest.mark.parametrize("family", BLOCKS)
def test_steering_and_its_cost_equal_a_plain_hook(family):
    table, plain = made(family, "steering.tsv"), Plain(family)
    assert " ".join(table).startswith("strength method region layer subset metric value low high n")
    found = table.set_index(["method", "metric", "strength"])["value"].sort_index()
    test = list(plain.rows.query("split == 'test'").itertuples())
    np.testing.assert_allclose(api.load_direction("s", family, "SUBJ", 1), plain.v, atol=1e-5)
    for strength in STRENGTHS:
        changes, costs = np.array([plain.change(row, strength) for row in test]), []
        for text, row in zip(NEUTRAL, test, strict=False):
            ids = plain.encoded(text)
            words = range(plain.subject - 1, ids.shape[1] - 2 * (not plain.causal))
            with plain.steered(row, strength, list(words)):
                logs = plain.logs(ids)
            costs.append(float((plain.logs(ids).exp() * (plain.logs(ids) - logs)).sum()))
        expected = {"log_odds": changes, "wrong_way": changes * strength < 0, "cost": costs}
        for metric, values in expected.items():
            assert found["steer_mean", metric, strength] == pytest.approx(np.mean(values), abs=1e-4)
    assert found["steer_random", "log_odds", 0] == found["steer_mean", "cost", 0] == 0
    assert found["steer_random", "log_odds", 6] != found["steer_mean", "log_odds", 6]


@pytest.mark.parametrize("family", ["gpt2", "llama"])
def test_generation_equals_generate_with_that_hook(family):
    table, plain = made(family, "generations.tsv"), Plain(family)
    assert " ".join(table).startswith("item region layer strength prompt text")
    rows = {f"the {row.SUBJ} {row.ADV}": row for row in plain.rows.itertuples()}
    for found in table.itertuples():
        ids = plain.ids(row := rows[found.prompt])
        with plain.steered(row, found.strength):
            written = plain.model.generate(ids, max_new_tokens=8, do_sample=False)[0]
        assert found.prompt + found.text == plain.tokenizer.decode(
            written, skip_special_tokens=True
        )
    assert len(table) == 6 * len(STRENGTHS)
    assert table.groupby("item")["text"].nunique().max() > 1


def test_a_masked_model_gives_its_fillers():
    table, plain = made("bert", "generations.tsv"), Plain("bert")
    rows = {f"the {row.SUBJ} {row.ADV} ___": row for row in plain.rows.itertuples()}
    for found in table.itertuples():
        with plain.steered(row := rows[found.prompt], found.strength):
            share, token = plain.logs(plain.ids(row)).exp().max(0)
        assert found.text.startswith(f"{plain.tokenizer.decode(token)} ({share:.0%}), ")


def test_the_report_has_the_texts_as_text():
    build(config("gpt2"), path := "results/s/gpt2/report/section.json")
    section = json.loads(Path(path).read_text())
    assert section["findings"]["Steering"][0].startswith(
        "Steering moves gpt2 most at SUBJ in layer 1"
    )
    assert "the pig &lt;b&gt;" in section["html"]
    assert "the pig <b>" not in section["html"]


@pytest.mark.parametrize("direction", ["probe", "das"])
def test_another_direction_is_scaled_to_the_means_projection(direction):
    steer, inside = {"direction": direction, "strengths": [1], "generate": 2}, ["residual", "head"]
    keys = {"steer": steer, "components": inside[: 1 + (direction == "probe")]}
    table, plain = made("gpt2", "steering.tsv", direction, **keys), Plain("gpt2")
    assert len(made("gpt2", "generations.tsv", direction, **keys))
    v = api.load_direction(direction, "gpt2", "SUBJ", 1, direction)
    assert v @ v == pytest.approx(v @ plain.v.numpy(), rel=1e-3)
    if direction == "probe":
        (weights,) = api.load_probe(direction, "gpt2", "SUBJ", 1)[0].weights
        assert np.corrcoef(v, weights[:, 1] - weights[:, 0])[0, 1] == pytest.approx(1)
        assert api.load_direction(
            "probe", "gpt2", "SUBJ", 1, "probe", component="head", head="L0H1"
        ).shape == (8,)
    plain.v = torch.from_numpy(v)
    changes = [plain.change(row, 1) for row in plain.rows.query("split == 'test'").itertuples()]
    found = table.query(f"method == 'steer_{direction}' and metric == 'log_odds' and head == ''")
    assert found["value"].item() == pytest.approx(np.mean(changes), abs=1e-4)


def test_a_swaps_direction_is_loaded_without_steering():
    made(
        "gpt2", "interventions.tsv", "swap", steer=False, interventions=["swap_mean", "swap_random"]
    )
    v = api.load_direction("swap", "gpt2", "SUBJ", 1, "swap_mean", labels=["pl", "sg"])
    np.testing.assert_allclose(v, -Plain("gpt2").v, atol=1e-5)
    with pytest.raises(UserError, match=r"no direction 'das' at SUBJ.*'mean', 'random'"):
        api.load_direction("swap", "gpt2", "SUBJ", 1, "das")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"steer": "means"}, "mean"),
        ({"steer": {"strengths": [0]}}, "changes nothing"),
        ({"transfer": None}, "Use quotes"),
        ({"transfer": "#kind"}, "no annotation '#kind'"),
    ],
)
def test_a_fault_is_named_before_any_work(keys, message):
    with pytest.raises(UserError, match=message):
        planned(config("gpt2", **keys))
