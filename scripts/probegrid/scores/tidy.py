"""The tidy table of scores, as tab-separated text."""

import csv
import gzip
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from probegrid.sites import NO_LAYER, RESIDUAL, Site

Row = TypeVar("Row")
# The method of the untouched model's scores.
UNTOUCHED = "none"


class Score(NamedTuple):
    """A row of a tidy table: `low` and `high` bound the 95% interval, which rests on `n` items."""

    method: str
    region: str
    layer: int | None
    subset: str
    metric: str
    value: float
    low: float
    high: float
    n: int
    component: str = RESIDUAL  # Empty if nothing inside the model was read or edited.
    head: str = ""

    @property
    def cell(self) -> Site:
        """Where it was measured."""
        layer = NO_LAYER if self.layer is None else self.layer
        return Site(self.region, layer, self.component, self.head)


def score_at(method: str, cell: Site, *measured: Any) -> Score:
    """A cell's score, given its subset, metric, value, low, high and n."""
    layer = None if cell.layer == NO_LAYER else cell.layer
    return Score._make([method, cell.region, layer, *measured, cell.component, cell.unit])


def of_component(scores: Iterable[Score], component: str = RESIDUAL) -> list[Score]:
    """One component's scores, with those of the untouched model."""
    return [score for score in scores if score.component in ("", component)]


def rounded(rows: Iterable[Sequence[object]]) -> Iterator[list[object]]:
    """Yields the rows, with floats to seven significant digits."""
    return ([f"{v:z.7g}" if isinstance(v, float) else v for v in row] for row in rows)


@contextmanager
def gzipped_table(
    path: Path, columns: Sequence[str]
) -> Iterator[Callable[[Iterable[Sequence[object]]], None]]:
    """Gives a function that adds rows to a gzipped table. Equal rows give equal bytes."""
    with (
        path.open("wb") as file,
        gzip.GzipFile("", "wb", compresslevel=3, fileobj=file, mtime=0) as packed,
        io.TextIOWrapper(packed, encoding="utf-8", newline="") as text,
    ):
        writer = csv.writer(text, delimiter="\t", lineterminator="\n")
        writer.writerow(columns)
        yield writer.writerows


def table_text(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Returns what `write_table` would write."""
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(chain([columns], rounded(rows)))
    return text.getvalue()


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a header and rows as a UTF-8 file."""
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter="\t", lineterminator="\n").writerows(
            chain([columns], rounded(rows))
        )


def write_scores(path: Path, scores: Iterable[Score]) -> None:
    """Write a tidy table."""
    write_table(path, Score._fields, scores)


def read_rows(path: Path, kind: type[Row]) -> list[Row]:
    """A table's rows as named tuples of this kind. An empty cell leaves its field's default."""
    types = kind.__annotations__
    with path.open(encoding="utf-8", newline="") as file:
        return [
            kind(**{name: types[name](text) for name, text in row.items() if text})
            for row in csv.DictReader(file, delimiter="\t")
        ]


def read_scores(paths: Iterable[Path]) -> list[Score]:
    """The rows of some tidy tables, one table after another."""
    scores = []
    for path in paths:
        with path.open(encoding="utf-8", newline="") as file:
            rows = list(csv.reader(file, delimiter="\t"))[1:]
        for method, region, layer, subset, metric, value, low, high, n, *inside in rows:
            cell = (method, region, int(layer) if layer else None, subset, metric)
            scores.append(Score(*cell, float(value), float(low), float(high), int(n), *inside))
    return scores
