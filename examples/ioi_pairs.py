"""Write ioi.csv: pairs for indirect object identification, after Wang et al. (2023).

An item names two people and repeats one. Its twin names three others, so that it holds no answer,
and ends in the item's repeated name: the wrong answer. The word lists are model-written.
"""

import csv
import random
from pathlib import Path

NAMES = """Mary John Tom James Dan Martin Amy Sarah David Paul Laura Kevin Anna Mark Lisa Peter Emma
Jack Kate Adam Alice Eric Rachel Brian Susan Scott Emily Ryan Karen Steve Nancy Frank Helen Jason
Megan Robert Linda Andrew Julie George"""
PLACES = ["store", "garden", "restaurant", "school", "hospital", "office", "house", "station"]
THINGS = ["ring", "kiss", "bone", "basketball", "computer", "necklace", "drink", "snack"]
# The opening, the word after the second name, the rest of that clause, and the main verb's phrase.
FRAMES = [
    ("When", "went", "to the {place},", "gave a {thing}"),
    ("After", "arrived", "at the {place},", "handed a {thing}"),
    ("While", "were", "working at the {place},", "gave a {thing}"),
    ("When", "got", "a {thing} at the {place},", "decided to give it"),
]
COLUMNS = ["_opening", "FIRST", "AND", "SECOND", "NEXT", "_rest", "S2", "_verb", "END", "ANSWER"]
SIZES = {"train": 100, "test": 200}


def main() -> None:
    """Writes the tables beside this file. Half of the items name the indirect object first."""
    rng, rows = random.Random(0), []
    for pair, split in enumerate(split for split, size in SIZES.items() for _ in range(size)):
        receiver, giver, *others = rng.sample(NAMES.split(), 5)
        words = {"place": rng.choice(PLACES), "thing": rng.choice(THINGS)}
        opening, after, rest, verb = (part.format(**words) for part in rng.choice(FRAMES))
        own = ("ABBA", receiver, giver) if pair % 2 else ("BABA", giver, receiver)
        for label, a, b, c, answer in ((*own, giver, receiver), ("ABC", *others, giver)):
            rows.append(
                [pair, label, split, opening, a, "and", b, after, rest, c, verb, "to", answer]
            )
    # For a search, the twin differs only in which name is repeated, as MIB's does.
    flipped = [
        twin
        for own, other in zip(rows[::2], rows[1::2], strict=True)
        for twin in (own, [own[0], "flipped", *own[2:9], own[-1], *own[10:-1], other[-1]])
    ]
    for name, table in (("ioi.csv", rows), ("ioi_flipped.csv", flipped)):
        with Path(__file__).with_name(name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(
                [["pair", "label", "split", *COLUMNS], *table]
            )


if __name__ == "__main__":
    main()
