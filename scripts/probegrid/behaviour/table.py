"""A behaviour study's `surprisals.tsv.gz` and `words.tsv.gz`: bits by region, and by word."""

import csv
import gzip
import math
from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle, groupby, zip_longest
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from probegrid.behaviour.regions import Aligner, Words
from probegrid.behaviour.scorer import Scorer
from probegrid.behaviour.words import SURPRISAL, WordScores, as_cells, user_columns, word_scores
from probegrid.scores.tidy import gzipped_table
from probegrid.stimuli.groups import components
from probegrid.stimuli.suites.record import LIKELIEST, Item, Suite
from probegrid.tokens.tokenizer import Encoded

COLUMNS = ("suite", "item", "condition", "region", "text", "surprisal")
WORD_COLUMNS = (*COLUMNS[:4], "position", "word", "surprisal", "entropy", "tokens")
_ITEMS_AT_ONCE = 100


class ScoredItem(NamedTuple):
    """An item's surprisals [condition, region], NaN for no token, and each condition's words."""

    suite: Suite
    item: Item
    bits: np.ndarray
    words: list[tuple[Words, WordScores]]


class Scored(NamedTuple):
    """A suite's first part, and for each scored item its unit, surprisals and name."""

    suite: Suite
    units: np.ndarray  # [item]
    bits: np.ndarray  # [item, condition, region]. A region with no token adds 0 to a sum.
    items: list[str]  # Their names.


def scored_items(parts: Iterable[Suite], aligner: Aligner, scorer: Scorer) -> Iterator[ScoredItem]:
    """Yields each item that the model can score."""

    def groups() -> Iterator[tuple[Any, list[Encoded]]]:
        for part in parts:
            for start in range(0, len(part.items), _ITEMS_AT_ONCE):
                for item, aligned in aligner.align(
                    part, part.items[start : start + _ITEMS_AT_ONCE]
                ):
                    # The likeliest of a set of answers needs no scores but the set's.
                    distinct = aligned[:2] if part.has_answers else aligned
                    yield (part, item, distinct), [s.encoded for each in distinct for s in each]

    for (part, item, aligned), scores in scorer.scores(groups()):
        tokens, width = iter(scores), len(part.regions)
        found = [[(sentence, next(tokens)) for sentence in each] for each in aligned]
        bits, words = [], []
        for condition, each in zip(part.conditions, cycle(found)):
            options = np.array([_by_region(rows, s.regions, width) for s, rows in each])
            bits.append(options[0])
            if condition.startswith(LIKELIEST) and part.has_answers:
                bits[-1] = options[options[:, -1].argmin()]
                continue
            if len(options) > 1:
                bits[-1][-1] = -np.logaddexp2.reduce(-options[:, -1])
            (_, _, written), rows = each[0]
            causal = aligner.tokenizer.mask is None
            words.append(
                (written, word_scores(rows, written.of_tokens, len(written.texts), causal))
            )
        yield ScoredItem(part, item, np.array(bits), words)


def _by_region(scores: np.ndarray, regions: Sequence[int], count: int) -> np.ndarray:
    places = np.array(regions) + 1  # The first is for no region.
    sums = np.bincount(places, scores[:, SURPRISAL], count + 1)
    return np.where(np.bincount(places, minlength=count + 1) > 0, sums, np.nan)[1:]


def write_surprisals(
    regions: Path, words: Path, items: Iterable[ScoredItem], notes: Sequence[str]
) -> None:
    """Writes both tables as the items come, with the annotations `notes` in every row."""
    with (
        gzipped_table(regions, [*COLUMNS, *user_columns(notes, COLUMNS)]) as region_rows,
        gzipped_table(words, [*WORD_COLUMNS, *user_columns(notes, WORD_COLUMNS)]) as word_rows,
    ):
        for suite, item, bits, of_words in items:
            for condition, values, scored in zip_longest(suite.conditions, bits.tolist(), of_words):
                sentence, names = item.sentences[condition], (suite.name, item.name, condition)
                given = [sentence.notes.get(name, "") for name in notes]
                # Predictions are decided from these, so they keep more digits than could tie.
                cells = ("" if math.isnan(value) else f"{value:z.9f}" for value in values)
                each = zip(suite.regions, sentence.cells, cells, strict=True)
                region_rows((*names, *row, *given) for row in each)
                if scored:
                    (texts, places, _), (scores, sizes) = scored
                    rows = zip(places, texts, scores.tolist(), sizes.tolist(), strict=True)
                    word_rows(
                        (
                            *names,
                            suite.regions[region],
                            number,
                            text,
                            *as_cells(values),
                            size,
                            *given,
                        )
                        for number, (region, text, values, size) in enumerate(rows, 1)
                    )


def read_surprisals(path: Path, parts: Iterable[Suite]) -> Iterator[Scored]:
    """Yields one suite at a time, from the file that was written for these `parts`.

    A suite of which no item was scored is passed over.
    """
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        csv.field_size_limit(2**30)
        lines = csv.reader(file, delimiter="\t")
        next(lines)
        suites = groupby(parts, attrgetter("name"))
        for name, written in groupby(lines, itemgetter(0)):
            members = next(group for suite_name, group in suites if suite_name == name)
            suite = next(members)
            items = [*suite.items, *(item for part in members for item in part.items)]
            # Items of one row are one unit, and so are those of the same sentences.
            links = ([item.row, tuple(item.sentences.values())] for item in items)
            rows = dict(zip((item.name for item in items), components(links), strict=True))
            scored, bits = [], array("d")
            for item, values in groupby(written, itemgetter(1)):
                scored.append(item)
                bits.extend(float(line[len(COLUMNS) - 1] or 0) for line in values)
            shape = len(scored), len(suite.conditions), len(suite.regions)
            yield Scored(
                suite, np.array([rows[i] for i in scored]), np.reshape(bits, shape), scored
            )
