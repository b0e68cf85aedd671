"""A series through the pipeline: its tables, its figure, the report, and one checkpoint more."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from in_process import build, planned
from probegrid.errors import UserError
from probegrid.jobs.records import is_current
from tiny_models import save_tiny_model

NOUNS = ["boy", "girl", "cat", "dog", "king", "nurse", "pilot", "farmer"]
WORDS = ["The", "is", "are", "here", "tall", "old", *NOUNS, *(f"{noun}s" for noun in NOUNS)]
STEPS = [1000, 200, 0]
CONFIG = {
    "models": [{"name": "mine", "checkpoints": "run/checkpoint-*"}],
    "studies": [
        {
            "name": "s",
            "kind": "pairs",
            "table": "pairs.tsv",
            "target": "VERB",
            "regions": ["SUBJ"],
            "layers": [1],
            "metrics": ["accuracy"],
            "interventions": ["interchange"],
        },
        {"name": "b", "kind": "behaviour", "suites": "suite.tsv"},
    ],
    "figures": {"dpi": 40},
}
TARGETS = [f"results/{own}/{name}.tsv" for own in "sb" for name in ("series", "differences")]


def save_checkpoint(step):
    """As Trainer does: no tokenizer, and the optimizer's state."""
    folder = save_tiny_model(Path(f"run/checkpoint-{step}"), "gpt2", seed=step, words=WORDS)
    for path in folder.glob("tokenizer*"):
        path.replace(folder.parent / path.name)
    (folder / "optimizer.pt").write_bytes(b"state")


def read(name):
    return pd.read_csv(f"results/{name}", sep="\t")


def stale():
    jobs = planned(CONFIG).jobs.values()
    return {job.title for job in jobs if not all(map(is_current, job.outputs))}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("series"))
        rows, suite = ["pair\tlabel\tsplit\t_art\tSUBJ\tVERB"], ["good\tbad"]
        for pair, (noun, lead) in enumerate((n, a) for n in NOUNS for a in ("tall", "old")):
            split = "test" if noun in NOUNS[-4:] else "train"
            rows.append(f"{pair}\tsingular\t{split}\tThe {lead}\t{noun}\tis")
            rows.append(f"{pair}\tplural\t{split}\tThe {lead}\t{noun}s\tare")
            suite.append(f"The {lead} {noun} is here\tThe {lead} {noun}s is here")
        Path("pairs.tsv").write_text("\n".join(rows))
        Path("suite.tsv").write_text("\n".join(suite))
        for step in STEPS:
            save_checkpoint(step)
        build(CONFIG, *TARGETS, "results/s/figures/training.png", "results/b/figures/training.png")
    return folder


@pytest.fixture
def project(finished, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(finished, tmp_path / "copy"))


@pytest.mark.parametrize(("study", "tables"), [("s", "probes interventions"), ("b", "behaviour")])
def test_the_series_table_has_each_members_scores_by_step(project, study, tables):
    series = read(f"{study}/series.tsv")
    assert list(series.columns[:4]) == ["series", "step", "model", "method"]
    assert list(series["step"].unique()) == [0, 200, 1000]
    for (name, step, model), rows in series.groupby(["series", "step", "model"]):
        assert (name, model) == ("mine", f"mine-checkpoint-{step}")
        own = pd.concat(read(f"{study}/{model}/{table}.tsv") for table in tables.split())
        assert rows["value"].tolist() == own["value"].tolist()


@pytest.mark.parametrize("study", ["s", "b"])
def test_on_the_same_items_a_difference_is_that_of_the_two_scores(project, study):
    found, series = read(f"{study}/differences.tsv"), read(f"{study}/series.tsv")
    steps = found[["model", "other"]].map(lambda name: int(name.rpartition("-")[2]))
    assert set(steps.itertuples(index=False)) == {(200, 0), (1000, 200)}
    cell = ["method", "region", "layer", "subset", "metric"]
    for side in ("model", "other"):
        scores = series.rename(columns={"model": side, "value": "score"})[[side, *cell, "score"]]
        joined = found.merge(scores, on=[side, *cell])
        assert {"accuracy"} <= set(joined["metric"])
        assert joined[f"{side}_value"].tolist() == pytest.approx(joined["score"].tolist(), abs=1e-5)
    expected = (found["model_value"] - found["other_value"]).tolist()
    assert found["value"].tolist() == pytest.approx(expected, abs=1e-5)
    assert found["value"].abs().max() > 0


def test_milestones_repeat_the_members_own_tables(project):
    found = read("s/milestones.tsv").set_index(["model", "question"])["value"]
    for model in (f"mine-checkpoint-{step}" for step in STEPS):
        verdict = read(f"s/{model}/verdicts.tsv").iloc[0]
        errors = read(f"s/{model}/interventions.tsv").query("metric == 'error_rate'").iloc[0]
        expected = [1 - errors["value"], verdict["accuracy"]]
        assert verdict["by_construction"] == "yes"  # So its use is no milestone.
        assert found[model].tolist() == pytest.approx(expected)


def test_one_more_checkpoint_runs_its_own_jobs_and_what_joins_the_models(project):
    before = stale()
    save_checkpoint(1200)
    Path("run/checkpoint-200/optimizer.pt").write_bytes(b"another state")
    Path("run/checkpoint-0/optimizer.pt").unlink()
    added = {title for title in stale() - before if "mine-checkpoint-1200" not in title}
    joining = ("series {}", "differences {}", "training_figure {} training")
    assert added == {title.format(study) for title in joining for study in "sb"}
    assert "extract s mine-checkpoint-1200" in stale()


def test_another_tokenizer_reruns_every_member(project):
    path = Path("run/tokenizer_config.json")
    path.write_text(path.read_text() + "\n")
    assert {f"fetch_model mine-checkpoint-{step}" for step in STEPS} <= stale()


def test_a_named_tokenizer_that_is_none_is_refused(project):
    models = [{"checkpoints": "run/checkpoint-*", "tokenizer": "run/checkpoint-0"}]
    with pytest.raises(UserError, match="`tokenizer`: run/checkpoint-0 holds no tokenizer"):
        planned(CONFIG | {"models": models})


def test_the_report_says_when_and_shows_the_figure(project):
    build(CONFIG | {"studies": CONFIG["studies"][1:]}, "results/report.html")
    opening = Path("results/report.html").read_text().partition('<p class="onset">')[2]
    shown = opening.partition("</figure>")[0]
    assert "mine predicts VERB" in shown or "mine does the task" in shown
    assert "data:image/webp" in shown
