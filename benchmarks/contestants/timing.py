"""Timing one contestant, which has its process to itself."""

import resource
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from torch import Tensor

from benchmarks.contestants.contest import Contest


def warm_up(sweep: Callable[[Contest], Tensor], contest: Contest) -> None:
    """The lowest layer's cells use every weight, and so load any that is loaded lazily."""
    sweep(replace(contest[:2], layers=contest.layers[:1]))


def timed(sweep: Callable[[Contest], Tensor], contest: Contest, rounds: int = 3) -> dict[str, Any]:
    """The fastest round counts, since other users of a machine can only slow one down.

    The peak is that of the whole process so far.
    """
    times = []
    for _ in range(rounds):
        start = time.perf_counter()
        outcomes = sweep(contest)
        times.append(time.perf_counter() - start)
    seconds = min(times)
    return {
        "seconds": seconds,
        "pairs_per_s": len(contest) / seconds,
        "slowest_pairs_per_s": len(contest) / max(times),
        "peak_mib": peak_mib(),
        "outcomes": outcomes.flatten().tolist(),
    }


def peak_mib() -> float:
    """The most memory that the process has held so far."""
    if sys.platform == "linux":  # There `ru_maxrss` starts at the peak of the parent process.
        return int(Path("/proc/self/status").read_bytes().split(b"VmHWM:")[1].split()[0]) / 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
