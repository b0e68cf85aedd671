"""Today's code gives the tables of 0.1.0, and offers all that each release listed.

They share a file so that one worker builds the tiny runs for both.
"""

import inspect
import json
import re
import subprocess
import sys
from copy import deepcopy

import h5py
import numpy as np
import pandas as pd
import pytest
import yaml

import probegrid
from in_process import validated
from probegrid import api
from release import tiny_searches, tiny_studies
from release.tables import assert_same_table, assert_same_values, read
from release.tiny_runs import RUNS, STORED, TABLES, outputs, snakemake

VERSIONS = "0.1.0", "0.2.0", "0.3.0"
RELEASES = [
    yaml.safe_load((STORED.with_name(version) / "interface.yaml").read_text("utf-8"))
    for version in VERSIONS
]
INTERFACE = RELEASES[0]
KEYS = [
    pytest.param(place, key, frozen, id=f"{place}.{key}")
    for release in RELEASES
    for place, keys in release["keys"].items()
    for key, frozen in keys.items()
]


def listed(part):
    return [entry for release in RELEASES for entry in release[part].items()]


@pytest.mark.parametrize("name", sorted(TABLES))
def test_a_table_is_the_same(frozen, today, name):
    paths = [path.relative_to(frozen) for path in frozen.rglob(name)]
    assert paths
    for path in paths:
        found, expected = read(today / path), read(frozen / path)
        if name == "verdicts.tsv":
            allow_for_repeats(expected, found)
        assert_same_values(found, expected, path)


def allow_for_repeats(expected, found):
    """As the changelog says, a verdict counts pairs that the model cannot tell apart once."""
    for score in ("accuracy", "effect"):
        fewer = pd.to_numeric(found[f"{score}_n"]) < pd.to_numeric(expected[f"{score}_n"])
        expected.loc[fewer, [score, f"{score}_n"]] = found.loc[fewer, [score, f"{score}_n"]]


@pytest.mark.parametrize("changed", ["0.50003", "", "nan", "half"])
def test_a_changed_cell_is_noticed(changed):
    frozen = pd.DataFrame({"value": ["0.5", ""]})
    assert_same_table(pd.DataFrame({"value": ["0.500003", ""], "new": "x"}), frozen, "table")
    with pytest.raises(AssertionError):
        assert_same_table(pd.DataFrame({"value": [changed, ""]}), frozen, "table")


def config_with(place, key=None, value=None):
    """The least config that has `place`, with a key such as `mlp.units` set there."""
    model = {"source": "owner/tiny"}
    study = {"name": "s", "kind": "pairs", "table": "a.tsv", "target": "VERB"}
    if place not in ("top", "model", "pairs"):
        source = "suites" if place == "behaviour" else "table"
        study = {"name": "s", "kind": place, source: "a.tsv"}
    config = {"models": [model], "studies": [study]}
    if key:
        *outer, last = key.split(".")
        owner = {"top": config, "model": model}.get(place, study)
        for name in outer:
            owner = owner.setdefault(name, {})
        owner[last] = deepcopy(value)
    return config


@pytest.mark.parametrize(("place", "key", "frozen"), KEYS)
def test_a_config_key_keeps_its_default_and_its_values(place, key, frozen):
    usual = validated(config_with(place))
    if "default" in frozen:
        assert validated(config_with(place, key, frozen["default"])) == usual
    for value in frozen["others"]:
        assert validated(config_with(place, key, value)) != usual


@pytest.mark.parametrize("source", [s for release in RELEASES for s in release["sources"]], ids=str)
def test_a_source_of_stimuli_keeps_its_defaults(source):
    def study(**keys):
        return validated({"models": ["owner/tiny"], "studies": [{"name": "s", **keys}]})

    assert study(**source["given"]) == study(**source["given"], **source.get("defaults", {}))


@pytest.mark.parametrize(("command", "flags"), listed("commands"))
def test_a_command_keeps_its_flags(command, flags):
    main = "from probegrid.cli.main import main; main()"
    shown = subprocess.run(
        [sys.executable, "-c", main, *command.split()[1:], "--help"],
        cwd=probegrid.snakefile().parent / "scripts",
        capture_output=True,
        text=True,
        check=True,
    )
    assert set(flags) <= set(re.findall(r"[\w-]+", shown.stdout))


@pytest.mark.parametrize("release", VERSIONS)
def test_the_workflow_keeps_its_rules_targets_and_paths(tmp_path, release):
    frozen = json.loads((STORED.with_name(release) / "workflow.json").read_text())
    tiny_searches.lay_out(tmp_path)
    config = (RUNS["tuned"], tiny_studies.CONFIG, tiny_searches.CONFIG)[VERSIONS.index(release)]
    run = probegrid.snakefile(), tmp_path, config
    rules = re.findall(r"^\w+", snakemake(*run, "--list-rules"), re.MULTILINE)
    assert set(frozen["rules"]) <= set(rules)
    assert set(frozen["paths"]) <= set(outputs(*run))


def test_provenance_keeps_its_keys(today):
    record = json.loads((today / "general/results/pair/bert/provenance.json").read_text())
    for key, inner in INTERFACE["provenance"].items():
        assert key in record
        assert [name for name in inner if name not in record[key]] == []


def test_a_cache_and_a_probe_keep_their_arrays(today):
    results = today / "tuned/results"
    with h5py.File(results / "pair/bert/activations/layer_1.h5") as cache:
        assert set(INTERFACE["cache"]["datasets"]) <= set(cache)
        assert set(INTERFACE["cache"]["attributes"]) <= set(cache.attrs)
    for method, arrays in INTERFACE["probe_files"].items():
        with np.load(results / f"tagging/bert/cells/{method}/word/1.probe.npz") as probe:
            assert set(arrays) <= set(probe)


def assert_takes(function, frozen):
    """The old parameters come first, by position or name, and any new one has a default."""
    parameters = list(inspect.signature(function).parameters.values())
    old, new = parameters[: len(frozen)], parameters[len(frozen) :]
    assert [str(own.replace(annotation=own.empty)) for own in old] == frozen
    assert all(own.kind is own.POSITIONAL_OR_KEYWORD for own in old)
    assert all(own.default is not own.empty for own in new)


@pytest.mark.parametrize(("name", "parameters"), listed("api"))
def test_a_function_keeps_its_signature(name, parameters):
    assert_takes(getattr(api, name), parameters)


def test_the_api_returns_what_it_did(today):
    folder, frozen = today / "tuned", INTERFACE["returned"]
    results = folder / "results"
    rows, states = api.load_cache("pair", "bert", "SUBJ", 1, results)
    frames = {
        "load_scores": api.load_scores(results),
        "load_items": api.load_items("pair", "bert", results),
        "load_cache": rows,
        "sweep": api.sweep(str(folder / "bert"), folder / "pairs.tsv", "VERB", layers=[1]),
    }
    for name, frame in frames.items():
        assert list(frame.columns[: len(frozen[name])]) == frozen[name]
    assert (states.shape, states.dtype) == ((len(rows), 32), np.float32)

    probe, labels = api.load_probe("pair", "bert", "SUBJ", 1, results=results)
    assert labels == ["plural", "singular"]
    assert [own.shape for own in (*probe.weights, *probe.biases)] == [(32, 2), (2,)]
    assert probe.activation == "none"
    assert_takes(type(probe), frozen["Probe"])
    for method, parameters in frozen["Probe methods"].items():
        assert_takes(getattr(probe, method), parameters)
