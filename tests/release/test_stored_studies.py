"""What 0.2.0 was the first to store still opens whole: heads, folds, behaviour and a series."""

import tarfile

import numpy as np
import pandas as pd
import pytest

from probegrid import api
from release.tables import read
from release.tiny_studies import ARCHIVE, STEPS


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("studies")
    with tarfile.open(ARCHIVE) as tar:
        tar.extractall(folder, filter="data")
    return folder / "results"


def judged(results, study, model, fold=None, **where):
    """By item, the stored probe's log2 probability of its label, and whether that is best."""
    rows, states = api.load_cache(study, model, "SUBJ", 1, results, **where)
    probe, labels = api.load_probe(study, model, "SUBJ", 1, results=results, fold=fold, **where)
    logs = probe.log_probabilities(states)
    own = logs[np.arange(len(rows)), rows["label"].map(labels.index)]
    return rows.assign(bits=own / np.log(2), right=own == logs.max(1)).set_index("item")


def test_the_scores_are_all_there_and_none_is_stale(results, caplog):
    scores = api.load_scores(results)
    parts = [*results.glob("*/*/behaviour.tsv"), *results.glob("*/*/probes.tsv")]
    parts += results.glob("*/*/interventions.tsv")
    assert len(scores) == sum(len(read(part)) for part in parts)
    assert {"attribution", "path:direct", "necessity", "causal"} <= set(scores["method"])
    assert scores["value"].notna().all()
    assert caplog.messages == []


@pytest.mark.parametrize(("component", "head"), [("mlp", ""), ("head", "L0H0"), ("head", "L0H3")])
def test_a_folds_probe_on_a_components_cache_gives_its_items(results, component, head):
    items = api.load_items("heads", "bert", results)
    items = items.query("method == 'linear' and component == @component and head == @head")
    assert set(items["fold"]) == {1, 2}
    for fold, own in items.groupby("fold"):
        found = judged(results, "heads", "bert", int(fold), component=component, head=head)
        found, others = found.loc[own["item"]], items[items["fold"] != fold]
        prior = own["label"].map(others["label"].value_counts(normalize=True)).to_numpy(float)
        np.testing.assert_array_equal(found["right"], own["accuracy"])
        np.testing.assert_allclose(found["bits"] - np.log2(prior), own["v_information"], atol=1e-5)


@pytest.mark.parametrize("model", ["bert", *(f"gpt2-checkpoint-{step}" for step in STEPS)])
def test_the_surprisals_give_the_accuracy_and_the_effect(results, model):
    verbs = api.load_surprisals("suite", model, results).query("region == 'VERB'")
    bits = verbs.pivot_table("surprisal", "item", "condition")
    effects = bits["mismatch"] - bits["match"]
    scores = api.load_scores(results).query("study == 'suite' and model == @model")
    np.testing.assert_allclose(scores["value"], [(effects > 0).mean()] * 2, atol=1e-6)
    stored = read(results / "suite" / model / "predictions.tsv").query("metric == 'effect'")
    assert float(stored["value"].item()) == pytest.approx(effects.mean(), abs=1e-4)


def test_a_series_tables_follow_from_its_members_probes(results):
    accuracy, bits = [], []
    for step in STEPS:
        test = judged(results, "training", f"gpt2-checkpoint-{step}").query("split == 'test'")
        accuracy.append(test["right"].mean())
        bits.append(test["bits"].mean())

    def table(name, rows):
        return pd.read_csv(results / "training" / name, sep="\t").query(rows)

    series = table("series.tsv", "metric == 'accuracy' and subset == 'all'")
    assert list(series["step"]) == list(STEPS)
    np.testing.assert_allclose(series["value"], accuracy, atol=1e-6)
    assert list(table("milestones.tsv", "question == 'encoded'")["step"]) == list(STEPS)
    gain = table("differences.tsv", "metric == 'v_information'")["value"].item()
    assert gain == pytest.approx(bits[1] - bits[0], abs=1e-5)
