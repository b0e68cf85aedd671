"""A search from its config to its report, on tiny models and on one with a planted circuit."""

import json
import random
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers

from in_process import build, planned
from probegrid import api
from probegrid.errors import UserError
from probegrid.graph import Graph, read_circuit
from tiny_models import save_tiny_model

NOUNS = [f"n{a}{b}" for a in "abcdef" for b in "wxyz"]
ADVERBS = ["often", "never", "rarely", "still", "also"]
WORDS = ["the", "is", "are", *NOUNS, *(noun + "s" for noun in NOUNS), *ADVERBS]
PLUGIN = """
from probegrid import api

@api.metric
def twice(output):
    logs = output.log_probabilities
    return 2 * (logs[output.wrong] - logs[output.right])

@api.metric
def detached(output):
    return output.log_probabilities.detach()[:, 0]
"""


def config(model="gpt2", name="s", **keys):
    study = {"name": name, "kind": "pairs", "table": "pairs.csv", "target": "VERB"}
    model = {"source": f"./{model}", "untrained": keys.pop("untrained", False)}
    return {"models": [model], "studies": [study | {"probes": [], "interventions": []} | keys]}


def table(path, run="s/gpt2"):
    return pd.read_csv(f"results/{run}/{path}", sep="\t").fillna({"receiver": ""})


@torch.no_grad()
def plant(folder):
    """L0H1 copies the subject's number to the last token, and MLP1N5 turns it into the verb's."""
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    tokenizer, body = transformers.AutoTokenizer.from_pretrained(folder), model.transformer
    for name, parameter in model.named_parameters():
        parameter.copy_(torch.ones(1) if "ln_" in name and "weight" in name else 0.01 * parameter)
    number, copied, verb, constant = torch.eye(32)[:8:2] - torch.eye(32)[1:8:2]
    body.wpe.weight += 3 * constant
    words = {noun + end: sign * number for noun in NOUNS for end, sign in (("", 1), ("s", -1))}
    for word, state in (words | {"is": verb, "are": -verb}).items():
        body.wte.weight[tokenizer.encode(" " + word)] += state
    body.h[0].attn.c_attn.weight[:, 64 + 8] = number
    body.h[0].attn.c_proj.weight[8] = copied
    mlp = body.h[1].mlp
    mlp.c_fc.weight[:, 5], mlp.c_fc.bias[5] = copied, 4
    mlp.c_proj.weight[5], mlp.c_proj.bias[:] = 0.3 * verb, -1.2 * verb
    model.save_pretrained(folder)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("discovery")
    for name, family in (("gpt2", "gpt2"), ("bert", "bert"), ("planted", "gpt2")):
        save_tiny_model(folder / name, family, words=WORDS)
    plant(folder / "planted")
    rng, rows, idle = random.Random(0), [], []
    for pair, (noun, adverb) in enumerate((n, a) for n in NOUNS for a in ADVERBS):
        split = "train" if noun < "nd" else "test"
        rows += [[pair, "sg", split, "the", noun, adverb, "is"]]
        rows += [[pair, "pl", split, "the", noun + "s", adverb, "are"]]
        # The twins differ in a word that has nothing to do with their answers.
        first, second = rng.sample(NOUNS, 2)
        idle += [[pair, "sg", split, "the", first, adverb, "is"]]
        idle += [[pair, "pl", split, "the", second, adverb, "are"]]
    columns = ["pair", "label", "split", "_the", "SUBJ", "ADV", "VERB"]
    pd.DataFrame(rows, columns=columns).to_csv(folder / "pairs.csv", index=False)
    pd.DataFrame(idle, columns=columns).to_csv(folder / "idle.csv", index=False)
    (folder / "mine.py").write_text(PLUGIN)
    return folder


@pytest.fixture(autouse=True)
def inside(folder):
    with chdir(folder):
        yield


@pytest.fixture(scope="module")
def planted(folder):
    searches = [{"over": over, "exact": 6} for over in ("edges", "nodes", "neurons")]
    given = config("planted", discover=searches, untrained=True) | {"figures": {"dpi": 40}}
    api.run(given, folder)
    return Path(folder, "results/report.html").read_text()


