"""Timing one contestant, which has its process to itself."""

import resource
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from torch import Tensor

from benchmarks.contestants.contest import Contest


def warm_up(sweep: Callable[[Contest], Tensor], contest: Contest) -> None:
    """The lowest layer's cells use every weight, and so load any that is loaded lazily."""
    sweep(replace(contest[:2], layers=contest.layers[:1]))


def timed(sweep: Callable[[Contest], Tensor], contest: Contest) -> dict[str, Any]:
    """The peak is that of the whole process so far."""
    start = time.perf_counter()
    outcomes = sweep(contest)
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "seconds": seconds,
        "pairs_per_s": len(contest) / seconds,
        "peak_mib": peak / (2**20 if sys.platform == "darwin" else 2**10),
        "outcomes": outcomes.flatten().tolist(),
    }
