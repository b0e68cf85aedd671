"""Behaviour studies against the saved results of SyntaxGym, BLiMP and CausalGym."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from benchmarks.reporting import Row, print_table

# Each table of saved accuracies, and its column that names a suite.
_ACCURACIES = {
    "syntaxgym/suite_accuracy.tsv": "suite",
    "blimp/accuracy.tsv": "paradigm",
    "causalgym/pair_accuracy.tsv": "task",
}
_COLUMNS = ("Run", "Saved table", "Values", "Within 0.001", "Largest difference", "Ours", "Saved")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="a results folder")
    parser.add_argument("saved", type=Path, help=f"a folder with {', '.join(_ACCURACIES)}")
    arguments = parser.parse_args()
    rows: list[Row] = []
    for table in sorted(arguments.results.glob("*/*/behaviour.tsv")):
        run = table.parent
        for name, ours, saved in _pairings(run, arguments.saved):
            if len(gaps := (ours - saved).dropna().abs()):
                means = (f"{own[gaps.index].mean():.4f}" for own in (ours, saved))
                found = (len(gaps), (gaps <= 0.001).sum(), gaps.max(), *means)
                rows.append((run.relative_to(arguments.results), name, *found))
    if not rows:
        parser.error(f"{arguments.results} has no suite and model with saved results.")
    print_table("The last two columns are means over the values", _COLUMNS, rows)


def _pairings(run: Path, folder: Path) -> Iterator[tuple[str, pd.Series, pd.Series]]:
    """Yields a saved table's name, and the run's values and the saved ones on a common index."""
    scores = pd.read_csv(run / "behaviour.tsv", sep="\t")
    ours = scores.set_index(scores.subset.str.removeprefix("suite=")).value
    for name, suite in _ACCURACIES.items():
        saved = pd.read_csv(folder / name, sep="\t")
        own = (saved.model == run.name) & (saved.get("scoring", "causal") == scores.method[0])
        # SyntaxGym and CausalGym both have a `cleft`, so one name in common is not enough.
        if ours.index.isin(saved[suite]).mean() >= 0.5:
            yield name, ours, saved[own].set_index(suite).accuracy
    if run.name == "distilgpt2":
        name, keys = "syntaxgym/distilgpt2_regions.tsv", ["suite", "item", "condition", "region"]
        saved = pd.read_csv(folder / name, sep="\t", dtype={"item_number": str})
        found = pd.read_csv(run / "surprisals.tsv.gz", sep="\t", dtype={"item": str})
        found["region"] = found.groupby(keys[:3]).cumcount() + 1
        saved = saved.rename(columns={"item_number": "item"})
        yield name, found.set_index(keys).surprisal, saved.set_index(keys).surprisal


if __name__ == "__main__":
    main()
