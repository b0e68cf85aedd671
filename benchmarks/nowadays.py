"""What a second "nowadays", which the code of Hanna et al. appends, does to the untouched model."""

import argparse
from pathlib import Path

import pandas as pd

from benchmarks.reporting import Row, print_table
from probegrid import api

_MODELS = ("distilbert/distilbert-base-cased", "google-bert/bert-base-cased")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="as examples/convert_hanna2023.py writes it")
    parser.add_argument("--models", nargs="+", default=_MODELS)
    parser.add_argument("--pairs", type=int, default=200, help="the first of the test split")
    arguments = parser.parse_args()
    table = pd.read_csv(arguments.table, sep="\t", dtype=str, keep_default_na=False)
    pairs = table[table["split"] == "test"].head(2 * arguments.pairs)
    rows: list[Row] = []
    for model in arguments.models:
        for ending in ("nowadays.", "nowadays nowadays."):
            ended = pairs.assign(_end=ending)
            found = api.sweep(model, ended, "VERB", "english_verb_number", layers=[])
            rows.append((model, ending, len(found), *found[["p_correct", "p_error"]].mean()))
    print_table("The untouched model", ("Model", "Ending", "Pairs", "p_correct", "p_error"), rows)


if __name__ == "__main__":
    main()
