"""Verdicts on a model whose workings are known, through the pipeline's own jobs."""

import contextlib
import json
from pathlib import Path

import numpy as np
import pytest

from in_process import build
from probegrid.activations.cache import open_cache
from probegrid.cli.check import check_config
from probegrid.config.schema import Linear
from probegrid.interventions.outcomes import Outcomes
from probegrid.probes import linear
from probegrid.probes.metrics import judge, shuffled_labels
from probegrid.probes.probe import Examples, ProbeTraining
from probegrid.report.findings import Subject, encoding_findings, use_findings
from probegrid.sites import Site
from probegrid.stages.activations import Extract
from probegrid.stages.report import ShowExamples
from probegrid.tokens.items import Items
from probegrid.verdicts.effects import Effects, paired_effects
from probegrid.verdicts.verdict import decide, read_verdicts
from verdicts.hand_built import BLANKS, save_hand_built_model, write_pairs

RUN = "results/s/built"
REGIONS = ("IDLE", "BLANK", "READ")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("known")
    save_hand_built_model(folder / "built")
    write_pairs(folder / "pairs.tsv", {"train": 200, "dev": 20, "test": 1000})
    study = {"name": "s", "kind": "pairs", "table": "pairs.tsv", "target": "VERB"}
    study |= {"metrics": ["accuracy"], "interventions": ["interchange"]}
    with contextlib.chdir(folder):
        wanted = (
            f"{RUN}/{name}" for name in ("verdicts.tsv", "warnings.txt", "report/examples.json")
        )
        plan = build({"models": ["./built"], "studies": [study]}, *wanted)
    return folder / RUN, plan


def test_the_verdicts_are_those_that_were_built_in(built):
    run, _ = built
    assert {(v.region, v.layer): v.verdict for v in read_verdicts(run / "verdicts.tsv")} == {
        ("READ", 0): "used",
        ("IDLE", 0): "encoded_unused",
        ("BLANK", 0): "not_encoded",
        ("MASK", 0): "not_encoded",
        ("VERB", 0): "not_tested",
        ("READ", 1): "encoded_unused",
        ("IDLE", 1): "encoded_unused",
        ("BLANK", 1): "not_encoded",
        ("MASK", 1): "used",
        ("VERB", 1): "not_tested",
    }
    assert (run / "warnings.txt").read_text() == ""


def test_the_mask_in_the_last_layer_is_used_by_construction_and_is_no_headline(built):
    run, _ = built
    verdicts, items = read_verdicts(run / "verdicts.tsv"), Items.load(run / "tokens/items.json")
    assert [v.cell[:2] for v in verdicts if v.by_construction == "yes"] == [("MASK", 1)]
    about = Subject("m", "number", "number", "VERB")
    headline, *sizes, swap, units = use_findings(about, verdicts, items)
    assert headline.startswith("m uses number at READ in layer 0 to predict VERB.")
    assert "MASK" not in "".join([headline, *sizes])
    assert swap.startswith("Interchange at MASK in layer 1 amounts to reading the twin's sentence")
    assert "1,000 independent pairs" in units
    assert "2 distinct words in IDLE" in units


def test_a_cue_of_two_words_is_claimed_only_of_those(built):
    run, _ = built
    verdicts, items = read_verdicts(run / "verdicts.tsv"), Items.load(run / "tokens/items.json")
    text = next(encoding_findings(Subject("m", "number", "number", "VERB"), verdicts, items.cue))
    assert "encodes" not in text
    assert "shows only that the word itself gives the label" in text
    assert {v.seen_words for v in verdicts} == {1}


def test_two_redundant_positions_are_each_unused_and_their_group_is_used(tmp_path, monkeypatch):
    """Three words vote on the number. Any two outvote the third, which is no region."""
    monkeypatch.chdir(tmp_path)
    save_hand_built_model(tmp_path / "built", gain=30)
    rows = ["pair,label,split,A,B,_third,VERB,_filler"]
    for pair, filler in enumerate(f"{a} {b}" for a in BLANKS[:20] for b in BLANKS[:15]):
        twins = ["singular,{},cat,cat,cat,is", "plural,{},cats,cats,cats,are"][:: 1 - pair % 2 * 2]
        rows += [f"{pair},{own.format('train' if pair < 20 else 'test')},{filler}" for own in twins]
    Path("pairs.csv").write_text("\n".join(rows))
    study = {"name": "s", "kind": "pairs", "table": "pairs.csv", "target": "VERB"}
    study |= {"groups": {"both": ["A", "B"]}, "regions": ["A", "B", "both", "MASK"]}
    study |= {"components": ["residual", "head", "value"], "metrics": ["accuracy"]}
    build({"models": ["./built"], "studies": [study]}, f"{RUN}/verdicts.tsv")
    found = {v.cell: v for v in read_verdicts(Path(RUN, "verdicts.tsv"), component=None)}
    regions = ("A", "B", "both")
    assert [found[Site(r, 0)].verdict for r in regions] == ["encoded_unused"] * 2 + ["used"]
    assert [found[r, 1, "value", "L0H0"].used for r in regions] == ["no", "no", "yes"]
    head = found["MASK", 1, "head", "L0H0"]
    assert (head.encoded, head.used) == ("yes", "yes")


