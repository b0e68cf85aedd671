"""Twenty `kill -9`s at random moments of a small real study, each followed by a plain resume.

A resume is correct if it does not fail, no table ever differs from that of a run that was left
alone, and its run ends with all of the tables. Each run is killed many times, which is cheap.
"""

import gzip
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.reporting import ROOT, at_least, print_table, print_targets, save

KILLS, KILLS_A_RUN, SEED = 20, 10, 0
CONFIG = """
models: [distilbert/distilbert-base-cased]
studies:
  - name: killed
    kind: pairs
    template: subject_number
    size: {train: 200, dev: 0, test: 60}
    regions: [SUBJ, MASK]
    layers: [0, 5]
    codelength: {shuffles: 3}
"""
# What `make` runs.
COMMAND = [sys.executable, "-m", "probegrid.cli.launcher", "--cores", "all"]


class Kill(NamedTuple):
    run: int
    victim: str
    last_started: str
    correct: bool


def main() -> None:
    draw = random.Random(SEED)
    kills: list[Kill] = []
    with tempfile.TemporaryDirectory() as scratch:
        alone = Path(scratch, "alone")
        finish(start(alone), alone)
        expected, jobs, run = tables(alone), len(logs(alone)), 0
        while len(kills) < KILLS:
            run += 1
            moments = sorted(draw.sample(range(jobs), min(KILLS_A_RUN, KILLS - len(kills))))
            kills += killed_run(run, Path(scratch, str(run)), moments, draw, expected)
    save("kills", [kill._asdict() for kill in kills])
    print_table(f"Kills, with {len(expected)} tables compared", Kill._fields, kills)
    correct = sum(kill.correct for kill in kills)
    print_targets([at_least("Correct resumes", correct, KILLS, "")])
    sys.exit(correct < KILLS)


def killed_run(
    run: int, folder: Path, moments: list[int], draw: random.Random, expected: dict[Path, bytes]
) -> list[Kill]:
    """Kills a little after so many jobs have started, so that all stages are hit on any machine."""
    kills, process = [], start(folder)
    for moment in moments:
        # A moment that has passed falls in Snakemake's start-up, or in the first jobs after it.
        longest = 4 if len(logs(folder)) >= moment else 1
        while process.poll() is None and len(logs(folder)) < moment:
            time.sleep(0.05)
        time.sleep(draw.uniform(0, longest))
        if process.poll() is not None:
            break
        victim = draw.choice(("all", "all", "Snakemake"))
        (os.killpg if victim == "all" else os.kill)(process.pid, signal.SIGKILL)
        process.wait()
        last = max(logs(folder), key=lambda log: log.stat().st_mtime, default=Path("none"))
        kills.append(Kill(run, victim, last.stem, tables(folder).items() <= expected.items()))
        process = start(folder)
    finish(process, folder)
    same = tables(folder) == expected
    return [kill._replace(correct=kill.correct and same) for kill in kills]


def start(folder: Path) -> subprocess.Popen[bytes]:
    folder.mkdir(exist_ok=True)
    (folder / "config.yaml").write_text(CONFIG, encoding="utf-8")
    with (folder / "screen.txt").open("w") as screen:
        command = [*COMMAND, "--snakefile", str(ROOT / "Snakefile")]
        return subprocess.Popen(
            command, cwd=folder, stdout=screen, stderr=screen, start_new_session=True
        )


def finish(process: subprocess.Popen[bytes], folder: Path) -> None:
    if process.wait():
        raise SystemExit(f"A run failed:\n{(folder / 'screen.txt').read_text()}")


def logs(folder: Path) -> list[Path]:
    return list(folder.glob("results/_logs/**/*.log"))


def tables(folder: Path) -> dict[Path, bytes]:
    """Every table and part of one, but no draft."""
    found = {}
    for place, folders, names in os.walk(folder / "results"):
        folders[:] = [name for name in folders if not name.endswith(".partial")]
        for path in (Path(place, name) for name in names if name.endswith((".tsv", ".tsv.gz"))):
            data = path.read_bytes()
            unpacked = gzip.decompress(data) if path.suffix == ".gz" else data
            found[path.relative_to(folder)] = unpacked
    return found


if __name__ == "__main__":
    main()
