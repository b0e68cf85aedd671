"""The agreement table of Linzen, Dupoux and Goldberg (2016)."""

import csv
import gzip
import unicodedata
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path

from probegrid.errors import UserError
from probegrid.stimuli.corpora.agreement import (
    ATTRACTORS,
    MOST_ATTRACTORS,
    PLURAL,
    SINGULAR,
    TOO_MANY_ATTRACTORS,
    agreement_sentence,
    read_count,
)
from probegrid.stimuli.records import Corpus, Dropped, Sentence
from probegrid.stimuli.spreadsheets.reading import read_sheet

# The column `sentence` is not used: it has tags in place of rare words.
REQUIRED = (
    "orig_sentence",
    "verb",
    "verb_pos",
    "verb_index",
    "n_intervening",
    "n_diff_intervening",
)
# The published table has over a million rows, too many to hold in memory as a sheet.
STREAM_FROM_BYTES = 20_000_000
_NUMBERS = {"VBZ": SINGULAR, "VBP": PLURAL}
_MISPLACED = "verb_index does not point at the verb"


def read_agreement_table(path: Path, split_by: str | None) -> Corpus:
    """The rows whose intervening nouns are all attractors. `split_by` is kept as an annotation."""
    kept_columns = [split_by.casefold()] if split_by and split_by.casefold() != ATTRACTORS else []
    required = list(dict.fromkeys([*REQUIRED, *kept_columns]))
    if path.is_file() and path.stat().st_size >= STREAM_FROM_BYTES:
        rows = _stream(path, required)
    else:
        rows = ((row.line, row.cells) for row in read_sheet(path, required).rows)
    items = [_item(path, line, cells, kept_columns) for line, cells in rows]
    dropped = tuple(item for item in items if isinstance(item, Dropped))

    # A few such rows are noise in a parsed corpus; many mean that the column is counted wrongly.
    misplaced = [item.item for item in dropped if item.reason == _MISPLACED]
    if len(misplaced) > len(items) / 100:
        raise UserError(
            f"{path}, line {misplaced[0].rpartition(':')[2]}: {_MISPLACED} (in "
            f"{len(misplaced)} of {len(items)} rows). Count the words of orig_sentence from 1."
        )
    return Corpus(tuple(item for item in items if isinstance(item, Sentence)), dropped)


def _item(
    path: Path, line: int, cells: Mapping[str, str], kept_columns: list[str]
) -> Sentence | Dropped:
    where, name = f"{path}, line {line}", f"{path.name}:{line}"
    index, nouns, attractors = (read_count(cells[column], column, where) for column in REQUIRED[3:])
    number = _NUMBERS.get(cells["verb_pos"].upper())
    if number is None:
        raise UserError(
            f"{where}: verb_pos is {cells['verb_pos']!r}. Write VBZ for singular or VBP for plural."
        )
    text, verb = (unicodedata.normalize("NFC", cells[column]) for column in REQUIRED[:2])
    tokens = text.split()
    if not 1 <= index <= len(tokens) or tokens[index - 1].casefold() != verb.casefold():
        return Dropped(name, text, _MISPLACED)
    if nouns != attractors:
        return Dropped(name, text, "an intervening noun is no attractor")
    if attractors > MOST_ATTRACTORS:
        return Dropped(name, text, TOO_MANY_ATTRACTORS)
    notes = {column: cells[column] for column in kept_columns}
    return agreement_sentence(name, tokens, index - 1, number, attractors, notes)


def _stream(path: Path, required: list[str]) -> Iterator[tuple[int, Mapping[str, str]]]:
    """The rows of a table as it is published: tab-separated UTF-8, gzipped or not."""
    fix = "A table this large must be whole, tab-separated and in UTF-8."
    line = 0
    try:
        with path.open("rb") as raw:
            opener = gzip.open if raw.read(2) == b"\x1f\x8b" else open
        with opener(path, "rt", encoding="utf-8-sig", newline="") as file:
            reader = csv.reader(file, delimiter="\t", strict=True)
            header = [name.strip().casefold() for name in next(reader, [])]
            if missing := [name for name in required if name not in header]:
                raise UserError(f"{path}, line 1: the header lacks {', '.join(missing)}. {fix}")
            for fields in filter(any, reader):
                line = reader.line_num
                if len(fields) != len(header):
                    cause = f"found {len(fields)} fields, not {len(header)}"
                    raise UserError(f"{path}, line {line}: {cause}. {fix}")
                yield line, dict(zip(header, fields, strict=True))
    except (OSError, EOFError, zlib.error, csv.Error, UnicodeDecodeError) as error:
        raise UserError(f"{path} cannot be read after line {line}: {error}. {fix}") from error
