"""Jobs keep their tensors on the model's device, as a stand-in for a GPU sees them."""

from contextlib import nullcontext

import pandas as pd
import pytest
import torch

from cluster.stand_in import GPU, StandIn
from in_process import build
from probegrid.devices import DeviceLease, Gpu, Placement
from probegrid.engines.engine import Engine
from probegrid.workflow import in_process
from release import every_method, tiny_searches

STUDIES = {
    study["name"]: study
    for config in (every_method.CONFIG, tiny_searches.CONFIG)
    for study in config["studies"]
}


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Returns a study's scores from GPT-2 on the stand-in."""
    execute, placement = in_process.execute, Placement({Gpu(str(GPU), "stand-in", 9000): 9000})

    def on_stand_in(job):
        with StandIn() if hasattr(job, "engine") else nullcontext():
            execute(job)

    def scores(name):
        build({"models": ["./gpt2"], "studies": [STUDIES[name]]}, "results/scores.tsv")
        return pd.read_csv("results/scores.tsv", sep="\t")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(in_process, "execute", on_stand_in)
    monkeypatch.setattr(DeviceLease, "take", lambda *_: placement)
    tiny_searches.lay_out(tmp_path)
    return scores


@pytest.mark.parametrize("name", ["windows", "circuits", "suite", "found", "long"])
def test_no_job_mixes_devices(run, name):
    assert run(name)["value"].notna().any()


def test_a_tensor_that_is_left_on_the_cpu_is_noticed(run, monkeypatch):
    monkeypatch.setattr(Engine, "indices", lambda _, values: torch.as_tensor(values))
    with pytest.raises(AssertionError, match="two devices"):
        run("long")
