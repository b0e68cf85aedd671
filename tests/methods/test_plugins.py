"""A user's methods get all that ours do, and their faults are named."""

import contextlib
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers

from in_process import build, planned
from probegrid import api
from probegrid.errors import UserError
from release.tiny_runs import lay_out

EXAMPLE = Path(__file__).parents[2] / "examples/my_methods.py"
HEAD = "import numpy as np\nimport torch\nfrom probegrid import api\n"
COPIES = (
    HEAD
    + '''
from sklearn.linear_model import LogisticRegression

@api.intervention
def copy(site):
    """The twin's state, 100% of it <b>here</b> & {there}."""
    site.values[:] = site.twin
    site.twin.zero_()
    return site.values

def means(train):
    assert train.rows["label"].map(train.label_names.index).tolist() == train.labels.tolist()
    return torch.stack([train.values[train.labels == label].mean(0) for label in (0, 1)])

@api.intervention(fit=means)
def along_means(site, means):
    a = torch.nn.functional.normalize(means[0] - means[1], dim=0)
    return site.values + ((site.twin - site.values) @ a)[:, None] * a

@api.intervention
def only_there(site):
    chosen = torch.tensor(list(site.rows["#attractor"] == "yes"), device=site.values.device)
    there = (site.region, site.layer, site.component, site.unit) == ("SUBJ", 1, "head", "L0H2")
    return torch.where(chosen[:, None] & there, site.twin, site.values)

@api.metric
def first_right(output):
    return (output.log_probabilities.exp() * output.right).sum(-1)

@api.metric
def pair_number(output):
    return output.rows["pair"].astype(float).to_numpy()

@api.probe
def logistic(train):
    return LogisticRegression(tol=1e-8, max_iter=5000).fit(train.values, train.labels)
'''
)
STUDY = {
    "name": "s", "kind": "pairs", "table": "pairs.tsv", "target": "VERB", "regions": ["SUBJ"],
    "layers": [1], "size": {"train": 16, "test": 8}, "probes": [], "interventions": ["mine"],
}  # fmt: skip


def config(model="./bert", plugins=("mine.py",), **study):
    top = {"models": [model], "plugins": list(plugins), "figures": {"dpi": 30}}
    return top | {"studies": [STUDY | study]}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    lay_out(folder := tmp_path_factory.mktemp("inputs"))
    return folder


@pytest.fixture
def folder(inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "work"))


@pytest.fixture(scope="module")
def copies(inputs, tmp_path_factory):
    """A run to the report, with heads, a group and folds, and a data frame for its table."""
    work = shutil.copytree(inputs, tmp_path_factory.mktemp("copies") / "work")
    (work / "mine.py").write_text(COPIES)
    given = config(
        plugins=[work / "mine.py"],
        table=pd.read_csv(work / "pairs.tsv", sep="\t"),
        folds=2,
        components=("residual", "head"),
        groups={"both": ["ART", "SUBJ"]},
        regions=["SUBJ", "both"],
        probes=["linear", "logistic"],
        metrics=["accuracy", "v_information", "first_right", "pair_number"],
        interventions=["interchange", "swap_mean", "copy", "along_means", "only_there"],
    )
    return api.run(given, directory=work), work / "results"


@pytest.mark.parametrize(
    ("ours", "theirs", "within"),
    [("interchange", "copy", 0), ("swap_mean", "along_means", 1e-4), ("linear", "logistic", 0.01)],
)
def test_a_copy_of_our_method_has_its_numbers_and_intervals(copies, ours, theirs, within):
    scores, _ = copies
    # A ratio of two tiny effects would magnify the rounding.
    scores = scores[scores["metric"] != "restored"] if within else scores
    found, expected = (scores[scores["method"] == m].drop(columns="method") for m in (theirs, ours))
    assert {"residual", "head"} == set(found["component"])
    assert found["value"].nunique() > 10
    found, expected = (table.reset_index(drop=True) for table in (found, expected))
    pd.testing.assert_frame_equal(found, expected, rtol=0, atol=within)