def test_only_the_used_cells_change_the_top_prediction(built):
    run, _ = built
    first = json.loads((run / "report/examples.json").read_text())[0]
    assert [label for _, label in first["sides"]] == ["singular", "plural"]
    top = {region: tokens[0][0] for region, _, tokens in first["rows"]}
    assert top == {"": "is", "IDLE": "is", "BLANK": "is", "READ": "are", "MASK": "are"}
    # They are computed afresh, and agree with the sweep, which starts from the cache.
    swept = Outcomes.load(run / "sweeps/interchange/0.npz")
    after = next(tokens for region, _, tokens in first["rows"] if region == "READ")
    wrong = swept.after[swept.cells().index(Site("READ", 0)), 0, 1]
    assert after[0][1] == pytest.approx(np.exp(wrong), abs=1e-4)


def test_the_examples_need_neither_a_cache_nor_a_probe(built):
    _, plan = built
    read = [f.path for own in plan.jobs[ShowExamples, ("s", "built")].inputs.values() for f in own]
    assert not [path for path in read if {"activations", "cells"} & set(path.parts)]


def test_false_calls_stay_within_the_rate_over_100_seeds(built):
    run, plan = built
    items = Items.load(run / "tokens/items.json")
    key = plan.jobs[Extract, ("s", "built")].key
    with open_cache(run / "activations/layer_0.h5", 0, key) as cache:
        rows = {
            region: (cache.states(cache.run(region)), cache.items(region)) for region in REGIONS
        }
    baseline = Outcomes.load(run / "sweeps/untouched.study.npz")
    swept = paired_effects([Outcomes.load(run / "sweeps/interchange/0.npz")], baseline)
    training, cells = items.in_split("train"), [Site(region, 0) for region in REGIONS]
    encoded = used = found = 0
    for seed in range(100):
        labels = shuffled_labels(items, seed)
        kept = np.random.default_rng(seed).permutation(len(swept.item))[:200]
        probes = {}
        for region, (states, item) in rows.items():
            examples = Examples(states, labels[item], item)
            train = examples[training[item]]
            task = ProbeTraining(train, train, 2, Linear(), seed)
            test = examples[np.isin(item, swept.item[kept])]
            probes[Site(region, 0)] = {"linear": judge(linear.fit(task), task, test)}
        changes = {cell: swept.changes[cell][kept] for cell in cells}
        effects = Effects(swept.metric, swept.item[kept], changes, swept.full[kept])
        idle, blank, read = decide(cells, probes, effects, items, 0.05)
        encoded += "yes" in (idle.encoded, blank.encoded, read.encoded)
        used += "used" in (idle.verdict, blank.verdict)
        found += read.verdict == "used"
    assert encoded <= 5
    assert (used, found) == (0, 100)


@pytest.mark.parametrize("bounds", ["betting", "bootstrap"])
def test_forty_pairs_are_decided_by_proofs_and_by_the_bootstrap(tmp_path, monkeypatch, bounds):
    monkeypatch.chdir(tmp_path)
    save_hand_built_model(tmp_path / "built")
    write_pairs(tmp_path / "pairs.tsv", {"train": 40, "test": 40})
    study = {"name": "s", "kind": "pairs", "table": "pairs.tsv", "target": "VERB", "bounds": bounds}
    study |= {"metrics": ["accuracy"], "interventions": ["interchange"]}
    Path("config.yaml").write_text(
        json.dumps(config := {"models": ["./built"], "studies": [study]})
    )
    build(config, f"{RUN}/verdicts.tsv")
    rows = read_verdicts(Path(RUN, "verdicts.tsv"))
    found = {(v.region, v.layer): (v.verdict, v.basis) for v in rows}
    assert found["READ", 0] == found["MASK", 1] == ("used", bounds)
    assert found["READ", 1] == ("encoded_unused", "proof")
    assert found["MASK", 0] == ("not_encoded", "proof")
    assert found["IDLE", 0] == ("undecided" if bounds == "betting" else "encoded_unused", bounds)
    (advice,) = (line for line in check_config(Path("config.yaml")) if "Verdicts" in line)
    assert "There are 40 distinct ones." in advice
    assert ("`folds: 5`, which tests all 80" in advice) == (bounds == "betting")
