"""A behaviour study through its stages: the tables, and what each change scores again."""

import json
from pathlib import Path

import pandas as pd
import pytest
import yaml

from in_process import build, planned
from probegrid import api
from probegrid.behaviour import surprisal
from probegrid.cli.check import check_config
from probegrid.engines.registry import FAMILIES
from probegrid.errors import UserError
from tiny_models import save_tiny_model

NOUNS = ["cat", "dog", "owl", "hen", "fox", "elk"]
DESIGN = "item,condition,SUBJ,GAP,VERB\n" + "".join(
    f"{noun},match,The {noun},,is .\n{noun},mismatch,The {noun},,are .\n" for noun in NOUNS
)
PAIRS = "good,bad\n" + "".join(f"A {noun} is.,A {noun} are.\n" for noun in NOUNS) + "A b.,A c.\n"
PREDICTIONS = ["(VERB;%mismatch%) > (VERB;%match%)", "(1;%match%) = (1;%mismatch%) & 1 > 0"]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder, words = tmp_path_factory.mktemp("models"), [*NOUNS, "The", "is", "are"]
    families = ("gpt2", "bert", "gpt_neox")
    return {own: str(save_tiny_model(folder / own, own, words=words)) for own in families}


@pytest.fixture
def config(tmp_path, monkeypatch, models):
    monkeypatch.chdir(tmp_path)
    Path("suites").mkdir()
    Path("suites/design.csv").write_text(DESIGN)
    Path("suites/pairs.csv").write_text(PAIRS)

    def config(family="gpt2", **keys):
        study = {"name": "s", "kind": "behavior", "suites": "suites", "predictions": PREDICTIONS}
        return {"models": [models[family]], "studies": [study | keys]}

    return config


@pytest.fixture
def scored(monkeypatch):
    """How many sentences each call on the model has scored."""
    calls, real = [], surprisal.token_scores

    def counting(engine, sentences, *more):
        calls.append(len(sentences))
        return real(engine, sentences, *more)

    monkeypatch.setattr(surprisal, "token_scores", counting)
    return calls


def table(name, model="gpt2"):
    return pd.read_csv(f"results/s/{model}/{name}", sep="\t", keep_default_na=False)


def score(config):
    return build(config, "results/scores.tsv")


@pytest.mark.parametrize(
    ("model", "method"), [("gpt2", "causal"), ("gpt_neox", "causal"), ("bert", "pll_word_l2r")]
)
def test_the_tables_follow_from_the_surprisals(config, model, method):
    build(config(model), "results/scores.tsv", f"results/s/{model}/provenance.json")
    rows = api.load_surprisals("s", model)
    assert list(rows) == ["suite", "item", "condition", "region", "text", "surprisal"]
    assert rows.text[:3].tolist() == ["The cat", "", "is ."]
    assert (rows.surprisal.isna() == (rows.text == "")).all()
    assert (rows.surprisal != 0).all()
    bits = rows.pivot(index=["suite", "item"], columns=["region", "condition"], values="surprisal")
    design, pairs = bits.loc["design"], bits.loc["pairs"].sentence
    effect = design.VERB.mismatch - design.VERB.match
    equal = (design.SUBJ.mismatch - design.SUBJ.match).abs() < 0.001
    assert equal.all() == (method == "causal")
    shares = [((effect > 0) & equal).mean(), (pairs.good < pairs.bad).mean()]

    scores = table("behaviour.tsv", model)
    assert scores.subset.tolist() == ["suite=design", "suite=pairs", "all"]
    assert scores.value.tolist() == pytest.approx([*shares, sum(shares) / 2], abs=1e-6)
    assert scores.n.tolist() == [6, 7, 13]
    assert (set(scores.method), set(scores.metric)) == ({method}, {"accuracy"})
    assert ((scores.low <= scores.value) & (scores.value <= scores.high)).all()
    assert pd.read_csv("results/scores.tsv", sep="\t").value.equals(scores.value)

    first = table("predictions.tsv", model).query("metric == 'effect'").iloc[0]
    assert (first.formula, first.value) == (PREDICTIONS[0], pytest.approx(effect.mean(), abs=1e-5))
    assert effect.min() < first.low < first.value < first.high < effect.max()
    engine = json.loads(Path(f"results/s/{model}/provenance.json").read_text())["engine"]
    assert engine == ("tuned" if model in FAMILIES else "general")


