"""A whole study inside the blocks of tiny models, from its config to its tables and figures."""

import csv
import random
import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from in_process import Model, build, cut_attention, planned
from probegrid import api
from probegrid.config.schema import Linear
from probegrid.errors import UserError
from probegrid.interventions.fitting import Training
from probegrid.interventions.sweep import Task
from probegrid.methods.ablations import random_donor
from probegrid.probes import linear
from probegrid.probes.metrics import online_code
from probegrid.probes.probe import Examples, ProbeTraining
from probegrid.tokens.answers import AnswerKey
from probegrid.tokens.items import Items
from probegrid.tokens.trials import Prompt, Trial, load_trials
from tiny_models import save_tiny_model

NOUNS = ["cat", "dog", "bird", "cow", "pig", "hen"]
ADVERBS = ["often", "never", "rarely", "still", "also"]
WORDS = ["the", "is", "are", *NOUNS, *(noun + "s" for noun in NOUNS), *ADVERBS]
EVERY_HEAD = [f"L{block}H{head}" for block in range(2) for head in range(4)]
STUDY = {
    "name": "s",
    "kind": "pairs",
    "table": "pairs.csv",
    "target": "VERB",
    "metrics": ["accuracy"],
    "regions": ["SUBJ", "ADV", "both", "everywhere"],
    "components": ["residual", "attention", "mlp", "head", "pattern"],
    "groups": {"everywhere": "all", "both": ["SUBJ", "ADV"]},
    "interventions": [
        *("interchange", "attribution", "zero", "mean", "resample", "cut_attention"),
        *("reflection", "logit_lens"),
    ],
    "patch_top": 3,
    "circuits": [{"name": "whole", "heads": EVERY_HEAD}, {"name": "one", "heads": ["L1H2"]}],
    "paths": [
        {"name": "direct", "to": "output"},
        {"name": "into.q", "to": {"heads": ["L1H0", "L1H3"], "input": "query"}},
    ],
}
RUN = "results/s/gpt2"


def config(model="gpt2", **keys):
    return {"models": [f"./{model}"], "studies": [STUDY | keys]}


def plain(model="gpt2", **keys):
    usual = {key: STUDY[key] for key in ("kind", "table", "target")}
    return {"models": [f"./{model}"], "studies": [{"name": "t", "probes": [], **usual, **keys}]}


def scores_of(study):
    model = study["models"][0][2:]
    build(study, path := f"results/t/{model}/interventions.tsv")
    return pd.read_csv(path, sep="\t", keep_default_na=False).query("subset == 'all'")


