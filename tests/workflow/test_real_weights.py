"""The default job, small, on the real distilbert-base-cased."""

import pandas as pd

CONFIG = """
models: [distilbert/distilbert-base-cased]
studies:
  - name: small
    kind: pairs
    template: subject_number
    size: {train: 120, dev: 0, test: 30}
    regions: [SUBJ, OBJ]
    layers: [0]
    codelength: {shuffles: 1}
"""


def test_the_whole_graph_finds_where_number_is_used(fresh):
    (fresh.work / "small.yaml").write_text(CONFIG)
    fresh.run("--configfile", "small.yaml", cores=2)
    scores = pd.read_csv(fresh.results / "scores.tsv", sep="\t", keep_default_na=False)
    value = scores[scores["subset"] == "all"].set_index(["method", "region", "metric"])["value"]
    baseline = value["none", "", "p_error"]
    assert value["linear", "SUBJ", "accuracy"] >= 0.85
    assert value["interchange", "SUBJ", "p_error"] >= baseline + 0.3
    assert value["reflection", "SUBJ", "p_error"] > baseline + 0.03
    assert abs(value["interchange", "OBJ", "p_error"] - baseline) <= 0.03
    figures = fresh.results / "small/distilbert-base-cased/figures"
    for name in ("probe_accuracy", "codelength", "interchange", "reflection"):
        assert (figures / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        assert (figures / f"{name}.pdf").read_bytes().startswith(b"%PDF")
