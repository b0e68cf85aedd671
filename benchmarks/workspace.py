"""The pipeline's real jobs, run one at a time in a folder that is kept between benchmarks."""

import contextlib
import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from benchmarks.logs import Usage, read_usage
from benchmarks.reporting import ROOT, SAVED
from probegrid.config.loading import complete_config
from probegrid.workflow.plan import Planned
from probegrid.workflow.planning import make_plan
from probegrid.workflow.stages import Stage

FOLDER = SAVED / "workspace"


def template_study(name: str, train: int, test: int) -> dict[str, Any]:
    size = {"train": train, "dev": 0, "test": test}
    return {"name": name, "kind": "pairs", "template": "subject_number", "size": size}


class Workspace:
    """The jobs of one study on one model."""

    def __init__(self, model: str, study: Mapping[str, Any]) -> None:
        FOLDER.mkdir(parents=True, exist_ok=True)
        with contextlib.chdir(FOLDER):
            config = complete_config({"models": [model], "studies": [study]}, "The benchmark")
            self._plan, (results,) = make_plan(config)
        self.run = results.run
        jobs = [job for stage in self._plan.jobs.values() for job in stage.values()]
        self._makers = {path: job for job in jobs for path in job.files}

    def job(self, stage: Stage, *wildcards: object) -> Planned:
        """`wildcards` are those after the study and the model."""
        return self._plan.jobs[stage][(*self.run.names, *map(str, wildcards))]

    def build(self, job: Planned) -> dict[str, Path]:
        """The job's first output of each role. It runs unless it last ran under the same key."""
        if not (_stamp(job).exists() and _stamp(job).read_text() == job.key):
            self.measure(job)
        return {role: FOLDER / paths[0] for role, paths in job.outputs.items()}

    def measure(self, job: Planned) -> Usage:
        """Runs the job in a process of its own, as its rule does."""
        self.build_inputs(job)
        return execute(job)

    def build_inputs(self, job: Planned) -> None:
        for path in job.inputs:
            if path in self._makers:
                self.build(self._makers[path])

    def discard(self, job: Planned) -> None:
        _stamp(job).unlink(missing_ok=True)
        for path in job.files:
            (FOLDER / path).unlink(missing_ok=True)


def execute(job: Planned, threads: int | None = None) -> Usage:
    """Runs a job whose inputs are in place, by default on every core."""
    outputs, log = job.files, _stamp(job).with_suffix(".log")
    for path in outputs:
        (FOLDER / path).parent.mkdir(parents=True, exist_ok=True)
    files = ["--log", str(log), "--inputs", *job.inputs, "--outputs", *outputs]
    command = [sys.executable, str(ROOT / "scripts/run_job.py"), job.spec, *files]
    environment = os.environ | {"PROBEGRID_DEVICE": "cpu"}
    if threads:
        environment["OMP_NUM_THREADS"] = str(threads)
    if subprocess.run(command, cwd=FOLDER, env=environment).returncode:
        raise SystemExit(f"A job failed. See {log}.")
    _stamp(job).write_text(job.key)
    return read_usage(log)


def _stamp(job: Planned) -> Path:
    return FOLDER / f"{job.files[0]}.key"
