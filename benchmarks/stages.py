"""Time and peak memory by stage, and the share outside the mathematics, from a run's logs.

The run must have started from an empty folder. Times are core-seconds: a job's seconds times its
threads. What is left of the wall time's is imports, Snakemake itself and idle cores.
"""

import argparse
import os
from collections import defaultdict
from pathlib import Path

from benchmarks.logs import Usage, read_usage
from benchmarks.reporting import Row, at_most, print_table, print_targets, save

_COLUMNS = ("Stage", "Jobs", "Mathematics", "Other work", "Share, %", "Peak MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--wall", type=float, required=True, help="the run's seconds")
    parser.add_argument("--cores", type=int, default=os.cpu_count(), help="the run's --cores")
    parser.add_argument("--screen", type=Path, help="a file with all that the run printed")
    arguments = parser.parse_args()
    jobs: dict[str, list[Usage]] = defaultdict(list)
    for log in sorted((arguments.results / "_logs").rglob("*.log")):
        jobs[log.stem].append(read_usage(log))
    if not jobs:
        parser.error(f"{arguments.results} has no logs.")
    total = arguments.wall * arguments.cores
    times = {stage: _core_seconds(own) for stage, own in jobs.items()}
    rest = total - sum(map(sum, times.values()))
    if rest < 0:
        parser.error("the jobs took longer than --wall allows, so the logs are not of one run.")
    rows: list[Row] = [
        (
            stage,
            len(jobs[stage]),
            *own,
            100 * sum(own) / total,
            max(u.peak_mib for u in jobs[stage]),
        )
        for stage, own in sorted(times.items(), key=lambda item: -sum(item[1]))
    ]
    rows.append(("imports, Snakemake, idle", "", "", rest, 100 * rest / total, ""))
    outside = 100 * (1 - sum(mathematics for mathematics, _ in times.values()) / total)
    save("stages", {"columns": _COLUMNS, "rows": rows, "wall": arguments.wall, "outside": outside})
    print_table(
        f"Core-seconds of {arguments.wall:.0f} s on {arguments.cores} cores", _COLUMNS, rows
    )
    targets = [at_most("share outside the mathematics", outside, 8, "%")]
    if arguments.screen:
        lines = arguments.screen.read_text(encoding="utf-8").count("\n")
        targets.append(at_most("lines on screen", lines, 40, ""))
    print_targets(targets)


def _core_seconds(jobs: list[Usage]) -> tuple[float, float]:
    return (
        sum(job.mathematics_s * job.threads for job in jobs),
        sum((job.work_s - job.mathematics_s) * job.threads for job in jobs),
    )


if __name__ == "__main__":
    main()
