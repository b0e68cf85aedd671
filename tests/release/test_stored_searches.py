"""What 0.3.0 was the first to store still opens whole."""

import tarfile

import numpy as np
import pytest

from in_process import build
from probegrid import api
from release import tiny_runs
from release.tiny_searches import ARCHIVE, CONFIG, SHARED_WORDS, lay_out


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    with tarfile.open(ARCHIVE) as tar:
        tar.extractall(folder, filter="data")
    lay_out(folder)
    return folder / "results"


def test_a_direction_is_the_difference_of_the_caches_means(results):
    rows, states = api.load_cache("found", "gpt2", "SUBJ", 1, results)
    one, other = (
        states[part.index].mean(0) for _, part in rows.query("split == 'train'").groupby("label")
    )
    direction = api.load_direction("found", "gpt2", "SUBJ", 1, results=results)
    cosine = direction @ (one - other) / np.linalg.norm(direction) / np.linalg.norm(one - other)
    assert abs(cosine) == pytest.approx(1, abs=1e-5)


def test_a_cache_with_a_shared_beginning_opens(results):
    rows, states = api.load_cache("long", "gpt2", "END", 1, results)
    assert states.shape == (4, 32)
    assert rows["token"].min() >= SHARED_WORDS


def test_the_words_open(results):
    words = api.load_words("read", "gpt2", results)
    assert words["word"].tolist()[1::3] == list(tiny_runs.NOUNS[:4])
    assert (words["surprisal"] > 0).all()


def test_a_stored_graph_can_be_tested_as_a_circuit(results, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lay_out(tmp_path)
    circuit = {"name": "c", "file": str(results / "found/gpt2/discovery/edges/graph.json")}
    study = {k: v for k, v in CONFIG["studies"][0].items() if k not in ("steer", "discover")}
    build(CONFIG | {"studies": [study | {"circuits": [circuit]}]}, "results/scores.tsv")
    assert {"necessity", "sufficiency"} <= set(api.load_scores()["method"])
