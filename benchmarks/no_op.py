"""How long Snakemake takes to find that there is nothing to do, for six models and ten times that.

No model is run: the outputs are empty files, with the records that Snakemake would have kept.
"""

import contextlib
import json
import resource
import subprocess
import sys
import tempfile
import time
from base64 import urlsafe_b64encode
from pathlib import Path
from typing import Any

import yaml
from snakemake.persistence import RECORD_FORMAT_VERSION  # type: ignore[import-untyped]

from benchmarks.reporting import ROOT, at_most, print_table, print_targets, save
from probegrid.config.files import read_config
from probegrid.config.loading import complete_config
from probegrid.workflow.planning import make_plan

REPEATS = 3
TARGET_SECONDS = 10


def main() -> None:
    config, figures = read_config(ROOT / "examples/hanna2023.yaml"), []
    (study,) = config["studies"]
    for copies in (1, 10):
        studies = [study | {"name": f"study{seed}", "seed": seed} for seed in range(copies)]
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            counts = fake_results(config | {"studies": studies})
            wall, cpu = min(timed_run() for _ in range(REPEATS))
        figures.append(counts | {"seconds": wall, "cpu_seconds": cpu})
    save("no_op", figures)
    columns = ("Cells", "Jobs", "Seconds", "CPU seconds")
    print_table(f"Nothing to do, best of {REPEATS}", columns, (list(f.values()) for f in figures))
    print_targets([at_most("Six models", figures[0]["seconds"], TARGET_SECONDS, " s")])


def fake_results(config: dict[str, Any]) -> dict[str, float]:
    Path("config.yaml").write_text(yaml.safe_dump(config), encoding="utf-8")
    plan, results = make_plan(complete_config(config, "The benchmark"))
    jobs = [job for stage in plan.jobs.values() for job in stage.values()]
    for name in ("metadata", "incomplete"):
        Path(".snakemake", name).mkdir()
    for job in jobs:
        record = {"params": [repr(job.spec)], "record_format_version": RECORD_FORMAT_VERSION}
        for path in job.files:
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            Path(path).touch()
            name = urlsafe_b64encode(path.encode()).decode()
            Path(".snakemake/metadata", name).write_text(json.dumps(record))
    cells = sum(len(own.run.regions) * len(own.run.layers) for own in results)
    return {"cells": cells, "jobs": len(jobs)}


def timed_run() -> tuple[float, float]:
    def clocks() -> tuple[float, float]:
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.perf_counter(), used.ru_utime + used.ru_stime

    options = ["--snakefile", str(ROOT / "Snakefile"), "--quiet", "rules", "--cores", "all"]
    before = clocks()
    done = subprocess.run([sys.executable, "-m", "snakemake", *options], capture_output=True)
    after = clocks()
    if b"Nothing to be done" not in done.stdout + done.stderr:
        raise SystemExit(f"Snakemake found something to do:\n{done.stderr.decode()}")
    return after[0] - before[0], after[1] - before[1]


if __name__ == "__main__":
    main()