def test_a_site_has_its_place_and_each_tokens_row(copies):
    items = api.load_items("s", "bert", copies[1]).query("head == 'L0H2' and region == 'SUBJ'")
    odds = items.pivot(index=["item", "#attractor"], columns="method", values="log_odds")
    yes, no = (odds.xs(value, level=1) for value in ("yes", "no"))
    assert yes["interchange"].abs().min() > 0 == no["only_there"].abs().max()
    np.testing.assert_allclose(yes["only_there"], yes["interchange"], atol=1e-5)
    elsewhere = copies[0].query(
        "method == 'only_there' and metric == 'log_odds' and head != 'L0H2'"
    )
    assert set(elsewhere["value"]) == {0}


def test_a_metric_has_each_items_prediction_and_row(copies):
    items = api.load_items("s", "bert", copies[1]).dropna(subset="p_correct")
    assert list(items["pair_number"]) == list(items["stimulus"].astype(float))
    whole = ~items["text"].str.contains("nod")  # That verb is several tokens.
    assert 0 < whole.mean() < 1
    np.testing.assert_allclose(items["first_right"][whole], items["p_correct"][whole], rtol=1e-4)
    assert (items["first_right"] > items["p_correct"])[~whole].all()


def test_each_has_its_figures_and_its_sentence(copies):
    results = copies[1]
    drawn = {path.stem for path in (results / "s/bert/figures").glob("*.png")}
    assert {"copy", "copy_subsets", "heads_copy", "copy.first_right", "methods"} <= drawn
    page, paper = ((results / name).read_text("utf-8") for name in ("report.html", "methods.tex"))
    assert "100% of it &lt;b&gt;here&lt;/b&gt; &amp; {there}." in page
    assert "logistic probe" in page
    assert re.search(r"copy: The twin.s state, 100\\% of it", " ".join(paper.split()))
    with pytest.raises(UserError, match="stored only if it is an"):
        api.load_probe("s", "bert", "SUBJ", 1, "logistic", results)


def test_the_examples_entropy_is_that_of_the_models_own_logits(folder):
    assert len(EXAMPLE.read_text().splitlines()) <= 40
    keys = {"metrics": ["entropy"], "interventions": ["halfway", "logit_lens"], "layers": [2]}
    build(
        config("./gpt2", [str(EXAMPLE)], start_token=False, **keys), "results/s/gpt2/items.tsv.gz"
    )
    model = transformers.AutoModelForCausalLM.from_pretrained("gpt2")
    tokenizer = transformers.AutoTokenizer.from_pretrained("gpt2")
    items = api.load_items("s", "gpt2").query("method in ['none', 'logit_lens']")
    assert len(items) == 16
    for text, found in zip(items["text"], items["entropy"], strict=True):
        ids = tokenizer(" ".join(text.split()[:5]), add_special_tokens=False).input_ids
        logits = model(torch.tensor([ids])).logits[0, -1]
        expected = torch.distributions.Categorical(logits=logits).entropy().item()
        assert found == pytest.approx(expected, abs=1e-4)


def test_an_edit_reruns_only_what_reaches_it(folder):
    shutil.copy(EXAMPLE, "mine.py")
    more = "import helper\n@api.intervention(reads='by.txt')\ndef scaled(site):\n"
    more += "    return site.values * helper.factor()\n"
    Path("mine.py").write_text(Path("mine.py").read_text() + more)
    Path("helper.py").write_text("def factor():\n    return float(open('by.txt').read())\n")
    Path("by.txt").write_text("2")
    methods = ["interchange", "halfway", "shift", "scaled"]
    given = config(probes=["linear", "neighbours"], metrics=["accuracy"], interventions=methods)

    def due(path, old, new):
        before = {job.title: job.key for job in planned(given).jobs.values()}
        Path(path).write_text(Path(path).read_text().replace(old, new))
        jobs = [job for job in planned(given).jobs.values() if job.key != before[job.title]]
        working = {job.method for job in jobs if job.name in ("sweep", "fit_probe")}
        return working or {job.name for job in jobs}

    assert due("mine.py", "site.twin) / 2", "site.twin) / 3") == {"halfway"}
    assert due("mine.py", ".mean(0)", ".median(0)[0]") == {"shift"}
    assert due("mine.py", "min(5,", "min(3,") == {"neighbours"}
    assert due("mine.py", "half of the way", "a part of the way") == {"section", "report"}
    assert due("by.txt", "2", "3") == {"scaled"}
    assert due("helper.py", "float", "int") == {"halfway", "shift", "scaled", "neighbours"}


