"""A behaviour study's `stimuli.tsv`: a row for each sentence, exactly as the models read it.

`cells` lists its regions' text as JSON, `answers` a prompt's, and `notes` the annotations that
`design` names. A suite's first row has the rest of it under `design`.
"""

import csv
import gzip
import io
import json
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, groupby, islice
from operator import itemgetter
from pathlib import Path
from typing import TextIO

from probegrid.stimuli.records import Dropped
from probegrid.stimuli.suites.record import Condition, Item, Suite

_COLUMNS = ("suite", "item", "row", "condition", "text", "cells", "design", "answers", "notes")
_SENTENCES_A_PART = 2000


@dataclass(frozen=True)
class Suites:
    """All of a study's suites, with their counts.

    They are held as the gzipped table, since as objects BLiMP's would take a hundred megabytes.
    """

    packed: bytes
    items: int
    sentences: int
    characters: int
    dropped: tuple[Dropped, ...] = ()
    factorial: bool = False

    @classmethod
    def of(cls, suites: Iterable[Suite]) -> "Suites":
        """Takes one suite at a time."""
        packed, items, sentences, characters, dropped = io.BytesIO(), 0, 0, 0, list[Dropped]()
        factorial = False
        with gzip.open(packed, "wt", compresslevel=1, encoding="utf-8", newline="") as file:
            writer = csv.writer(file, delimiter="\t", lineterminator="\n")
            writer.writerow(_COLUMNS)
            for suite in suites:
                writer.writerows(_rows(suite))
                items += len(suite.items)
                dropped += suite.dropped
                factorial |= suite.is_factorial
                sentences += len(suite.items) * len(suite.conditions)
                characters += sum(len(s.text) for i in suite.items for s in i.sentences.values())
        return cls(packed.getvalue(), items, sentences, characters, tuple(dropped), factorial)

    def write(self, path: Path) -> None:
        """Writes the table."""
        with gzip.open(io.BytesIO(self.packed)) as table, path.open("wb") as file:
            shutil.copyfileobj(table, file)

    def parts(self) -> Iterator[Suite]:
        """As `read_parts`."""
        with gzip.open(io.BytesIO(self.packed), "rt", encoding="utf-8", newline="") as file:
            yield from _parts(file)


def read_parts(path: Path) -> Iterator[Suite]:
    """Yields the suites in parts of bounded size. A suite's parts follow each other."""
    with path.open(encoding="utf-8", newline="") as file:
        yield from _parts(file)


def annotation_columns(path: Path) -> list[str]:
    """Returns the annotations that any of the suites has."""
    csv.field_size_limit(2**30)
    with path.open(encoding="utf-8", newline="") as file:
        designs = filter(None, map(itemgetter("design"), csv.DictReader(file, delimiter="\t")))
        return list({name: None for design in designs for name in json.loads(design)["notes"]})


def _rows(suite: Suite) -> Iterator[tuple[object, ...]]:
    design = _json(
        {
            "regions": suite.regions,
            "predictions": suite.predictions,
            "start_token": suite.start_token,
            "answer_last": suite.answer_last,
            "notes": suite.notes,
        }
    )
    for item in suite.items:
        for condition in suite.conditions:
            sentence = item.sentences[condition]
            cells = "" if sentence.cells == (sentence.text,) else _json(sentence.cells)
            more = sentence.answers, [sentence.notes.get(name, "") for name in suite.notes]
            row = suite.name, item.name, item.row, condition, sentence.text, cells, design
            yield *row, *(_json(values) if values else "" for values in more)
            design = ""


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _parts(file: TextIO) -> Iterator[Suite]:
    csv.field_size_limit(2**30)
    for name, rows in groupby(csv.DictReader(file, delimiter="\t"), itemgetter("suite")):
        first = next(rows)
        design = json.loads(first["design"])
        design |= {key: tuple(design[key]) for key in ("regions", "predictions", "notes")}
        items = (
            _item(list(of_item), design["notes"])
            for _, of_item in groupby(chain([first], rows), itemgetter("item"))
        )
        for item in items:
            more = islice(items, (_SENTENCES_A_PART - 1) // len(item.sentences))
            yield Suite(name, f"Suite {name}", items=(item, *more), **design)


def _item(rows: list[dict[str, str]], notes: tuple[str, ...]) -> Item:
    sentences = {
        row["condition"]: Condition(
            tuple(json.loads(row["cells"])) if row["cells"] else (row["text"],),
            row["text"],
            tuple(json.loads(row["answers"] or "[]")),
            dict(zip(notes, json.loads(row["notes"] or "[]"), strict=True)),
        )
        for row in rows
    }
    return Item(rows[0]["item"], int(rows[0]["row"]), sentences)
