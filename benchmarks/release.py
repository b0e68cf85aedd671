"""The same interchange sweep in today's code and in an earlier commit, taking turns.

Each version prepares the pairs with its own jobs and runs its own `contestants.ours`: extraction,
the baseline, and every region at every layer. Each one's fastest round counts.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.reporting import ROOT, Row, at_most, print_table, print_targets, save

_MODELS = ("distilbert/distilbert-base-cased", "distilbert/distilgpt2")
_PREPARE = """
import pathlib, sys
from benchmarks.pairs import make_contest
make_contest(sys.argv[1], int(sys.argv[2]), None).save(pathlib.Path(sys.argv[3]))
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit", nargs="?", default="268098b", help="default: version 0.1.0")
    parser.add_argument("--models", nargs="+", default=_MODELS)
    parser.add_argument("--pairs", type=int, default=24)
    parser.add_argument("--turns", type=int, default=2, help="each is three timed rounds")
    arguments = parser.parse_args()
    rows: list[Row] = []
    targets: list[Row] = []
    for model in arguments.models:
        turns = _take_turns(arguments.commit, model, arguments.pairs, arguments.turns)
        save(f"release-{Path(model).name}", turns)
        for name, own in turns.items():
            fastest = max(turn["pairs_per_s"] for turn in own)
            slowest = min(turn["slowest_pairs_per_s"] for turn in own)
            rows.append((model, name, fastest, slowest, own[0]["flops"] / 1e9, own[0]["peak_mib"]))
        then, now = (min(own, key=lambda turn: turn["seconds"]) for own in turns.values())
        difference = float(np.abs(np.subtract(now["outcomes"], then["outcomes"])).max())
        targets += [
            at_most(
                f"{model}: time against {arguments.commit}", now["seconds"] / then["seconds"], 1
            ),
            at_most(f"{model}: largest difference in log p", difference, 1e-5, ""),
        ]
    columns = ("Model", "Version", "Pairs/s", "Slowest round", "GFLOP", "Peak MiB")
    print_table(f"{arguments.pairs} pairs, {now['hardware']}", columns, rows)
    print_targets(targets)


def _take_turns(commit: str, model: str, pairs: int, turns: int) -> dict[str, list[dict[str, Any]]]:
    """Each version's figures from each turn. Who goes first alternates."""
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
        roots, out = {commit: Path(folder), "today": ROOT}, Path(folder, "out.json")
        contests = {commit: Path(folder, "then.json"), "today": Path(folder, "today.json")}
        for name, root in roots.items():
            _python(root, "-c", _PREPARE, model, pairs, contests[name])
        figures: dict[str, list[dict[str, Any]]] = {name: [] for name in roots}
        for turn in range(turns):
            for name in list(roots)[:: (-1) ** turn]:
                _python(roots[name], "-m", "benchmarks.contestants.ours", contests[name], out)
                figures[name].append(json.loads(out.read_text(encoding="utf-8")))
    return figures


def _python(root: Path, *arguments: object) -> None:
    """Runs Python on a checkout's own library, ahead of the installed one."""
    environment = os.environ | {"PYTHONPATH": str(root / "scripts")}
    subprocess.run([sys.executable, *map(str, arguments)], cwd=root, env=environment, check=True)


if __name__ == "__main__":
    main()
