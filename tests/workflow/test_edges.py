"""Configs at the edges of what is allowed."""

from contextlib import chdir

import pytest

from in_process import planned
from probegrid.errors import UserError


def plan(project):
    with chdir(project.work):
        return planned(project.config)


@pytest.fixture
def causal(project):
    """The project, with one study on the causal model, in a region after the target."""
    project.made |= {"regions": ["OBJ"], "interventions": ["interchange"]}
    project.made["models"] = [str(next(project.hub.glob("*/snapshots/a*")))]
    project.config["studies"] = [project.made]
    return project


def test_a_study_with_no_probes_and_the_smallest_size_runs_to_the_end(project):
    (project.work / project.table).rename(project.work / "--outputs")
    project.own |= {"table": "--outputs", "probes": [], "interventions": ["interchange"]}
    project.own["size"] = {"train": 2, "dev": 0, "test": 2}
    project.config["studies"] = [project.own]
    screen = project.run(cores=2)
    assert "results/own/bert/figures" in screen.partition("The figures are in:")[2]
    assert "stale" not in screen
    folder = project.results / "own/bert"
    assert len((folder / "probes.tsv").read_text().splitlines()) == 1
    header, first = (folder / "interventions.tsv").read_text().splitlines()[:2]
    assert first.split("\t")[header.split("\t").index("n")] == "4"
    assert not (folder / "floors.tsv").exists()
    assert not (folder / "figures/probe_accuracy.png").exists()


def test_interventions_that_cannot_reach_the_target_are_left_out_with_a_warning(causal, capsys):
    names = {job.name for job in plan(causal).jobs.values()}
    assert names & {"fit_probe", "sweep"} == {"fit_probe"}
    assert "no intervention on the chosen regions can reach VERB" in capsys.readouterr().err


def test_a_study_that_is_left_with_nothing_is_refused(causal):
    causal.made["probes"] = []
    with pytest.raises(UserError, match=r"can reach VERB\. Add a region that comes before it"):
        plan(causal)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"layers": [3]}, "bert has layers 0 to 2, not 3"),
        ({"regions": ["subj"]}, "it has no 'subj'. Did you mean `SUBJ`?"),
        ({"table": "missing.tsv"}, "missing.tsv cannot be read"),
    ],
)
def test_what_only_the_data_or_the_model_can_refuse(project, change, message):
    project.own |= change
    project.config["studies"] = [project.own]
    with pytest.raises(UserError) as refused:
        plan(project)
    assert message in str(refused.value)
