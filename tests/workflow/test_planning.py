"""Tables of unusual shape, from the config to the cell, in this process."""

import json
from types import SimpleNamespace

import pytest

from in_process import Model, write_caches
from probegrid.config.loading import complete_config
from probegrid.errors import UserError
from probegrid.jobs.cells import read_cell
from probegrid.tokens.pairs import tokenise
from probegrid.tokens.tokenised import Tokenisation, check_tokenised
from probegrid.workflow import stages
from probegrid.workflow.planning import make_plan
from tiny_models import WIDTH, save_tiny_model

NOUNS = [f"{a}{b}" for a in "bcdf" for b in "aeiou"]


@pytest.fixture
def plan(tmp_path, monkeypatch):
    """First rows are A or B, and second rows `base`. ADJ is only in three training pairs."""
    monkeypatch.chdir(tmp_path)
    save_tiny_model(tmp_path / "tiny", words=[*NOUNS, "old", "a", "b", "base"])
    rows = ["pair,label,split,ADJ,SUBJ,VERB"]
    for pair, noun in enumerate(NOUNS):
        for label in ("AB"[pair % 2], "base"):
            split, adjective = "train" if pair < 16 else "test", "old" * (pair < 3)
            rows.append(f"{pair},{label},{split},{adjective},{noun},{label.lower()}")
    for name in ("t.csv", "t.txt"):
        (tmp_path / name).write_text("\n".join(rows))

    def plan(model="./tiny", **keys):
        study = {"name": "s", "kind": "pairs", "table": "t.csv", "target": "VERB"} | keys
        return make_plan(complete_config({"models": [model], "studies": [study]}, "c"))[1][0].run

    return plan


def tokens_of(run):
    settings = Tokenisation(**{key: run.study[key] for key in run.kind.tokenising})
    return tokenise(run.stimuli.build(), Model("./tiny").tokenizer, settings)


def test_a_label_of_second_rows_only_is_trained_on_or_warned_of(plan, caplog):
    items = tokens_of(plan()).items
    assert sum(items.labels[label] == "base" for label in items.label) == 20
    check_tokenised(tokens_of(plan(both_directions=False)), supervised=True)
    assert "no training item is 'base'" in caplog.text


def test_a_region_that_the_test_split_lacks_is_settled_at_the_start(plan, capsys):
    assert plan().regions == ["SUBJ", "MASK", "VERB"]
    assert "ADJ is empty in all of test" in capsys.readouterr().err
    with pytest.raises(UserError, match="remove it from `regions`"):
        plan(regions=["ADJ", "SUBJ"])


def test_a_sparse_region_shortens_no_other_regions_code(plan, tmp_path):
    tokenised = tokens_of(plan())
    caches = write_caches(tmp_path, Model("./tiny").engines()["tuned"], tokenised, WIDTH)
    tokenised.items.save(tmp_path / "items")
    settings = {"region": "SUBJ", "layer": 1, "cache_key": "k", "seed": 0, "options": {}}
    files = {"cache": caches[1], "items": tmp_path / "items"}
    job = SimpleNamespace(settings=settings | {"shuffle_labels": False}, input=files.get)
    assert read_cell(job).fewest == 32


def test_a_files_name_is_part_of_the_key(plan):
    assert plan().stimuli.job.key == plan().stimuli.job.key != plan(table="t.txt").stimuli.job.key


def test_a_linked_folder_keeps_its_own_name(plan, tmp_path):
    (tmp_path / "latest").symlink_to("tiny")
    assert plan("./latest").card.name == "latest"


def test_shuffled_labels_are_for_probes_only(plan):
    assert plan(shuffle_labels=True).interventions == []
    with pytest.raises(UserError, match="checks probes only"):
        plan(shuffle_labels=True, interventions=["swap_mean"])


def test_a_models_own_tolerance_reaches_its_sweeps_alone(plan):
    models = [
        "./tiny",
        {"source": "./tiny", "name": "rough", "tolerance": 0.03},
        {"source": "./tiny", "name": "exact", "tolerance": None},
    ]
    study = {"name": "s", "kind": "pairs", "table": "t.csv", "target": "VERB"}
    config = {"models": models, "studies": [study], "tolerance": 0.005}
    sweeps = make_plan(complete_config(config, "c"))[0].jobs[stages.SWEEP]
    found = {(at[1], json.loads(job.spec)["settings"]["tolerance"]) for at, job in sweeps.items()}
    assert found == {("tiny", 0.005), ("rough", 0.03), ("exact", None)}
