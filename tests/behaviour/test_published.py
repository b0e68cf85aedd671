"""SyntaxGym's saved surprisals, on the real distilgpt2."""

import json

import pandas as pd

from in_process import build


def test_the_saved_surprisals_are_matched(shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder, keys = shared / "data/syntaxgym", ["suite", "item", "condition"]
    saved = pd.read_csv(folder / "distilgpt2_regions.tsv", sep="\t")
    saved = saved.rename(columns={"item_number": "item"}).query("item <= 2")
    for name, own in saved.groupby("suite"):
        suite = json.loads((folder / f"suites/{name}.json").read_text())
        suite["items"] = [item for item in suite["items"] if item["item_number"] in {*own["item"]}]
        (tmp_path / f"{name}.json").write_text(json.dumps(suite))
    suites = [f"{name}.json" for name in saved.suite.unique()]
    study = {"name": "s", "kind": "behaviour", "suites": suites}
    # The general engine needs no copy of the weights, and test_surprisal.py ties the two together.
    config = {"models": ["distilbert/distilgpt2"], "engine": "general", "studies": [study]}
    build(config, "results/s/distilgpt2/surprisals.tsv.gz")
    found = pd.read_csv("results/s/distilgpt2/surprisals.tsv.gz", sep="\t")
    found["region"] = found.groupby(keys).cumcount() + 1
    both = saved.merge(found, on=[*keys, "region"])
    assert len(both) == len(saved) > 100
    assert (both.surprisal_x - both.surprisal_y).abs().max() < 0.001