def value(scores, metric="log_odds", **where):
    for column, wanted in {"metric": metric, **where}.items():
        scores = scores[scores[column].astype(str) == str(wanted)]
    return scores["value"].item()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("circuits")
    for family in ("gpt2", "bert"):
        save_tiny_model(folder / family, family, words=WORDS)
    cases = [(noun, adverb) for noun in NOUNS for adverb in ADVERBS]
    random.Random(0).shuffle(cases)
    rows = [["pair", "label", "split", "_the", "SUBJ", "ADV", "VERB", "#legs"]]
    for pair, (noun, adverb) in enumerate(cases):
        split, legs = "test" if pair < 8 else "train", 2 if noun in ("bird", "hen") else 4
        rows.append([pair, "singular", split, "the", noun, adverb, "is", legs])
        rows.append([pair, "plural", split, "the", noun + "s", adverb, "are", legs])
    with (folder / "pairs.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return folder


@pytest.fixture(autouse=True)
def inside(folder):
    with chdir(folder):
        yield


@pytest.fixture(scope="module")
def scores(folder):
    tables = ("verdicts.tsv", "items.tsv.gz")
    with chdir(folder):
        build(config(), "results/scores.tsv", *(f"{RUN}/{name}" for name in tables))
        return api.load_scores().query("subset == 'all'")


def test_rows_name_their_component_and_head(scores):
    assert list(scores.columns[-3:]) == ["n", "component", "head"]
    assert set(scores.query("method == 'none'")["component"]) == {""}
    heads = scores.query("component == 'head' and method == 'interchange'")
    assert sorted(set(heads["head"])) == EVERY_HEAD
    assert (heads["layer"] == heads["head"].str[1].astype(int) + 1).all()
    assert set(heads["region"]) == {"SUBJ", "ADV", "both", "everywhere"}
    assert set(scores.query("method == 'attribution'")["metric"]) == {"log_odds", "restored"}
    assert set(scores.query("method == 'path:into.q'")["layer"]) == {1}
    assert not scores.duplicated(["method", "region", "layer", "metric", "component", "head"]).any()
    items = api.load_items("s", "gpt2").query("method == 'zero' and head == 'L1H1'")
    own = items.query("component == 'head' and region == 'ADV'")["log_odds"].mean()
    cell = {"method": "zero", "component": "head", "head": "L1H1", "region": "ADV"}
    assert own == pytest.approx(value(scores, **cell), abs=1e-5)


def test_every_token_or_every_head_restores_the_twins_answer(scores):
    cell = {"method": "interchange", "component": "residual", "region": "everywhere"}
    for layer in range(3):
        assert value(scores, "restored", layer=layer, **cell) == pytest.approx(1, abs=1e-4)
    # The twins' last tokens are the same, so all that differs there came through the heads.
    assert value(scores, "restored", method="necessity", region="whole") == pytest.approx(1, 1e-4)
    assert value(scores, "retained", method="sufficiency", region="whole") == pytest.approx(1, 1e-4)
    assert abs(value(scores, "retained", method="sufficiency", region="one") - 1) > 0.01


def test_a_circuit_of_one_head_is_that_head_and_random_ones_differ(scores):
    cell = {"component": "head", "head": "L1H2", "region": "everywhere"}
    one = value(scores, method="necessity", region="one")
    assert one == pytest.approx(value(scores, method="interchange", **cell), abs=1e-5)
    # No head comes after the last block's.
    assert one == pytest.approx(value(scores, method="path:direct", **cell), abs=1e-5)
    assert abs(one - value(scores, method="necessity_random", region="one")) > 1e-4
    assert value(scores, "restored", method="necessity_random", region="whole") == pytest.approx(
        1, 1e-4
    )


def test_the_top_sites_are_patched_exactly(scores):
    top = scores.query("method == 'interchange_top' and metric == 'log_odds'")
    assert len(top) == 3
    for row in top.itertuples():
        cell = {name: getattr(row, name) for name in ("region", "layer", "component", "head")}
        assert row.value == pytest.approx(value(scores, method="interchange", **cell), abs=1e-5)


def test_with_folds_the_top_sites_are_scored_on_half_of_the_pairs():
    scores = scores_of(plain(folds=2, interventions=["mean"], patch_top=1, layers=[1]))
    assert scores.groupby("method")["n"].max().to_dict() == {
        "none": 60,
        "mean": 60,
        "interchange_top": 30,
    }


def test_a_subset_that_lies_in_the_choosing_half_has_no_rows():
    table = pd.read_csv("pairs.csv").query("pair < 8")
    table.assign(**{"#rare": table["pair"].clip(upper=6)}).to_csv("rare.csv", index=False)
    study = plain(table="rare.csv", interventions=[], patch_top=1, layers=[1])
    build(study, path := "results/t/gpt2/interventions.tsv")
    subsets = pd.read_csv(path, sep="\t").groupby("method")["subset"].agg(set)
    assert {"all"} < subsets["interchange_top"] < subsets["none"]


def test_the_lens_ends_at_the_models_answer(scores):
    assert value(scores, method="logit_lens", layer=2) == pytest.approx(0, abs=1e-4)
    assert abs(value(scores, method="logit_lens", layer=0)) > 0.01


def by_hooks(edit):
    """The mean change in log odds when the input of block 0's output projection is edited."""
    model, trials = Model("./gpt2").loaded, load_trials(Path(RUN, "tokens/trials.json"))
    seen, module = [], model.transformer.h[0].attn.c_proj

    @torch.no_grad()
    def odds(split, hook):
        with module.register_forward_pre_hook(hook):
            logits = model(torch.tensor([t.own.before for t in trials[split]])).logits[:, -1]
        pairs = zip(logits, trials[split], strict=True)
        return np.mean([float(row[t.twin.target[0]] - row[t.own.target[0]]) for row, t in pairs])

    odds("train", lambda _, args: seen.append(args[0]))
    edited = odds("test", lambda _, args: edit(args[0].clone(), seen[0].mean(0)))
    return edited - odds("test", lambda *_: None)


@pytest.mark.parametrize(("region", "at"), [("ADV", slice(2, 3)), ("everywhere", slice(None))])
@pytest.mark.parametrize("method", ["zero", "mean"])
def test_an_ablation_is_that_of_a_plain_hook(scores, method, region, at):
    def edit(heads, means):
        heads[:, at, 8:16] = means[at, 8:16] if method == "mean" else 0
        return heads

    found = value(scores, method=method, component="head", head="L0H1", region=region)
    assert found == pytest.approx(by_hooks(edit), abs=1e-4)


def test_resampling_everything_gives_a_training_items_answer(scores):
    model, trials = Model("./gpt2").loaded, load_trials(Path(RUN, "tokens/trials.json"))
    with torch.no_grad():
        shares = (
            model(torch.tensor([t.own.before for t in trials["train"]])).logits[:, -1].softmax(-1)
        )
    items = api.load_items("s", "gpt2").query("method == 'resample' and component == 'residual'")
    found, donors = items.query("region == 'everywhere' and layer == 0"), []
    for trial, p_correct in zip(trials["test"], found["p_correct"], strict=True):
        gaps = (shares[:, trial.own.target[0]] / p_correct - 1).abs()
        assert gaps.min() < 1e-4
        donors.append(trials["train"][gaps.argmin()].own.label == trial.own.label)
    assert set(donors) == {True, False}


def test_a_donor_has_either_label_though_token_counts_tell_the_label():
    items, trials = Items(["one", "many"]), []
    for pair in range(100):
        one, many = (
            Prompt(label, "", "", [1], target, [], {"A": [0], "VERB": [1, 2][: len(target)]}, 9)
            for label, target in enumerate([[2, 3], [2]])
        )
        for own, twin in ((one, many), (many, one)):
            trials.append(Trial(items.add(str(pair), "", own.label, "test", {}), own, twin))
    training = Training(Task(None, trials, AnswerKey()), items, {}, {}, 0, scored=trials)
    donor = random_donor(training)
    assert 0.35 < np.mean([donor(t).label == t.own.label for t in trials]) < 0.65


def test_a_heads_probe_reads_that_heads_columns_and_gives_its_verdict(scores):
    rows, states = api.load_cache("s", "gpt2", "SUBJ", 1, component="head", head="L0H2")
    probe, labels = api.load_probe("s", "gpt2", "SUBJ", 1, component="head", head="L0H2")
    assert np.array_equal(
        states, api.load_cache("s", "gpt2", "SUBJ", 1, component="head")[1][:, 16:24]
    )
    right = np.array(labels)[probe.log_probabilities(states).argmax(1)] == rows["label"]
    cell = {"method": "linear", "head": "L0H2", "region": "SUBJ"}
    assert right[rows["split"] == "test"].mean() == value(scores, "accuracy", **cell)
    verdicts = pd.read_csv(f"{RUN}/verdicts.tsv", sep="\t", keep_default_na=False)
    own = verdicts.query("component == 'head' and region == 'SUBJ'").set_index("head")
    assert sorted(own.index) == EVERY_HEAD
    noun = pd.read_csv("results/s/stimuli.tsv", sep="\t", dtype=str).groupby("pair")["SUBJ"].min()
    tested = rows.assign(right=right).query("split == 'test'")
    by_noun = tested.groupby(tested["stimulus"].astype(str).map(noun))["right"].mean()
    assert float(own["accuracy"]["L0H2"]) == pytest.approx(by_noun.mean(), abs=1e-6)
    assert set(own["basis"][own["layer"] == 2]) == {"proof"}
    assert set(own["basis"][own["layer"] == 1]) == {"betting"}
    assert set(verdicts.query("region == 'both'")["probe"]) == {""}


def test_the_report_has_the_figures_and_findings(scores):
    names = ("heads_interchange", "components_attribution", "circuit", "lens", "verdicts")
    light = config(interventions=["interchange", "attribution", "logit_lens"], metrics=[])
    light["studies"][0] |= {"name": "r", "regions": ["ADV", "both"], "components": ["mlp", "head"]}
    build(light | {"figures": {"dpi": 40}}, "results/report.html")
    drawn = [path.name for path in Path("results/r/gpt2/figures").iterdir()]
    assert [name for name in names if f"{name}.png" not in drawn] == ["verdicts"]
    page = Path("results/report.html").read_text()
    for text in (
        "circuit whole",
        "retains 1.00",
        "of the path direct on",
        "logit lens",
        "Where it is used: MLP",
    ):
        assert text in page


def test_a_window_edits_the_layers_below_too():
    study = {"components": ["attention"], "groups": {"words": ["SUBJ", "ADV"], "all": "all"}}
    scores = scores_of(
        plain("bert", window=2, interventions=["interchange", "cut_attention"], **study)
    )
    cell = {"method": "interchange", "region": "all"}
    assert value(scores, "restored", layer=2, **cell) == pytest.approx(1, abs=1e-4)
    assert abs(value(scores, "restored", layer=1, **cell) - 1) > 0.01
    cut = scores.query("method == 'cut_attention'")
    assert set(cut["region"]) == {"SUBJ", "ADV", "MASK", "words"}
    trials = load_trials(Path("results/t/bert/tokens/trials.json"))["test"]
    key = AnswerKey.load(Path("results/t/bert/tokens/answers.study.json"))
    both = tuple(cut_attention(layer, region) for layer in (1, 2) for region in ("SUBJ", "ADV"))
    with torch.no_grad():
        logs = Model("./bert").engines()["general"].treated(trials, key, [(), both])[0]
    untouched, edited = (logs[..., 1] - logs[..., 0]).mean(1).tolist()
    assert value(cut, region="words", layer=2) == pytest.approx(edited - untouched, abs=1e-4)


def test_a_probe_can_predict_an_annotation():
    study = plain(label="#legs", probes=["linear"], metrics=["accuracy"], layers=[0])
    (run,) = planned(study).runs
    assert (run.interventions, run.fits_labels) == (["interchange"], False)
    build(study, "results/t/gpt2/verdicts.tsv")
    assert sorted(api.load_probe("t", "gpt2", "SUBJ", 0)[1]) == ["2", "4"]
    verdicts = pd.read_csv("results/t/gpt2/verdicts.tsv", sep="\t").set_index("region")
    assert verdicts["accuracy"]["SUBJ"] == 1
    # Twins share the adverb, but that proves nothing of a label that they share too.
    assert (verdicts["basis"]["ADV"], verdicts["encoded"]["ADV"]) == ("proof", "undecided")


def test_a_components_codelength_is_the_online_code_of_its_cache():
    keys = {"probes": ["linear"], "metrics": ["codelength"], "codelength": {"shuffles": 1}}
    study = plain(components=["mlp"], regions=["SUBJ"], layers=[1], interventions=[], **keys)
    build(study, path := "results/t/gpt2/probes.tsv")
    rows, states = api.load_cache("t", "gpt2", "SUBJ", 1, component="mlp")
    labels, train = pd.factorize(rows["label"])[0], (rows["split"] == "train").to_numpy()
    examples = Examples(states, labels, rows["item"].to_numpy())[train]
    task = ProbeTraining(examples, examples[:0], 2, Linear(), 0)
    bits = online_code(linear.fit, task, np.random.default_rng(0).permutation(len(examples))).sum()
    assert bits < len(examples)
    assert value(pd.read_csv(path, sep="\t"), "codelength") == pytest.approx(bits)


def test_a_groups_members_are_probed_only_for_an_edit_that_needs_it():
    def probed(method):
        jobs = planned(config(regions=["ADV", "both"], interventions=[method])).jobs.values()
        return {c.region for job in jobs if job.name == "fit_probe" for c in job.cells if c.unit}

    assert (probed("interchange"), probed("reflection")) == ({"ADV"}, {"ADV", "SUBJ"})


def test_new_rows_come_only_with_a_new_key():
    assert "restored" not in set(
        scores_of(plain(interventions=["interchange"], layers=[1]))["metric"]
    )
    asked = plain(interventions=["interchange"], layers=[1], metrics=["restored"])
    assert "restored" in set(scores_of(asked)["metric"])


def test_the_job_count_does_not_grow_with_heads_or_regions():
    def jobs(*components, regions):
        return len(planned(config(components=list(components), regions=regions)).jobs)

    few = jobs("head", regions=["both", "ADV"])
    assert few == jobs("head", "key", "value", regions=["SUBJ", "ADV", "both", "everywhere"])


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"components": ["head", "pattern"]}, "`pattern`"),
        ({"interventions": ["cut_attention"]}, "`cut_attention`"),
        ({"paths": STUDY["paths"]}, "path into.q"),
    ],
)
def test_planning_refuses_what_a_familys_own_attention_hides(keys, named):
    shutil.copytree("gpt2", "bloom", dirs_exist_ok=True)
    path = Path("bloom/config.json")
    path.write_text(path.read_text().replace('"gpt2"', '"bloom"'))
    assert planned(plain("bloom", components=["head"], paths=STUDY["paths"][:1])).jobs
    with pytest.raises(UserError, match=f"{named}: bloom has attention code of its own"):
        planned(plain("bloom", **keys))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            {"circuits": [{"name": "c", "heads": ["L2H0"]}]},
            "circuit c: gpt2 has no head L2H0.*L1H3",
        ),
        ({"circuits": [{"name": "c", "heads": ["9.6"]}]}, "such as L9H6"),
        ({"paths": [{"name": "p", "to": {"heads": ["L1H4"], "input": "key"}}]}, "path p.*L1H4"),
        ({"paths": [{"name": "p", "to": "output"}] * 2}, "two are named p"),
        ({"groups": {"g": ["SUBJ", "ADVV"]}}, "group g.*no region 'ADVV'.*`ADV`"),
        ({"groups": {"g": ["VERB"]}}, "VERB is the target"),
        ({"groups": {"SUBJ": "all"}}, "a region has that name"),
        ({"components": ["heads"]}, "components"),
        ({"components": ["mlp"], "layers": [0]}, "nothing to measure.*start at layer 1"),
        ({"label": "leg"}, "no annotation 'leg'.*#legs"),
        ({"label": "legs", "interventions": ["reflection"]}, "reflection needs a probe"),
        ({"interventions": ["necessity"]}, "has no 'necessity'"),
        ({"window": 2, "interventions": ["attribution"]}, "`attribution` takes no `window`"),
        ({"window": 2, "patch_top": 1}, "`patch_top` takes no `window`"),
        ({"window": 2, "components": ["head"]}, "`window` would change nothing"),
        ({"window": 2, "interventions": ["logit_lens"]}, "`window` would change nothing"),
        ({"groups": {"g": "all"}, "interventions": ["logit_lens"]}, "`groups` are only edited"),
        ({"components": ["mlp", "key"], "interventions": ["leace"]}, "`key` is not probed"),
        ({"conditions": ["a"]}, "conditions: it lists 1, and must list 2"),
        ({"conditions": ["a", "b", "c"]}, "conditions: it lists 3, and must list 2"),
    ],
)
def test_a_fault_is_named(keys, message):
    with pytest.raises(UserError, match=message):
        planned(plain(**keys))