def test_a_planted_circuit_is_found_and_claimed(planted):
    edges = table("discovery/edges/circuit.tsv", "s/planted")
    path = {("input", "L0H1.value"), ("L0H1", "MLP1"), ("MLP1", "output")}
    assert set(zip(edges["unit"][:3], edges["receiver"], strict=False)) == path
    assert (edges[["stability"]][:3] == 1).all(axis=None)
    assert (edges[["low", "exact_low"]][:3] > 0).all(axis=None)
    assert dict(zip(edges["unit"][:3], edges["region"], strict=False)) == {
        "input": "SUBJ", "L0H1": "ADV", "MLP1": "ADV",
    }  # fmt: skip
    assert set(table("discovery/nodes/units.tsv", "s/planted")["unit"][:3]) == {*dict(path)}
    assert table("discovery/neurons/circuit.tsv", "s/planted")["unit"].tolist() == ["MLP1N5"]
    claims = table("claims.tsv", "s/planted").query("value > 0.5 and shown == 'above'")
    assert {"input→L0H1.value", "L0H1→MLP1", "MLP1→output", "MLP1N5"} <= set(claims["head"])
    assert "A circuit of 1 of the 256 neurons of planted keeps" in planted
    assert "planted-untrained" in planted


def test_the_best_neuron_is_portrayed(planted):
    rows = table("discovery/neurons/values.tsv", "s/planted").query("unit == 'MLP1N5'")
    by_label = rows.groupby("label")["value"]
    assert by_label.min()["sg"] > by_label.max()["pl"]
    assert rows["promotes"][0].startswith("' is'")
    assert rows["suppresses"][0].startswith("' are'")


def test_the_tables_have_their_columns_and_every_unit(planted):
    units = table("discovery/edges/units.tsv", "s/planted")
    assert " ".join(units) == "unit receiver score low high stability exact exact_low exact_high"
    assert len(units) == Graph(2, 4, False).edges.sum() == 110
    assert units["score"].abs().is_monotonic_decreasing
    assert units["exact"].notna().tolist() == [True] * 6 + [False] * 104
    curve = table("discovery/edges/faithfulness.tsv", "s/planted")
    assert " ".join(curve) == "size kept ablation value faithfulness low high random"
    for ablation in ("twin", "mean"):
        rows = curve[curve["ablation"] == ablation].set_index("size")
        assert rows["kept"][2] == 0
        assert rows["faithfulness"][2] == pytest.approx(0, abs=1e-6)
        assert rows["faithfulness"][5] > 0.85 > 0.2 > rows["random"][5]


def test_a_written_circuit_is_read_back_and_tested(planted):
    path = Path("results/s/planted/discovery/edges/graph.json")
    saved, chosen = json.loads(path.read_text()), table("discovery/edges/circuit.tsv", "s/planted")
    assert saved["cfg"] == {"n_layers": 2, "n_heads": 4, "parallel_attn_mlp": False, "d_model": 32}
    assert saved["edges"]["input->a0.h1<v>"]["in_graph"]
    assert saved["nodes"]["m1"] == saved["nodes"]["logits"] == {"in_graph": True}
    assert set(read_circuit(path).edges) == set(
        zip(chosen["unit"], chosen["receiver"], strict=True)
    )
    Path("c.json").write_text(path.read_text())
    circuits = [
        {"name": "edges", "file": "c.json"},
        {"name": "neuron", "heads": ["L0H1", "MLP1N5"]},
        {"name": "mlp", "heads": ["MLP1"]},
        {"name": "other", "heads": ["MLP0", "MLP1N6"]},
    ]
    build(config("planted", "c", circuits=circuits), "results/c/planted/interventions.tsv")
    rows = table("interventions.tsv", "c/planted").query("metric in ('restored', 'retained')")
    found = rows.pivot(index="region", columns="method", values="value")
    for method in ("necessity", "sufficiency"):
        expected = {"edges": 1, "neuron": 1, "mlp": 1, "other": 0}
        assert found[method].to_dict() == pytest.approx(expected, abs=0.05)
    assert (found.loc[["edges", "neuron"], "sufficiency_random"] < 0.3).all()


