"""Runs one peer in one style: python -m benchmarks.contestants.peer CONTEST OUT PEER STYLE."""

import importlib
import json
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

import torch
from torch import Tensor

from benchmarks.contestants import styles
from benchmarks.contestants.contest import Contest
from benchmarks.contestants.timing import timed, warm_up

# In pairs. A tuned batch holds a sentence for each pair and region.
_SIZES = {"documented": (8, 16, 32, 64, 128), "tuned": (4, 8, 16, 32, 64)}


def main(contest_file: str, out: str, name: str, style: str) -> None:
    contest = Contest.load(Path(contest_file))
    peer = importlib.import_module(f"benchmarks.contestants.with_{name}").Contestant(contest)

    def sweep(size: int, pairs: Contest) -> Tensor:
        return torch.cat([getattr(styles, style)(peer, own) for own in pairs.batches(size)], 2)

    with torch.no_grad():
        warm_up(partial(sweep, 2), contest)
        rates = _rates_by_size(sweep, contest, style)
        best = max(rates, key=lambda size: rates[size])
        figures = timed(partial(sweep, best), contest)
    library = version("transformers" if name == "hooks" else name)
    figures |= {"batch": best, "trial_rates": rates, "version": library}
    Path(out).write_text(json.dumps(figures), encoding="utf-8")


def _rates_by_size(
    sweep: Callable[[int, Contest], Tensor], contest: Contest, style: str
) -> dict[int, float]:
    """Pairs a second on a few cells of the middle layer, as the better of two tries."""
    few = replace(contest, layers=[contest.layers[len(contest.layers) // 2]])
    if style == "documented":
        few = replace(few, positions=dict(list(few.positions.items())[:2]))
    return {
        size: timed(partial(sweep, size), few[:size], rounds=2)["pairs_per_s"]
        for size in sorted({min(size, len(contest)) for size in _SIZES[style]})
    }


if __name__ == "__main__":
    main(*sys.argv[1:])
