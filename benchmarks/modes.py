"""A fast mode's finished run against the exact run of the same config.

The speed against the hook loop uses the loop's rate in the last `benchmarks.sweep` of that model.
"""

import argparse
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from benchmarks.logs import read_usage
from benchmarks.reporting import Row, at_least, at_most, print_table, print_targets, save, saved
from benchmarks.sweep import HOOK_LOOP

_CELL = ["study", "model", "method", "region", "layer", "subset", "metric"]
_COLUMNS = ("Metric", "Cells", "Largest difference", "Items scored, %", "Covered, %")
# The tables keep seven digits.
_ROUNDING = 1e-6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("exact", type=Path, help="a results folder")
    parser.add_argument("fast", type=Path, help="a results folder")
    parser.add_argument("--cores", type=int, default=os.cpu_count(), help="that the hook loop had")
    arguments = parser.parse_args()
    exact, fast = _cells(arguments.exact), _cells(arguments.fast)
    cells = exact.merge(fast, on=_CELL, suffixes=("_exact", ""))
    if not len(cells) == len(exact) == len(fast):
        parser.error("the two runs have different cells.")
    cells["difference"] = (cells.value - cells.value_exact).abs()
    cells["covered"] = cells.value_exact.between(cells.low - _ROUNDING, cells.high + _ROUNDING)
    rows = [_summary(str(metric), own) for metric, own in cells.groupby("metric", sort=False)]
    if len(early := cells[cells.n < cells.n_exact]):
        rows += [_summary(f"{m}, stopped early", own) for m, own in early.groupby("metric")]
    print_table(f"{arguments.fast} against {arguments.exact}", _COLUMNS, rows)
    print("\nA cell is covered if the fast run's interval holds the exact value.")
    seconds = {
        name: _core_seconds((folder / "_logs").rglob("sweep.log"))
        for name, folder in (("exact", arguments.exact), ("fast", arguments.fast))
    }
    times = [(name, own, seconds["exact"] / own) for name, own in seconds.items()]
    print_table("Sweep jobs, after imports", ("Run", "Core-seconds", "Against exact"), times)
    largest = cells[cells.metric.isin(["p_error", "error_share"])].difference.max()
    targets = [
        at_most("largest difference in p_error or error_share", largest, 0.01, ""),
        *_against_hook_loop(cells, arguments.fast, arguments.cores),
    ]
    save("modes", {"columns": _COLUMNS, "rows": rows, "seconds": seconds, "targets": targets})
    print_targets(targets)


def _cells(results: Path) -> pd.DataFrame:
    scores = pd.read_csv(results / "scores.tsv", sep="\t")
    return scores[scores.layer.notna() & (scores.subset == "all")]


def _summary(name: str, cells: pd.DataFrame) -> Row:
    scored = 100 * cells.n.sum() / cells.n_exact.sum()
    return name, len(cells), cells.difference.max(), scored, 100 * cells.covered.mean()


def _core_seconds(logs: Iterable[Path]) -> float:
    return sum(usage.work_s * usage.threads for usage in map(read_usage, logs))


def _against_hook_loop(cells: pd.DataFrame, fast: Path, cores: int) -> Iterator[Row]:
    """The loop pays the same for every pair in every cell. Our time includes the extraction."""
    swept = cells[(cells.method == "interchange") & (cells.metric == "p_correct")]
    cpu = Path("/proc/cpuinfo")
    target = 30 if cpu.exists() and "bf16" in cpu.read_text() else 12
    for (study, model), own in swept.groupby(["study", "model"]):
        if loop := saved(f"sweep-{model}").get(HOOK_LOOP):
            theirs = own.n_exact.sum() * loop["seconds"] / (len(loop["outcomes"]) / 2)
            patterns = ("extract.log", "study/baseline.log", "interchange/*/sweep.log")
            folder = fast / "_logs" / study / model
            ours = _core_seconds(log for p in patterns for log in folder.glob(p)) / cores
            measure = f"{model}, {own.n_exact.max():,} pairs, against the hook loop"
            yield at_least(measure, theirs / ours, target)


if __name__ == "__main__":
    main()
