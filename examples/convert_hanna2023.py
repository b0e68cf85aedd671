"""Convert the sentences of Hanna, Zamparelli and Mareček (2023) to a pairs table."""

import argparse
import csv
import re
from itertools import islice
from pathlib import Path

COLUMNS = ("ART1", "ADJ", "SUBJ", "ADV", "VERB", "ART2", "OBJ", "_end")
LABELS = {"0": ("singular", "plural"), "1": ("plural", "singular")}
KEPT = 6000
# Its name, its twins' labels, and their cells.
Pair = tuple[str, tuple[str, str], list[list[str]]]
_LIST_OF_TWO = re.compile(r"""\[(['"])(.+)\1, (['"])(.+)\3\]""")


def twin_cells(row: dict[str, str], suffix: str) -> list[str] | None:
    """One twin's cells, or None if they do not add up to the authors' sentence."""
    arguments = _LIST_OF_TWO.fullmatch(row["other_args" + suffix])
    if arguments is None:
        return None
    cells = [row[slot + suffix] for slot in ("D", "A", "N", "ADV", "V")]
    cells += [arguments[2], arguments[4], "nowadays."]
    return cells if " ".join(cells) == row["sentence" + suffix] else None


def as_the_authors_ran(pairs: list[Pair], model: str) -> list[Pair]:
    """The first pairs whose words but the verb have as many tokens, with "nowadays" doubled."""
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(model)

    def lengths(cells: list[str]) -> list[int]:
        words = [cells[0], *(f" {cell}" for cell in cells[1:])]
        del words[COLUMNS.index("VERB")]
        return [len(tokenizer.tokenize(word)) for word in words]

    even = (pair for pair in pairs if lengths(pair[2][0]) == lengths(pair[2][1]))
    return [
        (name, labels, [[*cells[:-1], "nowadays nowadays."] for cells in twins])
        for name, labels, twins in islice(even, KEPT)
    ]


def convert(rows: list[dict[str, str]], model: str | None = None) -> list[list[str]]:
    """Two rows a pair, split 4:1:1 in file order, or as the authors' code does for a `model`."""
    pairs: list[Pair] = []
    for row in rows:
        first, second = twin_cells(row, ""), twin_cells(row, "_opposite")
        if first and second and row["label"] in LABELS:
            pairs.append((row["pairID"], LABELS[row["label"]], [first, second]))
    if model:
        pairs = as_the_authors_ran(pairs, model)
    table = []
    for index, (pair, labels, twins) in enumerate(pairs):
        split = {4: "dev", 5: "test"}.get(6 * index // (KEPT if model else len(pairs)), "train")
        table += [[pair, label, split, *cells] for label, cells in zip(labels, twins, strict=True)]
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="the authors' this_dataset.csv")
    parser.add_argument("out", type=Path, help="the TSV file to write")
    parser.add_argument(
        "--protocol",
        metavar="MODEL",
        help="prepare them as the authors' code does for this model, and not as their paper says",
    )
    arguments = parser.parse_args()
    try:
        with arguments.source.open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file, restval=""))
        table = convert(rows, arguments.protocol)
        arguments.out.parent.mkdir(parents=True, exist_ok=True)
        with arguments.out.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, delimiter="\t", lineterminator="\n")
            writer.writerows([("pair", "label", "split", *COLUMNS), *table])
    except OSError as error:
        parser.error(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except (KeyError, UnicodeDecodeError, csv.Error):
        parser.error(f"{arguments.source} is not laid out like the authors' this_dataset.csv")
    pairs = len(table) // 2
    print(f"Wrote {pairs} pairs to {arguments.out}; left out {len(rows) - pairs}.")


if __name__ == "__main__":
    main()
