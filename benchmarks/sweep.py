"""One interchange sweep through probegrid and its peers, each in a process of its own.

Times include the states of both twins, and exclude loading the model and one warm-up. Figures are
kept, so a run of some contestants is shown beside the others' last run on the same pairs.
"""

import argparse
import hashlib
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.contestants.contest import Contest
from benchmarks.pairs import make_contest
from benchmarks.reporting import (
    ROOT,
    Row,
    at_least,
    at_most,
    print_table,
    print_targets,
    save,
    saved,
)
from benchmarks.workspace import FOLDER

MODELS = {"bert-base-cased": "google-bert/bert-base-cased", "gpt2": "openai-community/gpt2"}
HOOK_LOOP = "hooks:documented"
_PEERS = ("hooks", "nnsight", "transformer_lens", "pyvene")
_STYLES = ("documented", "tuned")
_CONTESTANTS = ["ours", *(f"{peer}:{style}" for style in _STYLES for peer in _PEERS)]
_PEERS_PYTHON = ROOT / ".venv-peers/bin/python"

Figures = dict[str, dict[str, Any]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    names = [*_CONTESTANTS, *_PEERS, *_STYLES]
    parser.add_argument("--contestants", nargs="+", choices=names, default=_CONTESTANTS)
    parser.add_argument("--pairs", type=int, default=18)
    parser.add_argument("--layers", type=int, nargs="+", help="default: all")
    arguments = parser.parse_args()
    chosen = [c for c in _CONTESTANTS if {c, *c.split(":")} & set(arguments.contestants)]
    for model in arguments.models:
        contest = make_contest(MODELS[model], arguments.pairs, arguments.layers)
        key = hashlib.sha256(repr(replace(contest, files={})).encode()).hexdigest()
        kept = {name: own for name, own in saved(f"sweep-{model}").items() if own["key"] == key}
        for name in chosen:
            if contest.causal or not name.startswith("pyvene"):
                kept[name] = _compete(name, contest) | {"key": key}
                save(f"sweep-{model}", kept)
                print(f"{model}, {name}: {kept[name]['pairs_per_s']:.3g} pairs/s", file=sys.stderr)
        _report(model, contest, {name: kept[name] for name in _CONTESTANTS if name in kept})


def _compete(name: str, contest: Contest) -> dict[str, Any]:
    stem = f"{Path(contest.source).name}-{name.replace(':', '-')}"
    given, out, log = (FOLDER / f"{stem}.{end}" for end in ("contest.json", "out.json", "log"))
    contest.save(given)
    if name == "ours":
        run_contestant(["ours", given, out], log, is_peer=False)
    else:
        run_contestant(["peer", given, out, *name.split(":")], log, is_peer=True)
    return json.loads(out.read_text(encoding="utf-8")) | {"when": time.strftime("%F %R")}


def compete(module: str, who: str, given: dict[str, Any]) -> Any:
    """Returns what a contestant of one of the modules makes of a task."""
    task, out, log = (FOLDER / f"{module}-{who}.{end}" for end in ("given.json", "out.json", "log"))
    task.write_text(json.dumps(given), encoding="utf-8")
    run_contestant([module, who, task, out], log, is_peer=who != "ours")
    return json.loads(out.read_text(encoding="utf-8"))


def run_contestant(arguments: Sequence[object], log: Path, is_peer: bool) -> None:
    """Runs a module of `contestants`, named first, in our environment or the peers'."""
    if is_peer and not _PEERS_PYTHON.exists():
        raise SystemExit("The peers are not installed. Run `make .venv-peers/installed`.")
    module, *rest = map(str, arguments)
    python = str(_PEERS_PYTHON) if is_peer else sys.executable
    command = [python, "-m", f"benchmarks.contestants.{module}", *rest]
    # The pipeline has fetched the model, so no contestant needs the hub.
    environment = os.environ | {"HF_HUB_OFFLINE": "1"}
    with log.open("w") as file:
        if subprocess.run(command, cwd=ROOT, env=environment, stdout=file, stderr=file).returncode:
            raise SystemExit(f"{log.stem} failed:\n{log.read_text()[-3000:]}")


def _report(model: str, contest: Contest, figures: Figures) -> None:
    title = (
        f"{model}: {len(contest)} pairs of {len(contest.own[0])} tokens, "
        f"{len(contest.layers)} layers × {', '.join(contest.positions)}"
    )
    columns = ("Contestant", "Version", "Batch, pairs", "Pairs/s", "Slowest round", "Peak MiB")
    against = ("Ours is", "Largest difference in log p")
    print_table(title, (*columns, *against, "Run"), _rows(figures))
    if contest.causal:
        print("\nOnly the regions before the target are in reach, and every input ends there.")
    if ours := figures.get("ours"):
        best = max(ours["rates"], key=ours["rates"].get)
        print(
            f"\n{ours['hardware']}. Ours ran {ours['flops'] / len(contest) / 1e9:.1f} GFLOP a pair "
            f"at {ours['flops'] / ours['seconds'] / 1e9:.0f} GFLOP/s. "
            f"The best product, {best}, ran at {ours['rates'][best] / 1e9:.0f}."
        )
        print_targets(_targets(figures, contest.causal))


def _rows(figures: Figures) -> Iterator[Row]:
    ours = figures.get("ours")
    for name, own in figures.items():
        against: Row = ("", "")
        if ours and own is not ours:
            against = (f"{_ratio(ours, own):.2f}×", _difference(ours, own))
        measured = (own[key] for key in ("batch", "pairs_per_s", "slowest_pairs_per_s", "peak_mib"))
        yield name, own.get("version", ""), *measured, *against, own["when"]


def _targets(figures: Figures, causal: bool) -> Iterator[Row]:
    ours, rates = figures["ours"], figures["ours"]["rates"]
    peers = {name: own for name, own in figures.items() if own is not ours}
    gain = rates.get("onednn", 0) / rates["portable"]
    for name, own in peers.items():
        if name == HOOK_LOOP:
            measure = f"against the hook loop (oneDNN's rate is {gain:.2f}× F.linear's)"
            yield at_least(measure, _ratio(ours, own), 10 if causal else 5)
        elif name.endswith("documented"):
            yield at_least(f"against {name}", _ratio(ours, own), 4)
    if tuned := [name for name in peers if name.endswith("tuned")]:
        name = min(tuned, key=lambda name: peers[name]["seconds"])
        measure = f"against the fastest tuned peer, {name}"
        yield at_least(measure, _ratio(ours, peers[name]), 1.8 if causal else 1.24)
    share = ours["flops"] / ours["seconds"] / max(rates.values())
    yield at_least("share of the best matrix-product rate", 100 * share, 75 if causal else 84, "%")
    if peers:
        largest = float(np.max([_difference(ours, own) for own in peers.values()]))
        yield at_most("largest difference from a peer, in log p", largest, 1e-3, "")


def _ratio(ours: dict[str, Any], peer: dict[str, Any]) -> float:
    return peer["seconds"] / ours["seconds"]


def _difference(ours: dict[str, Any], peer: dict[str, Any]) -> float:
    return float(np.abs(np.subtract(ours["outcomes"], peer["outcomes"])).max())


if __name__ == "__main__":
    main()