def test_only_what_changed_is_scored_again(config, scored):
    def sentences_scored(**keys):
        scored.clear()
        score(config(**keys))
        return scored

    assert sentences_scored() == [26]
    before = table("behaviour.tsv")
    Path("suites/added.txt").write_text("True\tIt is.\nFalse\tIt are.\n")
    assert sentences_scored() == [2]
    assert table("behaviour.tsv")[1:3].to_numpy().tolist() == before[:2].to_numpy().tolist()
    assert sentences_scored(seed=5, predictions=["0 > 1"]) == []
    assert table("behaviour.tsv").value[1] == 0
    assert sentences_scored(spacing="spaces") == [12]
    Path("suites/pairs.csv").write_text(PAIRS.replace("A b.", "A d."))
    assert sentences_scored(spacing="spaces") == [2]
    assert sentences_scored(start_token=False) == [28]
    assert sentences_scored(start_token=False, word_boundary=False) == [28]


def test_damaged_scores_are_scored_anew(config, scored):
    path = Path("results/s/gpt2/surprisals.tsv.gz")
    build(config(), path)
    before = table(path.name)
    content = (kept := path.parent / "tokens/scores.npz").read_bytes()
    kept.write_bytes(content[:-900] + bytes(50) + content[-850:])
    Path("suites/added.txt").write_text("True\tIt is.\nFalse\tIt are.\n")
    scored.clear()
    build(config(), path)
    assert scored == [28]
    again = (
        table(path.name)[2:].reset_index(drop=True).replace("", "0").astype({"surprisal": float})
    )
    before = before.replace("", "0").astype({"surprisal": float})
    pd.testing.assert_frame_equal(again, before, atol=1e-4)


def test_each_key_reaches_the_stages_that_it_should(config):
    def keys(**changes):
        jobs = planned(config("bert", **changes)).jobs.values()
        return {getattr(job, "figure", job.name): job.key for job in jobs}

    def due(**changes):
        return {name for name, key in keys(**changes).items() if key != before[name]}

    before = keys()
    Path("suites/pairs.csv").write_text(PAIRS.replace(",", ";").replace("\n", "\r\n"))
    recorded = {"provenance", "behaviour_section", "report"}
    judged = {
        "behaviour",
        "claims",
        "accuracy",
        "surprisal",
        "words",
        "effects",
        "gather",
        *recorded,
    }
    assert due() == {"stimuli", *recorded}
    before = keys()
    assert due(seed=1) == {"stimuli", *recorded}
    assert due(scoring="pll") == {"surprisals", "cautions", *judged}
    assert due(size={"test": 3}) == {"stimuli", "surprisals", "cautions", *judged}


def test_another_scoring_or_other_weights_use_no_kept_scores(config, scored, tmp_path):
    own = config("bert") | {"models": [str(save_tiny_model(tmp_path / "m", "bert"))]}
    score(own)
    own["studies"][0]["scoring"] = "pll"
    score(own)
    save_tiny_model(tmp_path / "m", "bert", seed=1)
    score(own)
    assert scored == [26] * 3


def test_a_killed_job_resumes(config, scored, monkeypatch):
    counting = surprisal.token_scores
    monkeypatch.setattr("probegrid.behaviour.scorer._TOKENS_A_STEP", 100)

    def killed_after_one(*arguments):
        if scored:
            raise KeyboardInterrupt
        return counting(*arguments)

    monkeypatch.setattr(surprisal, "token_scores", killed_after_one)
    with pytest.raises(KeyboardInterrupt):
        score(config())
    assert not Path("results/s/gpt2/surprisals.tsv.gz").exists()
    monkeypatch.setattr(surprisal, "token_scores", counting)
    score(config())
    assert len(scored) > 1
    assert sum(scored) == 26


