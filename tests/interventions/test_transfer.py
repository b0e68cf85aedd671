"""On a model built by hand, A and B share a direction, C has its own, and D inverts A's."""

import json
from contextlib import chdir
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers

from in_process import build
from probegrid import api
from probegrid.probes import linear
from tiny_models import save_tiny_model

STEMS = [f"{a}{b}" for a in "abcdefghijkl" for b in "stuvwxyz"]
# By construction: the axis of its number, its sign there, and the verbs that read that.
KINDS = {
    "A": (0, 1, "is are"),
    "B": (0, 1, "has have"),
    "C": (1, 1, "was were"),
    "D": (0, -1, "does do"),
}
METHODS = ["swap_mean", "swap_probe"]


@torch.no_grad()
def plant(folder):
    """The blocks do nothing, so a verb is read straight from the subject's embedding."""
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    tokenizer, embeddings = (
        transformers.AutoTokenizer.from_pretrained(folder),
        model.transformer.wte,
    )
    for name, parameter in model.named_parameters():
        noise = parameter * (0.1 if "wte" in name else 0)
        parameter.copy_(torch.ones(1) if "ln_" in name and "weight" in name else noise)
    axes = torch.eye(32)[::2] - torch.eye(32)[1::2]
    model.transformer.wpe.weight += 4 * axes[2]
    for kind, (axis, sign, verbs) in KINDS.items():
        for end, verb, number in zip(("", "s"), verbs.split(), (sign, -sign), strict=True):
            for stem in STEMS:
                # Half of the words lean each way on the other axis, whatever their number.
                lean = 0.3 * axes[1 - axis] * (-1) ** STEMS.index(stem)
                embeddings.weight[tokenizer.encode(f" {kind}{stem}{end}")] += (
                    number * axes[axis] + lean
                )
            embeddings.weight[tokenizer.encode(f" {verb}")] = number * axes[axis]
    model.save_pretrained(folder)


def config(name, **keys):
    study = {"name": name, "kind": "pairs", "table": "pairs.csv", "target": "VERB"}
    study |= {"interventions": METHODS, "metrics": ["accuracy", "restored"]}
    study |= {"regions": ["SUBJ"], "layers": [1]}
    return {"models": ["./gpt2"], "studies": [study | keys], "figures": {"dpi": 40}}


def made(name, file, **keys):
    build(config(name, **keys), path := f"results/{name}/gpt2/{file}")
    return pd.read_csv(path, sep="\t")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("transfer"), []
    for pair, (kind, stem) in enumerate(product(KINDS, STEMS)):
        for label, end, verb in zip(("sg", "pl"), ("", "s"), KINDS[kind][2].split(), strict=True):
            rows.append(
                [
                    pair,
                    label,
                    "train" if stem < "b" else "test",
                    "the",
                    kind + stem + end,
                    verb,
                    kind,
                ]
            )
    table = pd.DataFrame(rows, columns=["pair", "label", "split", "_the", "SUBJ", "VERB", "#kind"])
    table.to_csv(folder / "pairs.csv", index=False)
    plant(save_tiny_model(folder / "gpt2", "gpt2", words=["the", *table["SUBJ"], *table["VERB"]]))
    return folder


@pytest.fixture(autouse=True)
def inside(folder):
    with chdir(folder):
        yield


def matrix(rows, method, metric):
    rows = rows[(rows["method"] == method) & (rows["metric"] == metric) & (rows["subset"] == "all")]
    return rows.pivot(index="from", columns="to", values="value").to_numpy()


def test_the_matrices_show_which_constructions_share_a_direction():
    rows = made("s", "transfer.tsv", transfer="#kind")
    assert " ".join(rows).startswith("from to method region layer subset metric value low high n")
    cosines = np.array([[1, 1, 0, -1], [1, 1, 0, -1], [0, 0, 1, 0], [-1, -1, 0, 1]])
    np.testing.assert_allclose(matrix(rows, "linear", "accuracy"), (1 + cosines) / 2, atol=0.05)
    for method in METHODS:
        np.testing.assert_allclose(matrix(rows, method, "restored"), abs(cosines), atol=0.05)
    a, d = (api.load_direction("s", "gpt2", "SUBJ", 1, source=kind) for kind in "AD")
    np.testing.assert_allclose(a, -d, atol=0.06)

    claims = made("s", "claims.tsv", transfer="#kind").set_index(["method", "subset"])["shown"]
    probe, cause = claims["transfer:linear"], claims["transfer:swap_mean"]
    assert probe[["A→B", "A→C", "A→D"]].tolist() == ["above", "undecided", "below"]
    assert cause["A→B"] == cause["C→C"] == "above" != cause["A→C"]
    build(config("s", transfer="#kind"), path := "results/s/gpt2/report/section.json")
    said = json.loads(Path(path).read_text())["findings"]["Transfer"][0]
    assert "transfers from A to B and from B to A; it gives inverted labels from A to D" in said


@pytest.mark.parametrize(
    "keys", [{"interventions": [*METHODS, "reflection", "swap_das"]}, {"folds": 2}]
)
def test_the_diagonal_is_a_study_of_that_subset_alone(keys):
    table = pd.read_csv("pairs.csv").query("`#kind` < 'C' and SUBJ.str[1] < 'c'", engine="python")
    if "folds" in keys:
        table = table.drop(columns="split").assign(**{"#fold": 1 + table["pair"] % 2})
    table.to_csv("two.csv", index=False)
    keys = keys | {"table": "two.csv"}
    rows = made("two", "transfer.tsv", transfer="kind", **keys)
    rows = rows[(rows["from"] == "B") & (rows["to"] == "B") & (rows["subset"] == "all")]
    files = ("probes.tsv", "interventions.tsv")
    alone = pd.concat(made("alone", file, where={"#kind": "B"}, **keys) for file in files)
    both = rows.merge(alone, on=["method", "subset", "metric", "n"])
    assert set(both["method"]) == {"linear", *keys.get("interventions", METHODS)}
    for column in ("value", "low", "high"):
        np.testing.assert_allclose(both[f"{column}_x"], both[f"{column}_y"], 1e-3, 1e-4)


def test_no_transfer_is_claimed_on_words_that_the_source_trained_on():
    table = pd.read_csv("pairs.csv").query("`#kind` == 'A'")
    train = table.query("split == 'train'")
    again = train.assign(pair=train["pair"] + 1000, _the="a", **{"#kind": "again"})
    tested = again.assign(pair=again["pair"] + 1000, _the="an", split="test")
    pd.concat([table, again, tested]).to_csv("seen.csv", index=False)
    keys = {"table": "seen.csv", "transfer": "#kind"}
    assert matrix(made("seen", "transfer.tsv", **keys), "linear", "accuracy").min() == 1
    assert set(made("seen", "claims.tsv", **keys)["subset"]) == {"A→A", "again→A"}


def test_each_source_is_fitted_once_for_all_targets(monkeypatch):
    fitted, fit = [], linear.fit
    monkeypatch.setattr(linear, "fit", lambda task: fitted.append(len(task.train)) or fit(task))
    rows = made("once", "transfer.tsv", transfer="#kind", interventions=[], probes=[])
    assert fitted == [16] * len(KINDS)
    assert matrix(rows, "swap_mean", "restored").shape == (len(KINDS),) * 2