def test_a_notebook_runs_the_edited_code_and_not_the_one_that_it_imported(folder):
    Path("mine.py").write_text(
        HEAD + "from sizes import BY\n@api.intervention\ndef mine(site): return site.values * BY\n"
    )
    changes = []
    for factor in (1, 0):
        Path("sizes.py").write_text(f"BY = {factor}\n")
        build(config(), "results/scores.tsv")
        changes.append(api.load_scores().query("metric == 'log_odds'")["value"].abs().max())
    assert changes[0] == 0 < changes[1]


FAULTS = """
@api.intervention
def divides(site):
    return site.values * (1 / 0)
@api.intervention
def narrow(site): return site.values[:, :3]
@api.intervention
def silent(site): site.values.zero_()
@api.intervention
def undefined(site): return site.values * 0 / 0
def weights(train):
    return train.probe
@api.intervention(fit=weights)
def unprobed(site, fitted): return site.values
@api.intervention
def nothing(): pass
@api.metric
def wide(output): return output.log_probabilities
@api.probe
def flat(train): return lambda values: values[:, 0]
@api.probe
def unfitted(train): return 3
@api.intervention
@torch.no_grad()
def wrapped(site): return site.value
"""


@pytest.fixture(scope="module")
def faulty(inputs, tmp_path_factory):
    work = shutil.copytree(inputs, tmp_path_factory.mktemp("faulty") / "work")
    (work / "mine.py").write_text(HEAD + FAULTS)
    return work


@pytest.mark.parametrize(
    ("key", "name", "message"),
    [
        ("interventions", "divides", "line 7, in divides: ZeroDivisionError"),
        ("interventions", "narrow", r"line 8, in narrow: it returned the shape \[\d+, 3\]"),
        ("interventions", "silent", "line 10, in silent: it returned nothing"),
        ("interventions", "undefined", "line 12, in undefined: it returned NaN"),
        ("interventions", "unprobed", 'line 15, in weights: `train.probe` needs `probe="linear"`'),
        ("interventions", "nothing", "line 18, in nothing: TypeError"),
        ("interventions", "wrapped", "line 28, in wrapped: AttributeError"),
        ("metrics", "wide", r"line 20, in wide: it returned the shape .* \[item\]"),
        ("probes", "flat", "line 22, in flat: its classifier gave the shape"),
        ("probes", "unfitted", "line 24, in unfitted: it returned a int"),
    ],
)
def test_a_fault_names_its_file_and_line(faulty, key, name, message):
    study = {"interventions": ["zero"], "metrics": ["accuracy"], key: [name]}
    with contextlib.chdir(faulty), pytest.raises(UserError, match=f"^mine.py, {message}"):
        build(config(**study), "results/scores.tsv")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "mine.py cannot be read"),
        ("def mine(:\n", "mine.py, line 1: SyntaxError"),
        ("\nimport lost\n", "mine.py, line 2: ModuleNotFoundError"),
        ("def mine(site): pass\n", "declares no method"),
        ("from probegrid import api\n@api.metric\ndef accuracy(output): pass\n", "is taken"),
        ("from probegrid import api\n@api.intervention\ndef mime(site): pass\n", "mean `mime`"),
    ],
)
def test_a_file_that_cannot_serve_is_refused_before_any_job(folder, source, message):
    if source:
        Path("mine.py").write_text(source)
    with pytest.raises(UserError, match=message):
        planned(config())


def test_two_models_are_compared_in_a_metric_of_ones_own(inputs, tmp_path):
    work = shutil.copytree(inputs, tmp_path / "work")
    (work / "mine.py").write_text(COPIES)
    given = config(metrics=["first_right"], interventions=["interchange"])
    with contextlib.chdir(work):
        build(given | {"models": ["./bert", "./gpt2"]}, "results/s/differences.tsv")
    table = pd.read_csv(work / "results/s/differences.tsv", sep="\t")
    row = table.query("method == 'none' and metric == 'first_right'").squeeze()
    items = api.load_items("s", "gpt2", work / "results").query("method == 'none'")
    assert row["model_value"] == pytest.approx(items["first_right"].mean(), rel=1e-4)
    assert row["low"] < row["value"] < row["high"]
