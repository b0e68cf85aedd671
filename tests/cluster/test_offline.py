"""Only the jobs that run on the submitting host may ask the hub."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).resolve().parents[2] / "scripts"
# The runner, with a job of that name that only writes down what it was told.
RUN = """
import json, os, sys, types
from probegrid.jobs.runner import main
job = sys.modules[json.loads(sys.argv[1])["module"]] = types.ModuleType("job")
job.run = lambda job: job.output("told").write_text(os.environ.get("HF_HUB_OFFLINE", "unset"))
main()
"""


@pytest.mark.parametrize(
    ("stage", "told"), [("fetch_model", "unset"), ("download", "unset"), ("check_engine", "1")]
)
def test_hub_is_offline(tmp_path, stage, told):
    spec = {"module": f"probegrid.jobs.{stage}", "title": stage, "key": "k", "settings": {}}
    spec |= {"inputs": [], "outputs": [["told", 1]]}
    arguments = [json.dumps(spec), "--log", "log", "--inputs", "--outputs", "told"]
    environment = {name: value for name, value in os.environ.items() if name != "HF_HUB_OFFLINE"}
    environment["PYTHONPATH"] = str(SCRIPTS)
    subprocess.run(
        [sys.executable, "-c", RUN, *arguments], cwd=tmp_path, env=environment, check=True
    )
    assert (tmp_path / "told").read_text() == told
