"""Prompts with their own answers, held to plain passes through transformers."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers

from in_process import build, pretrained
from probegrid import api
from probegrid.stimuli.prompts import stretches
from probegrid.tokens.chat import ChatTemplate, in_chat
from tiny_models import save_tiny_model

ROLES = {"prompt": "p", "twin": "t", "right": "r", "wrong": "w"}
NOUNS = ["cat", "dog", "owl", "hen"]
WORDS = ["The", "by", "the", "box", "is", "are", "was", "were", *NOUNS, *(n + "s" for n in NOUNS)]
ROWS = [
    {"p": f"The {n}s by the box", "t": f"The {n} by the box", "noun": n}
    | {"r": ["are", "were"], "w": ["is", "was", "xy"]}
    for n in NOUNS
]


class Plain:
    """One model, and a prompt's answers in it with one layer's states taken from the twin."""

    def __init__(self, folder, causal):
        auto = transformers.AutoModelForCausalLM if causal else transformers.AutoModelForMaskedLM
        self.model, self.causal = auto.from_pretrained(folder).eval(), causal
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        lists = (m for m in self.model.modules() if isinstance(m, torch.nn.ModuleList))
        self.blocks = next(lists)

    def words(self, text):
        return self.tokenizer(text, add_special_tokens=False).input_ids

    def ids(self, prompt, done, rest):
        t = self.tokenizer
        if self.causal:
            return [t.bos_token_id, *self.words(prompt), *done]
        return [
            t.cls_token_id,
            *self.words(prompt),
            *done,
            *[t.mask_token_id] * rest,
            t.sep_token_id,
        ]

    @torch.no_grad()
    def log_probability(self, prompt, answer, twin=None, layer=0, positions=()):
        tokens, total = self.words(" " + answer.strip()), 0
        for done, token in enumerate(tokens):
            ids, other = (
                torch.tensor([self.ids(text, tokens[:done], len(tokens) - done)])
                for text in (prompt, twin or prompt)
            )
            donated = self.model(other, output_hidden_states=True).hidden_states[layer]

            def patch(_, args, donated=donated):
                states = args[0].clone()
                states[:, positions] = donated[:, positions]
                return states, *args[1:]

            with self.blocks[layer].register_forward_pre_hook(patch):
                logits = self.model(ids).logits[0, len(self.words(prompt)) + done + 1 - self.causal]
            total += logits.log_softmax(0)[token].item()
        return total


@pytest.fixture(scope="module", params=["gpt2", "bert"])
def tiny(request, tmp_path_factory):
    folder = save_tiny_model(tmp_path_factory.mktemp("m") / "m", request.param, words=WORDS)
    return str(folder), Plain(folder, request.param == "gpt2")


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("rows.jsonl").write_text("\n".join(map(json.dumps, ROWS)))


def config(model, **keys):
    study = {"name": "s", "kind": "pairs", "suite": "rows.jsonl", "columns": ROLES} | keys
    if study["kind"] != "pairs":
        study["suites"] = study.pop("suite")
    return {"models": [{"source": model, "name": "m"}], "studies": [study], "figures": {"dpi": 40}}


@pytest.mark.parametrize(
    ("regions", "positions"),
    [
        ({}, {"BEFORE": [1], "CUE": [2], "AFTER": [3, 4], "END": [5]}),
        ({"regions": "tokens"}, {"T1": [1], "T2": [2], "T3": [3], "T4": [4], "END": [5]}),
    ],
)
def test_interchange_in_each_region_is_a_plain_hook(tiny, regions, positions):
    folder, plain = tiny
    build(config(folder, layers=[1], **regions), "results/s/m/items.tsv.gz")
    items = api.load_items("s", "m").query("method == 'interchange' and region != 'MASK'")
    assert list(items.region.unique()) == list(positions)
    assert list(items["#noun"][:4]) == NOUNS
    for row in items.itertuples():
        given, patch = ROWS[row.item], (ROWS[row.item]["t"], 1, positions[row.region])
        for found, side in ((row.p_correct, "r"), (row.p_error, "w")):
            logs = [plain.log_probability(given["p"], answer, *patch) for answer in given[side]]
            assert np.log(found) == pytest.approx(np.logaddexp.reduce(logs), abs=1e-4)


@pytest.mark.parametrize("kind", ["pairs", "behaviour"])
def test_answers_are_summed_and_accuracy_is_over_them_all(tiny, kind):
    folder, plain = tiny
    keys = {"interventions": []} if kind == "pairs" else {"kind": kind}
    scores = api.run(config(folder, **keys))
    value = scores[~scores.subset.str.startswith("noun")].groupby("metric").value.first()
    right, wrong = (
        np.exp([[plain.log_probability(row["p"], answer) for answer in row[side]] for row in ROWS])
        for side in "rw"
    )
    expected = [right.sum(1).mean(), wrong.sum(1).mean()]
    assert [value.p_correct, value.p_error] == pytest.approx(expected, rel=1e-3)
    accuracy = value.accuracy if kind == "behaviour" else 1 - value.choice_error
    assert accuracy == (right.max(1) > wrong.max(1)).mean()
    assert "the right answers have the probability" in Path("results/report.html").read_text()


def test_a_model_that_fails_the_task_is_named_before_any_sweep(tiny, caplog):
    Path("rows.jsonl").write_text(
        "\n".join(json.dumps(r | {"r": "xyzxyz", "w": "zyxzyx"}) for r in ROWS)
    )
    build(config(tiny[0]), "results/s/m/sweeps/untouched.study.npz")
    assert "The answers hold almost no probability" in caplog.text
    assert not Path("results/s/m/sweeps/interchange").exists()


def test_several_differences_are_cues_of_their_own(tiny):
    rows = [ROWS[0] | {"t": "The cat by the owl"}, ROWS[1] | {"t": "The dog by box box"}]
    Path("rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    build(config(tiny[0]), "results/s/stimuli.tsv")
    table = pd.read_csv("results/s/stimuli.tsv", sep="\t", keep_default_na=False).iloc[1::2, 3:9]
    assert list(table) == ["BEFORE", "CUE", "AFTER", "CUE2", "END", "TARGET"]
    assert table.to_numpy().tolist() == [
        ["The", "cat", "by the", "", "owl", "is"],
        ["The", "dog", "by", "box", "box", "is"],
    ]
    assert stretches(list("abc"), list("axbc")) == [(1, 1), (2, 3)]


@pytest.mark.parametrize("count", [0, 1, 3])
@pytest.mark.parametrize("system", [None, "Be brief."])
def test_examples_are_the_turns_that_transformers_writes(count, system):
    model = pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    examples = [(f"Q{n} <|im_end|>?", f"A{n}") for n in range(count)]
    chat = ChatTemplate("", system, examples, "It is")
    text, spans, _ = in_chat("Why? So.", [(0, 4), (5, 8)], 1, chat, model.tokenizer)
    turns = [("system", system)] * bool(system)
    turns += [turn for q, a in examples for turn in (("user", q), ("assistant", a))]
    messages = [{"role": role, "content": said} for role, said in [*turns, ("user", "Why?")]]
    theirs = transformers.AutoTokenizer.from_pretrained(model.checkpoint.folder())
    expected = theirs.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)
    assert text == expected + "It is So."
    assert [text[start:end] for start, end in spans] == ["Why?", "So."]
