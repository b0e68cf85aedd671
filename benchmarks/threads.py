"""The same sweep jobs on all the cores: many with one thread, or few with many."""

import argparse
import os
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

from benchmarks.reporting import print_table, save
from benchmarks.workspace import Workspace, execute, template_study
from probegrid.stages.interventions import Sweep

_MODEL, _LAYER = "distilbert/distilbert-base-cased", 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=300)
    parser.add_argument("--cores", type=int, default=os.cpu_count())
    parser.add_argument("--rounds", type=int, default=2, help="the widths take turns in each")
    arguments = parser.parse_args()
    cores = arguments.cores
    workspace = Workspace(_MODEL, template_study("threads", 16, arguments.pairs))
    sweep = Sweep.plan(workspace.run, "interchange", _LAYER)
    workspace.build_inputs(sweep)
    jobs = [replace(sweep, method=f"copy{i}") for i in range(cores)]
    seconds: dict[int, list[float]] = {n: [] for n in range(1, cores + 1) if cores % n == 0}
    for _ in range(arguments.rounds):
        for threads, own in seconds.items():
            start = time.perf_counter()
            with ThreadPoolExecutor(cores // threads) as pool:
                list(pool.map(partial(execute, threads=threads), jobs))
            own.append(time.perf_counter() - start)
    save("threads", seconds)
    print_table(
        f"{_MODEL}: {cores} sweeps of {arguments.pairs} pairs at layer {_LAYER}, with imports",
        ("Threads a job", "Jobs at once", "Fastest round, s", "Slowest round, s"),
        [(threads, cores // threads, min(own), max(own)) for threads, own in seconds.items()],
    )


if __name__ == "__main__":
    main()
