"""Small studies: every pair is tested once, by what was fitted without it."""

import contextlib
import csv
import random
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import yaml

import hook_loop
from in_process import Model, build, planned
from probegrid import api
from probegrid.errors import UserError
from probegrid.methods import directions
from probegrid.probes import linear
from probegrid.stages.stimuli import preview
from tiny_models import save_tiny_model

NOUNS = [a + b for a in "bdfgklmnpr" for b in ("ab", "ed")][:19]
ADJECTIVES = ["big", "old", "red", "shy"]
WORDS = ["The", "is", "are", *ADJECTIVES, *NOUNS, *(noun + "s" for noun in NOUNS)]
PAIRS = 76
METHODS = ["interchange", "reflection", "swap_probe", "swap_mean", "swap_das", "leace"]


def write_pairs(path, fold=None):
    """Nineteen nouns, each in four pairs. `fold` gives a pair's own `#fold`."""
    rows = [["pair", "label", "_the", "ADJ", "SUBJ", "VERB", "#fold"]]
    cells = [(adjective, noun) for noun in NOUNS for adjective in ADJECTIVES]
    for pair, (adjective, noun) in enumerate(cells):
        twins = [("one", noun, "is"), ("many", noun + "s", "are")][:: 1 - 2 * (pair % 2)]
        for label, subject, verb in twins:
            rows.append([pair, label, "The", adjective, subject, verb, fold and fold(pair)])
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter="\t").writerows(row[: None if fold else -1] for row in rows)
    return str(path)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return str(save_tiny_model(tmp_path_factory.mktemp("models") / "tiny", blocks=1, words=WORDS))


def config(model, **keys):
    study = {"name": "s", "kind": "pairs", "target": "VERB", "folds": 5} | keys
    return {"models": [model], "studies": [{k: v for k, v in study.items() if v is not None}]}


@pytest.fixture(scope="module")
def run(model, tmp_path_factory):
    """The results folder, and the items of each fit of a linear probe and each training of DAS."""
    folder, fits, trainings = tmp_path_factory.mktemp("run"), [], []
    fit, draw = linear.fit, directions.random_points

    def watched_fit(task):
        fits.extend([] if task.repeats > 1 else [set(task.train.item.tolist())])
        return fit(task)

    def watched_start(train):
        if train.site.region == "SUBJ":
            trainings.append((train.fold, {trial.item for trial in train.task.trials}))
        return draw(train)

    keys = {"table": write_pairs(folder / "pairs.tsv"), "layers": [0], "split_by": "SUBJ"}
    keys |= {"regions": ["ADJ", "SUBJ"], "interventions": METHODS, "codelength": {"shuffles": 1}}
    tables = ["scores.tsv", *(f"s/tiny/{n}" for n in ("items.tsv.gz", "verdicts.tsv"))]
    with contextlib.chdir(folder), pytest.MonkeyPatch.context() as patch:
        patch.setattr(linear, "fit", watched_fit)
        patch.setattr(directions, "random_points", watched_start)
        patch.setattr(directions, "STEPS", 11)
        build(config(model, **keys), *(f"results/{name}" for name in tables))
    return folder / "results", fits, trainings


def fold_of(results):
    items = api.load_items("s", "tiny", results)
    return items.groupby("item")["fold"].first().astype(int)


def test_every_cell_has_every_pair(run):
    scores, items = api.load_scores(run[0]), api.load_items("s", "tiny", run[0])
    assert set(scores["method"]) == {"none", "linear", "swap_das_control", *METHODS}
    assert (set(scores["n"]), set(scores["subset"])) == ({PAIRS}, {"all"})
    assert set(
        items.groupby(["method", "region"])["stimulus"].agg(["nunique", "size"]).stack()
    ) == {PAIRS}
    verdicts = pd.read_csv(run[0] / "s/tiny/verdicts.tsv", sep="\t")
    assert set(verdicts[["accuracy_n", "effect_n"]].stack()) == {len(NOUNS)}


def test_no_probe_is_scored_on_a_pair_that_it_was_fitted_on(run):
    results, fits, _ = run
    folds, everything = fold_of(results), set(range(PAIRS))
    others = [set(folds.index[folds != fold]) for fold in range(1, 6)]
    assert fits == [everything, *others] * 2
    rows, states = api.load_cache("s", "tiny", "SUBJ", 0, results)
    items = api.load_items("s", "tiny", results).query("method == 'linear' and region == 'SUBJ'")
    saved = items.set_index("item")["v_information"]
    for fold in range(1, 6):
        own = (folds[rows["item"]] == fold).to_numpy()
        probe, labels = api.load_probe("s", "tiny", "SUBJ", 0, results=results, fold=fold)
        label = rows["label"].map(labels.index).to_numpy()
        prior = np.bincount(label[~own]) / (~own).sum()
        bits = probe.judge(states[own], label[own])[1]
        expected = -np.log2(prior[label[own]]) - bits
        np.testing.assert_allclose(saved[rows["item"][own]], expected, atol=1e-4)
    # A random embedding tells nothing of an unseen noun's number, but can be learnt by heart.
    scores = api.load_scores(results).query("region == 'SUBJ'").set_index("metric")["value"]
    assert scores["accuracy"] < 0.7 < 0.9 < scores["train_accuracy"]
    with pytest.raises(UserError, match="no probe for fold 6"):
        api.load_probe("s", "tiny", "SUBJ", 0, results=results, fold=6)


