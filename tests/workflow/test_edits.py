"""After a row is mended, the model runs on that pair alone, and gives what a clean run gives."""

import csv
import shutil
from contextlib import chdir
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
import pytest

from in_process import build, planned
from probegrid.activations import extraction
from probegrid.engines import gradients
from probegrid.engines.engine import Engine
from probegrid.engines.tuned import TunedEngine
from probegrid.interventions.outcomes import Outcomes
from probegrid.jobs.records import read_record, shelve
from tiny_models import save_tiny_model

NOUNS = ["cat", "dog", "hen", "fox"]
ADVERBS = ["often", "never", "still", "very often"]
WORDS = ["the", "is", "are", "very", *NOUNS, *(noun + "s" for noun in NOUNS), *ADVERBS[:3]]
METHODS = ["interchange", "zero", "resample", "cut_attention", "swap_random", "attribution"]
STUDY = {
    "name": "s",
    "kind": "pairs",
    "table": "pairs.csv",
    "target": "VERB",
    "probes": [],
    "layers": [1],
    "components": ["residual", "mlp"],
    "interventions": [*METHODS, "logit_lens"],
    "paths": [{"name": "direct", "to": "output"}],
}
PLAIN = {"components": ["residual"], "interventions": ["interchange"], "paths": []}
RUN, MENDED = Path("results/s/m"), 2
CACHE = RUN / "activations/layer_1.h5"


def write_table(mended=False):
    """Eight test pairs, and eight to train on. Mending makes a pair longer."""
    rows = [["pair", "label", "split", "_the", "SUBJ", "ADV", "VERB"]]
    for pair, (noun, adverb) in enumerate((n, a) for n in NOUNS for a in ADVERBS):
        adverb = "very very still" if mended and pair == MENDED else adverb
        split = "test" if pair < 8 else "train"
        rows.append([pair, "one", split, "the", noun, adverb, "is"])
        rows.append([pair, "many", split, "the", noun + "s", adverb, "are"])
    with Path("pairs.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    return {own: save_tiny_model(folder / own, own, words=WORDS) for own in ("bert", "gpt2")}


@pytest.fixture
def seen(tmp_path, monkeypatch):
    """The items that the model is asked about, and the number of sentences it extracts."""
    seen = {"items": set(), "extracted": 0}
    monkeypatch.chdir(tmp_path)

    def watch(owner, name, note):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, **k: (note(*a[1:]), original(*a, **k))[1])

    def extracted(ids, wanted=None, lead=None):
        seen["extracted"] += len(ids) * (wanted is not None)

    for owner, name in ((Engine, "treated"), (gradients, "attributed"), (Engine, "lens")):
        watch(owner, name, lambda trials, *_: seen["items"].update(t.own.text for t in trials))
    watch(TunedEngine, "states", extracted)
    return seen


def run(model, seen, top=None, **study):
    seen.update(items=set(), extracted=0)
    config = {"models": [{"source": str(model), "name": "m"}], "studies": [STUDY | study]}
    config |= top or {}
    build(config, *(path for path in planned(config).files if path.parts[3:4] == ("sweeps",)))
    return config


def assert_as_clean(model, seen, **study):
    Path("clean").mkdir()
    with chdir("clean"):
        write_table(mended=True)
        run(model, seen, **study)
    paths = sorted(RUN.glob("sweeps/**/*.npz"))
    assert len(paths) == len(list(Path("clean", RUN).glob("sweeps/**/*.npz"))) > 1
    for path in paths:
        found, expected = Outcomes.load(path), Outcomes.load("clean" / path)
        np.testing.assert_allclose(found.before, expected.before, atol=1e-5)
        np.testing.assert_allclose(found.after, expected.after, atol=1e-5, err_msg=str(path))
    for path in RUN.glob("activations/**/*.h5"):
        with h5py.File(path) as found, h5py.File("clean" / path) as expected:
            np.testing.assert_allclose(found["states"], expected["states"], atol=1e-5)
    assert not list(RUN.rglob("*.earlier"))


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_only_the_mended_pair_goes_through_the_model(models, seen, family):
    write_table()
    run(models[family], seen)
    each = 4 if family == "bert" else 2  # A masked model reads each twin with the mask and without.
    assert (len(seen["items"]), seen["extracted"]) == (16, 16 * each)
    write_table(mended=True)
    run(models[family], seen)
    assert seen["items"] == {"the cat very very still is", "the cats very very still are"}
    assert seen["extracted"] == each
    assert_as_clean(models[family], seen)


