"""Words' surprisals against plain passes, and the regression on times whose truth is known."""

import math
import random
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from in_process import Model, build, planned
from probegrid import api
from probegrid.behaviour.scorer import Scorer
from probegrid.behaviour.surprisal import token_scores
from probegrid.behaviour.times import Regression
from probegrid.errors import UserError
from probegrid.stimuli.texts import Texts, Word
from tiny_models import save_tiny_model

WORDS = ["the", "cat", "dog", "is", "here", "and", "there"]
ROLES = {"text": "story", "position": "zone", "word": "token", "time": "rt"}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    return {
        f: Model(save_tiny_model(folder / f, f, words=WORDS)) for f in ("gpt2", "bert", "llama")
    }


@pytest.fixture
def study(models, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def config(table, *families, **keys):
        table.to_csv("times.csv", index=False)
        given = {"name": "s", "kind": "reading", "table": "times.csv", "columns": ROLES} | keys
        sources = [models[family].checkpoint.source for family in families or ["gpt2"]]
        return {"models": sources, "studies": [given], "figures": {"dpi": 40}}

    return config


def corpus(texts=4, length=40):
    rng = random.Random(0)
    rows = [
        (f"t{text}", at + 1, rng.choice([*WORDS, "owls", "is."]), 200 + rng.randrange(100))
        for text in range(texts)
        for at in range(length)
    ]
    return pd.DataFrame(rows, columns=["story", "zone", "token", "rt"])


def words_of(config, model="gpt2"):
    build(config, f"results/s/{model}/words.tsv.gz")
    return api.load_words("s", model)


@pytest.mark.parametrize("engine", ["tuned", "general"])
@torch.no_grad()
def test_surprisal_entropy_and_the_lens_are_those_of_a_plain_pass(study, models, engine):
    table, model = corpus(1, 12), models["gpt2"]
    found = words_of(study(table, word_boundary=False, layers=[1]) | {"engine": engine})
    encoded = model.tokenizer.starting(True).encode(" ".join(table.token))
    ids = torch.tensor(encoded.ids)
    output = model.loaded(ids[None], output_hidden_states=True)
    lens = model.loaded.lm_head(model.loaded.transformer.ln_f(output.hidden_states[1]))
    assert found.tokens.sum() == len(ids) - 1 > len(table)
    starts = np.cumsum([0, *found.tokens])[:-1]
    for logits, column in ((output.logits, "surprisal"), (lens, "surprisal_layer1")):
        bits = -logits[0].log_softmax(-1)[range(len(ids) - 1), ids[1:]] / math.log(2)
        expected = np.add.reduceat(bits.numpy(), starts)
        np.testing.assert_allclose(found[column].astype(float), expected, atol=2e-4)
    entropy = torch.distributions.Categorical(logits=output.logits[0]).entropy() / math.log(2)
    np.testing.assert_allclose(found.entropy, entropy[starts], atol=2e-4)


@pytest.mark.parametrize("family", ["gpt2", "llama", "bert"])
def test_each_token_of_a_long_text_is_scored_once_with_its_context(models, family):
    model = models[family]
    tokenizer = replace(model.tokenizer.starting(None, needed=True), longest=18)
    score = partial(token_scores, model.engines()["tuned"], scoring="pll", mask=tokenizer.mask)
    text = tokenizer.encode(" ".join(random.Random(0).choices(WORDS, k=45)))
    [(_, [found])] = Scorer(score, tokenizer).scores([("", [text])])
    assert len(found) == len(text.ids)
    tail, causal = text.ids[46:], tokenizer.mask is None
    for at in range(1, 46):
        # Windows of 16 tokens start every 12, and share the 4 between them.
        start = 1 + 12 * min(3, max(0, (at - 1 - (4 if causal else 2)) // 12))
        ids, place = [text.ids[0], *text.ids[start : min(46, start + 16)], *tail], at - start + 1
        read = ids[:place] if causal else [*ids[:place], tokenizer.mask, *ids[place + 1 :]]
        with torch.no_grad():
            logs = model.loaded(torch.tensor([read])).logits[0, place - causal].log_softmax(0)
        assert found[at, 0] == pytest.approx(-logs[ids[place]].item() / math.log(2), abs=2e-4)


def test_rows_may_come_in_any_order_and_once_for_each_reader(study):
    table = corpus()
    expected = words_of(study(table))
    readers = [table.assign(rt=table.rt + step, reader=step) for step in (-5, 5)]
    found = words_of(study(pd.concat(readers).sample(frac=1, random_state=0)))
    assert list(found)[6:] == ["story", "zone", "token", "rt", "reader"]
    assert not found.position.equals(expected.position)
    found = found.sort_values(["text", "position"], ignore_index=True)
    assert set(found.pop("reader")) == {""}
    pd.testing.assert_frame_equal(found, expected)


def test_a_word_with_no_value_has_an_empty_cell(study):
    table = corpus(1, 5).assign(token=["the", "猫", "is", "here", "."])
    found = words_of(study(table, "bert", columns={"text": "story", "word": "token"}), "bert")
    assert found.surprisal.isna().tolist() == [False, True, False, False, False]
    found = words_of(study(table, start_token=False))
    assert found.surprisal.isna().tolist() == [True, False, False, False, False]


def test_a_behaviour_studys_words_add_up_to_its_regions(study):
    table = pd.DataFrame({"item": 1, "condition": ["good", "bad"], "A": "the cat", "#n": "7"})
    config = study(table.assign(B=["is here and", "owls there"]), kind="behaviour")
    config["studies"] = [{"name": "s", "kind": "behaviour", "suites": "times.csv"}]
    words, keys = words_of(config), ["condition", "region"]
    regions = api.load_surprisals("s", "gpt2").set_index(keys).surprisal.sort_index()
    np.testing.assert_allclose(words.groupby(keys).surprisal.sum(), regions, atol=1e-4)
    assert (list(words.position[:5]), set(words.n)) == ([1, 2, 3, 4, 5], {"7"})


def test_a_study_runs_to_its_report_and_pairs_its_models(study):
    scores = api.run(study(corpus(), "gpt2", "bert", layers=[0, 2]))
    gains = scores.query("metric == 'log_likelihood_gain'")
    output = gains[gains.layer.isna()].set_index("model").value
    assert list(gains.query("layer == 2").value) == pytest.approx(list(output), abs=1e-5)
    (row,) = pd.read_csv("results/s/differences.tsv", sep="\t").itertuples()
    assert (row.value, row.n) == (pytest.approx(output.bert - output.gpt2, abs=1e-6), 4 * 37)
    assert "is not shown to predict reading times" in Path("results/report.html").read_text()
    assert Path("results/s/gpt2/figures/gain.png").exists()


@pytest.mark.parametrize(
    ("change", "keys", "message"),
    [
        (lambda t: t.assign(rt="slow"), {}, "row 2: rt is 'slow'"),
        (lambda t: t.assign(zone=1), {}, "word 1 of the text t0 is"),
        (lambda t: pd.concat([t, t]), {"columns": {"text": "story", "word": "token"}}, "repeat"),
        (lambda t: t.assign(f=5000), {"columns": ROLES | {"frequency": "f"}}, "like a count"),
        (lambda t: t.assign(token="Eichhörnchen"), {}, "`language: de`"),
        (lambda t: t, {"columns": None}, "text: story, word: token"),
    ],
)
def test_a_fault_is_found_before_any_job(study, change, keys, message):
    with pytest.raises(UserError, match=message):
        planned(study(change(corpus()), **keys))


def simulated(seed, texts, slopes=(3, 2, 1, 0), shift=0):
    """Times that follow the model, with a level for each text, and the surprisals behind them."""
    rng, words, bits = np.random.default_rng(seed), [], []
    for text in range(texts):
        lengths, frequencies, surprisals = (
            rng.integers(1, 9, 60),
            rng.normal(size=60),
            rng.gamma(2, 3, 60),
        )
        times = 200 + 8 * lengths + np.convolve(surprisals, slopes)[:60] + rng.normal(0, 30, 60)
        times = np.roll(times + rng.normal(0, 10), -shift)
        rows = zip(lengths, times, frequencies, strict=True)
        words += [Word(str(text), n, "x" * size, *rest, ()) for n, (size, *rest) in enumerate(rows)]
        bits.append(surprisals)
    return Regression(Texts(words), seed), np.concatenate(bits)


def test_the_slope_is_covered_and_aligned_times_raise_no_alarm():
    covered = alarms = 0
    for seed in range(30):
        regression, bits = simulated(seed, 30)
        gain, slope = regression.fit(bits[:, None]).scores("causal")
        covered += slope.low < 6 < slope.high
        alarms += len([*regression.better_shifts(bits)])
        assert gain.low > 0
    assert (covered >= 27, alarms) == (True, 0)


def test_surprisal_that_plays_no_part_gains_nothing():
    regression, bits = simulated(0, 30, slopes=[0])
    assert next(regression.fit(bits[:, None]).scores("causal")).low < 0


def test_times_that_are_a_word_early_are_noticed():
    regression, bits = simulated(0, 30, shift=1)
    assert [shift for shift, _ in regression.better_shifts(bits)] == [1]


@pytest.mark.parametrize(
    ("name", "gain", "alarms"), [("provo", 0.0363, 0), ("natural_stories", 0.0435, 1)]
)
def test_the_saved_surprisals_give_the_published_gain(shared, name, gain, alarms):
    read = partial(pd.read_csv, sep="\t", keep_default_na=False, na_values=[""])
    table, saved = (read(shared / f"data/reading/{name}{end}.tsv") for end in ("", "_gpt2"))
    rows = table[["text_id", "word_id", "word", "time", "freq"]].itertuples(index=False)
    regression = Regression(Texts([Word(*row, ()) for row in rows]), 0)
    found = next(regression.fit(saved[["corrected"]].to_numpy()).scores("causal"))
    assert found.value == pytest.approx(gain, abs=0.003)
    assert len([*regression.better_shifts(saved.corrected.to_numpy())]) == alarms