def test_das_trains_on_the_other_folds(run):
    folds = fold_of(run[0])
    # The last is the direction that `load_direction` gives, which scores nothing.
    each = [(n, set(folds.index[folds != n])) for n in range(1, 6)]
    assert [fit for fit in run[2] if fit[0]] == each * 2


@pytest.mark.parametrize("method", ["reflection", "swap_mean"])
def test_each_pair_gets_the_edit_that_was_fitted_without_it(run, model, method):
    results, loop = run[0], Model(model).loop
    folds, (rows, states) = fold_of(results), api.load_cache("s", "tiny", "SUBJ", 0, results)
    items = api.load_items("s", "tiny", results).query("method == @method and region == 'SUBJ'")
    table = pd.read_csv(results / "s/stimuli.tsv", sep="\t", dtype=str)
    for item in items.groupby("fold").first().reset_index().itertuples():
        if method == "reflection":
            probe, _ = api.load_probe("s", "tiny", "SUBJ", 0, results=results, fold=int(item.fold))
            w, b = (
                torch.tensor(np.diff(own[0])[..., 0]).float()
                for own in (probe.weights, probe.biases)
            )
            edit = hook_loop.reflection(w, b)
        else:
            others = (folds[rows["item"]] != int(item.fold)).to_numpy()
            one, many = (states[others & (rows["label"] == n)].mean(0) for n in ("one", "many"))
            a = torch.nn.functional.normalize(torch.tensor(one - many), dim=0)
            edit = lambda z, twin, a=a: z + ((twin - z) @ a) * a  # noqa: E731
        own, twin = table[table["pair"] == item.stimulus][["_the", "ADJ", "SUBJ", "VERB"]].to_dict(
            "records"
        )
        logs = loop.log_probabilities(own, twin, "VERB", [twin["VERB"]], [[(0, "SUBJ", edit)]])
        assert np.log(item.p_error) == pytest.approx(logs[1].item(), abs=1e-4)


@pytest.fixture
def stimuli(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda **keys: preview(planned(config(model, **keys)).runs[0].origin.job).pairs


def test_folds_are_even_and_seeded(stimuli, tmp_path):
    table = write_pairs(tmp_path / "pairs.tsv")
    first, again, other = (stimuli(table=table, seed=seed) for seed in (0, 0, 1))
    assert first == again != other
    counts = Counter((pair.first.annotations["fold"], pair.first.label) for pair in first)
    assert (len(counts), set(counts.values())) == (10, {6, 8})  # 3 or 4 of the 19 nouns.


@pytest.mark.parametrize("source", ["table", "template"])
def test_folds_honour_split_by(stimuli, tmp_path, source):
    if source == "table":
        pairs, column = stimuli(table=write_pairs(tmp_path / "pairs.tsv"), split_by="SUBJ"), 2
    else:
        pairs, column = stimuli(template="subject_number", size={"test": 100}, split_by="SUBJ"), 2
        assert len(pairs) == 200  # Half are spares, for those that a tokenizer cannot align.
    words = {(twin.cells[column], twin.annotations["fold"]) for p in pairs for twin in p.twins}
    assert len(words) == len(dict(words)) < 2 * len(pairs)
    assert {fold for _, fold in words} == set("12345")


def test_a_tables_own_folds_are_kept(stimuli, tmp_path):
    folds = [random.Random(pair).randint(1, 5) for pair in range(PAIRS)]
    pairs = stimuli(table=write_pairs(tmp_path / "pairs.tsv", folds.__getitem__))
    assert [int(pair.first.annotations["fold"]) for pair in pairs] == folds


@pytest.mark.parametrize(
    ("fold", "keys", "message"),
    [
        (None, {"split_by": "ADJ"}, "76 pairs make only 4 such groups. Lower `folds`"),
        (None, {"folds": 1}, "folds"),
        (lambda pair: pair % 5, {}, "row 2: #fold is '0', but `folds` numbers them from 1 to 5"),
        (lambda pair: 1 + pair % 4, {}, "none is in fold 5"),
        (lambda pair: 1 + pair % 5, {"split_by": "SUBJ"}, "row 4: .* value of SUBJ, is in fold 1"),
    ],
)
def test_folds_that_cannot_be_had_are_refused(stimuli, tmp_path, fold, keys, message):
    with pytest.raises(UserError, match=message):
        stimuli(table=write_pairs(tmp_path / "pairs.tsv", fold), **keys)


FAULT = Path(__file__).parents[1] / "faults/all_test_no_probes"
(STUDY,) = yaml.safe_load((FAULT / "study.yaml").read_text())["studies"]
ALL_TEST = STUDY | {"table": str(FAULT / "pairs.tsv"), "layers": [0], "folds": None}


def test_a_table_that_is_all_test_runs_if_nothing_is_fitted(model, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    keys = {"interventions": ["interchange", "swap_random"], "unequal": "last_token"}
    build(config(model, **ALL_TEST | keys))
    assert set(api.load_scores()["n"]) == {24}
    assert Path("results/report.html").exists()
    assert "no training item" not in caplog.text


@pytest.mark.parametrize("keys", [{"probes": ["linear"]}, {"interventions": ["leace"]}])
def test_a_table_that_is_all_test_needs_folds_to_fit_anything(stimuli, keys):
    with pytest.raises(UserError, match=r"the train split is empty.*`folds: 5`"):
        stimuli(**ALL_TEST | keys)
    assert len(stimuli(**ALL_TEST | keys | {"folds": 5})) == 12
