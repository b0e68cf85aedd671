"""A run's p_error against the heat maps of Hanna, Zamparelli and Mareček (2023)."""

import argparse
from pathlib import Path

import pandas as pd

from benchmarks.reporting import ROOT, Row, print_table, save

_PUBLISHED = ROOT / "scripts/probegrid/data/published/hanna2023_interventions.tsv"
_COLUMNS = ("Study", "Model", "Intervention", "Cells", "r", "Mean difference", "Largest", "At")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scores", type=Path, help="a scores.tsv")
    path = parser.parse_args().scores
    scores = pd.read_csv(path, sep="\t").query("metric == 'p_error' and subset == 'all'")
    published = pd.read_csv(_PUBLISHED, sep="\t", comment="#")
    published = published.rename(columns={"intervention": "method", "word": "region"})
    cells = scores.merge(published, on=["model", "method", "region", "layer"])
    if cells.empty:
        parser.error(f"{path} has none of the published cells.")
    rows: list[Row] = []
    for (study, model, method), own in cells.groupby(["study", "model", "method"]):
        gaps = (own.value - own.p_error).abs()
        worst = own.loc[gaps.idxmax()]
        total = ((published.model == model) & (published.method == method)).sum()
        r = f"{own.value.corr(own.p_error):.4f}"
        found = (r, gaps.mean(), gaps.max(), f"{worst.region}, layer {worst.layer:.0f}")
        rows.append((study, model, method, f"{len(own)} of {total}", *found))
    save("published", {"columns": _COLUMNS, "rows": rows})
    print_table("p_error against the published values; differences are absolute", _COLUMNS, rows)


if __name__ == "__main__":
    main()