def test_an_item_that_is_longer_than_the_window_is_scored(config):
    Path("suites/pairs.csv").write_text(PAIRS + f"{'a ' * 600},b\n")
    score(config())
    assert table("behaviour.tsv").n.tolist() == [6, 8, 14]
    assert (table("words.tsv.gz").query("item == '8'").surprisal > 0).sum() == 601


def test_identical_twins_are_left_out_and_listed(config):
    Path("suites/pairs.csv").write_text(PAIRS + "Same.,Same.\n")
    score(config())
    assert table("behaviour.tsv").n.tolist() == [6, 7, 13]
    assert table("unscored.tsv").stimulus.tolist() == ["pairs:8"]


def test_a_suite_of_which_nothing_can_be_scored_leaves_the_others(config):
    Path("suites/other.csv").write_text("good,bad\nSame.,Same.\n")
    score(config())
    assert table("behaviour.tsv").subset.tolist() == ["suite=design", "suite=pairs", "all"]
    assert "No item of other is scored" in Path("results/s/gpt2/tokens/unscored.txt").read_text()


def test_an_empty_region_is_an_empty_cell_and_adds_nothing_to_a_formula(config):
    formulas = ["(GAP;%match%) + (VERB;%match%) = (VERB;%match%)", "(*;%match%) > (3;%match%)"]
    score(config(suites="suites/design.csv", predictions=formulas))
    assert set(table("surprisals.tsv.gz").query("region == 'GAP'").surprisal) == {""}
    assert table("behaviour.tsv").value.tolist() == [1, 1]


def test_a_suite_of_many_parts_is_read_back_whole(config, monkeypatch):
    monkeypatch.setattr("probegrid.stimuli.suites.storage._SENTENCES_A_PART", 4)
    score(config(size={"test": 5}))
    assert table("behaviour.tsv").n.tolist() == [5, 5, 10]


def test_an_empty_list_of_predictions_gives_surprisals_alone(config):
    build(config(suites="suites/design.csv", predictions=[]) | {"figures": {"dpi": 50}})
    assert "surprisals and no accuracy" in Path("results/report.html").read_text(encoding="utf-8")
    assert (len(table("surprisals.tsv.gz")), len(table("behaviour.tsv"))) == (36, 0)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"scoring": "causal"}, "bert is a masked model"),
        ({"layers": [1]}, "`layers` means nothing"),
        ({"interventions": ["interchange"]}, "`interventions` means nothing"),
        ({"size": {"train": 5}}, "only a `test`"),
        ({"columns": {"good": "a", "bad": "A"}}, "one column"),
        ({"predictions": ["(VERB;%match%) >"]}, "character 17"),
        ({"suites": "nowhere.csv"}, "nowhere.csv"),
    ],
)
def test_a_fault_is_found_before_any_job(config, keys, message):
    with pytest.raises(UserError, match=message):
        planned(config("bert", **keys))


def test_check_shows_the_predictions_and_each_regions_tokens(config):
    Path("suites/unknown.csv").write_text("good,bad\n我 is,我 are\n我,你\n", encoding="utf-8")
    Path("config.yaml").write_text(yaml.safe_dump(config("bert")))
    shown = "\n".join(check_config(Path("config.yaml")))
    assert "Items: 14. Suites: 3. Scoring: pll_word_l2r." in shown
    assert f"Prediction: {PREDICTIONS[0]}" in shown
    assert "mismatch: SUBJ=[The cat]  GAP=[]  VERB=[are .]" in shown
    assert "2 of the sentences hold text that the tokenizer lacks" in shown
    assert "1 of the items are not scored, such as unknown:2" in shown