def test_new_donors_means_and_random_heads_are_never_taken_from_before(models, seen):
    """A pair is taken out, which renumbers the others, and the test pairs are the donors."""
    study = PLAIN | {"interventions": ["resample", "mean"], "folds": 2}
    study["circuits"] = [{"name": "c", "heads": ["L0H1", "L1H2"]}]
    write_table()
    rows = Path("pairs.csv").read_text().replace(",train,", ",test,").splitlines()
    found = []
    for folder, tables in (
        ("edited", [rows, rows[:1] + rows[3:]]),
        ("clean", [rows[:1] + rows[3:]]),
    ):
        Path(folder).mkdir()
        with chdir(folder):
            for table in tables:
                cells = [row.split(",") for row in table]
                Path("pairs.csv").write_text("\n".join(",".join(c[:2] + c[3:]) for c in cells))
                run(models["bert"], seen, **study)
            found.append([Outcomes.load(p).after for p in sorted(RUN.glob("sweeps/*/*.npz"))])
    assert len(found[0]) >= 6
    for edited, clean in zip(*found, strict=True):
        np.testing.assert_allclose(edited, clean, atol=1e-5)


@pytest.mark.parametrize("change", ["weights", "cache_dtype", "answers", "forced"])
def test_nothing_is_reused_once_more_than_the_stimuli_has_changed(models, seen, change):
    write_table()
    model = shutil.copytree(models["bert"], "model")
    config = run(model, seen, **PLAIN)
    write_table(mended=True)
    top, study = {"cache_dtype": "float16"} if change == "cache_dtype" else {}, dict(PLAIN)
    if change == "weights":
        save_tiny_model(Path(model), seed=1, words=WORDS)
    if change == "answers":
        study["answers"] = {"one": ["is", "cat"], "many": ["are"]}
    if change == "forced":
        for job in (job for job in planned(config).jobs.values() if job.reuses):
            shelve(job)
            shelve(job, anew=True)
            for file in job.outputs:
                file.path.unlink()
    run(model, seen, top, **study)
    assert (len(seen["items"]), seen["extracted"]) == (16, 4 if change == "answers" else 64)


def test_a_damaged_cache_or_sweep_is_made_again(models, seen):
    write_table()
    run(models["bert"], seen, **PLAIN)
    for path in (CACHE, RUN / "sweeps/interchange/1.npz"):
        path.write_bytes(path.read_bytes()[:500])
    write_table(mended=True)
    run(models["bert"], seen, **PLAIN)
    assert (len(seen["items"]), seen["extracted"]) == (16, 64)
    assert_as_clean(models["bert"], seen, **PLAIN)


def test_a_disk_with_no_room_for_both_caches_gives_up_the_earlier(models, seen, monkeypatch):
    write_table()
    run(models["bert"], seen, **PLAIN)
    write_table(mended=True)

    def usage(folder):
        return SimpleNamespace(free=0 if any(CACHE.parent.glob("*.earlier/*/*.h5")) else 2**40)

    monkeypatch.setattr(shutil, "disk_usage", usage)
    run(models["bert"], seen, **PLAIN)
    assert (len(seen["items"]), seen["extracted"]) == (2, 64)


def test_an_extraction_that_is_cut_off_keeps_both_kinds_of_progress(models, seen, monkeypatch):
    write_table()
    top = {"batch_size": 1}
    run(models["bert"], seen, top, **PLAIN)
    write_table(mended=True)
    steps = []

    def cut_off(self, done):
        steps.append(done)
        if len(steps) == 2:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(extraction, "SECONDS_BETWEEN_SAVES", 0)
        patch.setattr(extraction.Progress, "update", cut_off)
        with pytest.raises(KeyboardInterrupt):
            run(models["bert"], seen, top, **PLAIN)
    for path in CACHE.parent.glob("*.h5"):  # As Snakemake does.
        path.unlink()
    run(models["bert"], seen, top, **PLAIN)
    assert seen["extracted"] == 3
    assert_as_clean(models["bert"], seen, **PLAIN)


def test_the_record_names_the_versions_behind_what_was_reused(models, seen, monkeypatch):
    write_table()
    run(models["bert"], seen, **PLAIN)
    then = h5py.__version__
    monkeypatch.setattr(h5py, "__version__", "99")
    write_table(mended=True)
    run(models["bert"], seen, **PLAIN)
    assert read_record(CACHE).packages["h5py"] == [then, "99"]