def test_paths_take_mlps_and_neurons_and_direct_means_direct():
    senders = ["L0H1", "mlp", "MLP1N5"]
    paths = [
        {"name": "through", "to": "output", "senders": senders},
        {"name": "direct", "to": "output", "senders": senders, "direct": True},
        {"name": "mlp", "to": {"heads": ["MLP1"]}, "senders": senders},
        {"name": "neuron", "to": {"heads": ["MLP1N5"]}},
        {"name": "other", "to": {"heads": ["MLP1N6"]}},
    ]
    given = config("planted", "p", paths=paths, regions=["ADV"]) | {"figures": {"dpi": 40}}
    figures = (f"results/p/planted/figures/{name}.png" for name in ("circuit", "heads_path.direct"))
    build(given, "results/p/planted/interventions.tsv", *figures)
    rows = table("interventions.tsv", "p/planted").query("metric == 'restored' and value > 0.1")
    assert rows["value"].tolist() == pytest.approx([1] * len(rows), abs=0.05)
    assert rows.fillna({"head": "MLP"}).groupby("method")["head"].agg(set).to_dict() == {
        "path:through": {"L0H1", "MLP", "MLP1N5"},
        "path:direct": {"MLP", "MLP1N5"},
        "path:mlp": {"L0H1"},
        "path:neuron": {"L0H1"},
    }


def test_on_twins_with_no_contrast_nothing_is_claimed():
    given = config("bert", "idle", table="idle.csv", discover=[{"over": "edges", "exact": 10}])
    build(given | {"figures": {"dpi": 40}}, "results/idle/bert/report/section.json")
    assert set(table("claims.tsv", "idle/bert")["shown"]) == {"undecided"}
    section = json.loads(Path("results/idle/bert/report/section.json").read_text())
    assert section["findings"]["Circuit"][0].startswith("No circuit of edges can be judged")


def test_units_are_chosen_on_the_training_pairs_alone_unless_all_are_asked_for():
    def searched(name, rows, **keys):
        rows.to_csv(f"{name}.csv", index=False)
        search = {"over": "nodes", "sizes": [99], "steps": 1, "exact": 2} | keys
        files = [f"results/{name}/gpt2/discovery/nodes/{n}" for n in ("units.tsv", "summary.json")]
        build(config(name=name, table=f"{name}.csv", discover=[search]), *files)
        return pd.read_csv(files[0], sep="\t"), json.loads(Path(files[1]).read_text())

    rows = pd.read_csv("pairs.csv")
    (usual, _), (fewer, _) = searched("usual", rows), searched("fewer", rows[:-60])
    assert usual["score"].equals(fewer["score"])
    assert not np.allclose(usual["exact"][:2], fewer["exact"][:2])
    mixed = rows.assign(split=np.where(rows["pair"] < 9, "dev", rows["split"]))
    _, summary = searched("all", mixed, held_out=False, exact=0)
    assert summary["chosen_on"] == summary["tested_on"] == len(rows)
    _, summary = searched("halved", rows.assign(split="test"))
    assert summary["chosen_on"] == summary["tested_on"] == len(rows) // 2


def test_a_metric_of_ones_own_is_searched_by():
    def searched(metric):
        search = {"over": "edges", "name": metric, "metric": metric, "sizes": "mib", "exact": 1}
        given = config(name="own", discover=[search], size={"train": 4, "test": 4})
        build(given | {"plugins": ["mine.py"]}, f"results/own/gpt2/discovery/{metric}/units.tsv")
        return table(f"discovery/{metric}/units.tsv", "own/gpt2")[["score", "exact"]]

    np.testing.assert_allclose(searched("twice"), 2 * searched("log_odds"), atol=1e-5)
    with pytest.raises(UserError, match="detached has no gradient"):
        searched("detached")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"discover": "edge"}, "edges"),
        ({"discover": ["edges", "edges"]}, "two are named edges"),
        ({"discover": "features"}, "`dictionaries` is missing"),
        ({"discover": {"over": "nodes", "metric": "log_odd"}}, "is no metric.*log_odds"),
        ({"discover": {"over": "features", "dictionaries": "gpt2"}}, "no folder with a cfg.json"),
        ({"circuits": [{"name": "c", "heads": ["MLP1N128"]}]}, "from MLP0N0 to MLP1N127"),
        ({"circuits": [{"name": "c", "heads": ["MLP2"]}]}, "from MLP0 to MLP1"),
        ({"circuits": [{"name": "c", "file": "pairs.csv"}]}, "pairs.csv, line 1: it is no JSON"),
        ({"circuits": [{"name": "c", "file": "gpt2/config.json"}]}, "'cfg' is missing"),
        ({"circuits": [{"name": "c", "file": "none.json"}]}, "none.json"),
        ({"paths": [{"name": "p", "to": {"heads": ["MLP1"], "input": "key"}}]}, "Remove `input`"),
    ],
)
def test_a_fault_is_named_before_any_work(keys, message):
    with pytest.raises(UserError, match=message):
        planned(config(**keys))
