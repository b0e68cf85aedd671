"""Gives the greater-than prompts of Hanna, Liu and Variengien (2023) their answers.

The input is greater_than_data.csv of EAP-IG. Its `label` is the first year's last two digits.
"""

import argparse
import csv
import json
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompts", type=Path)
    parser.add_argument("out", type=Path, nargs="?", default=Path("years.jsonl"))
    arguments = parser.parse_args()
    years = [f"{year:02}" for year in range(100)]
    with (
        arguments.prompts.open(encoding="utf-8", newline="") as prompts,
        arguments.out.open("w", encoding="utf-8") as out,
    ):
        for row in csv.DictReader(prompts):
            first = int(row.pop("label")) + 1
            print(json.dumps(row | {"later": years[first:], "earlier": years[:first]}), file=out)


if __name__ == "__main__":
    main()
