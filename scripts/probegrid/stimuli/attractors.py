"""The stimuli of `kind: attractors`: a verb's number, by the attractors before it."""

import csv
import gzip
import random
import re
import unicodedata
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from probegrid.errors import UserError
from probegrid.stimuli.corpus import (
    Size,
    char_span,
    check_learnable,
    first_label,
    gather,
    limit,
    partition,
    unescape,
)
from probegrid.stimuli.records import SPLITS, Corpus, Dropped, Mark, Recipe, Sentence, Source
from probegrid.stimuli.sheets import read_sheet
from probegrid.stimuli.splits import proportions, sample
from probegrid.text import clean, read_text

TABLE_RATIO = {"train": 9, "dev": 1, "test": 90}
GOLD_RATIO = {"train": 60, "dev": 10, "test": 30}
SINGULAR, PLURAL = "singular", "plural"
ATTRACTORS = "attractors"
MOST_ATTRACTORS = 4
TOO_MANY_ATTRACTORS = f"more than {MOST_ATTRACTORS} attractors"
_NUMBER = re.compile(r"[0-9]{1,9}(?:\.[0-9]*)?(?:[eE]\+?[0-9]{1,2})?")
_IRREGULAR = {"are": "is", "were": "was", "have": "has", "'re": "'s", "'ve": "'s"}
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


def build(source: Source, recipe: Recipe) -> Corpus:
    """A mark on each verb. With `balance`, guessing scores a half at every attractor count."""
    files = {role: path for role, path in source.files.items() if role != "gold"}
    golds = {path: gold for path in files.values() for gold in companions(path)}
    if "gold" in source.files:
        golds[files["text"]] = source.files["gold"]

    corpus = gather(replace(source, files=files), lambda p: _read(p, golds.get(p), recipe.split_by))
    shares = proportions(recipe.size, GOLD_RATIO if golds else TABLE_RATIO)
    corpus = partition(corpus, source, shares, recipe.seed, recipe.split_by, _stratum)
    corpus = (
        _balanced(corpus, recipe.size, recipe.seed)
        if recipe.balance
        else limit(corpus, recipe.size, recipe.seed, _stratum)
    )
    check_learnable(
        corpus, source, " `balance: false` keeps more sentences." if recipe.balance else ""
    )
    return corpus


def companions(path: Path) -> list[Path]:
    """The other files that are read with `path`: the .gold file beside a file of sentences."""
    plain = Path(path.name.removesuffix(".gz"))
    if plain.suffix.lower() not in (".text", ".txt"):
        return []
    beside = (path.with_name(plain.stem + suffix) for suffix in (".gold", ".gold.gz"))
    return [gold for gold in beside if gold.is_file()][:1]


def _read(path: Path, gold: Path | None, split_by: str | None) -> Corpus:
    if gold:
        return read_text_and_gold(path, gold)
    try:
        return read_agreement_table(path, split_by)
    except UserError as error:
        if not path.is_file() or not {".text", ".gold"} & set(path.suffixes):
            raise
        raise UserError(
            f"{path} is half of a pair: put the .text and the .gold file side by side under one "
            f"name, and give the .text file. Nor is it an agreement table: {error}"
        ) from error


def _stratum(sentence: Sentence) -> str:
    return f"{sentence.annotations[ATTRACTORS]} {first_label(sentence)}"


def _balanced(corpus: Corpus, size: Size, seed: int) -> Corpus:
    """Sample couples of a singular and a plural sentence that share their split and count."""
    cells: dict[tuple[str, str], dict[str, list[Sentence]]] = {}
    for s in corpus.sentences:
        cell = cells.setdefault((s.split, s.annotations[ATTRACTORS]), {SINGULAR: [], PLURAL: []})
        cell[first_label(s)].append(s)
    rng = random.Random(seed)
    couples: dict[str, list[tuple[Sentence, ...]]] = {split: [] for split in SPLITS}
    dropped = list(corpus.dropped)
    for (split, _), cell in cells.items():
        fewer, more = sorted((rng.sample(side, len(side)) for side in cell.values()), key=len)
        couples[split] += zip(fewer, more, strict=False)
        reason = "surplus of its label at its number of attractors"
        dropped += [Dropped(s.id, s.text, reason) for s in more[len(fewer) :]]

    kept = set()
    for split, members in couples.items():
        counts = [couple[0].annotations[ATTRACTORS] for couple in members]
        most = size[split] // 2 if size and split in size else None
        kept |= {s.id for couple in sample(members, counts, most, seed) for s in couple}
    sentences = (
        s for split in SPLITS for s in corpus.sentences if s.split == split and s.id in kept
    )
    return Corpus(tuple(sentences), tuple(dropped))


def agreement_sentence(
    name: str,
    tokens: list[str],
    verb_index: int,
    number: str,
    attractors: int,
    notes: Mapping[str, str],
) -> Sentence:
    """The tokens joined by spaces, with a mark on the verb. `verb_index` counts from 0."""
    words = unescape(tokens)
    mark = Mark(*char_span(words, verb_index, verb_index + 1), number)
    return Sentence(name, "", " ".join(words), (mark,), {ATTRACTORS: str(attractors), **notes})


def read_count(value: str, column: str, where: str) -> int:
    """A whole number, which a spreadsheet may have written as 3.0 or 3E+00.

    >>> read_count("3.0", "verb_index", "agreement.tsv, line 2")
    3
    """
    if not (_NUMBER.fullmatch(value) and float(value).is_integer()):
        raise UserError(f"{where}: {column} is {value!r}. Write a whole number, 0 or more.")
    return int(float(value))


def read_text_and_gold(text_path: Path, gold_path: Path) -> Corpus:
    """A .gold row holds the verb's index from 0, its right and wrong form, and the attractors."""
    texts, golds = _rows(text_path), _rows(gold_path)
    if len(texts) != len(golds):
        raise UserError(
            f"{text_path} has {len(texts)} sentences, but {gold_path} has {len(golds)} rows. "
            "Give each sentence one row, in the same order."
        )
    sentences, dropped = [], []
    for (line, tokens), (gold_line, fields) in zip(texts, golds, strict=True):
        where = f"{gold_path}, line {gold_line}"
        if len(fields) != 4:
            raise UserError(
                f"{where}: found {len(fields)} fields, not 4. Give the verb's index, its right "
                "form, its wrong form and the number of attractors, separated by tabs."
            )
        index = read_count(fields[0], "the verb's index", where)
        attractors = read_count(fields[3], "the number of attractors", where)
        right, wrong = fields[1].casefold(), fields[2].casefold()
        if tokens[-1].casefold() == "<eos>":
            tokens.pop()
        if "<eos>" in tokens:
            raise UserError(
                f"{text_path}, line {line}: words follow <eos>. Write one sentence a line."
            )
        if index >= len(tokens) or tokens[index].casefold() != right:
            raise UserError(
                f"{where}: word {index} of {text_path}, line {line}, is not {fields[1]!r}. "
                "Count the words from 0, and keep both files in the same order."
            )
        name = f"{text_path.name}:{line}"
        if not (number := _number(right, wrong)):
            reason = "the verb's two forms are no English singular and plural"
            dropped.append(Dropped(name, " ".join(tokens), reason))
        elif attractors > MOST_ATTRACTORS:
            dropped.append(Dropped(name, " ".join(tokens), TOO_MANY_ATTRACTORS))
        else:
            sentences.append(agreement_sentence(name, tokens, index, number, attractors, {}))
    return Corpus(tuple(sentences), tuple(dropped))


def _rows(path: Path) -> list[tuple[int, list[str]]]:
    lines = enumerate(read_text(path).split("\n"), 1)
    return [(number, words) for number, line in lines if (words := clean(line).split())]


def _number(right: str, wrong: str) -> str:
    """The number of the right form, or nothing if the two forms do not tell it.

    >>> _number("passes", "pass"), _number("pass", "passes"), _number("lie", "lie")
    ('singular', 'plural', '')
    """
    if right in _singulars(wrong):
        return SINGULAR
    return PLURAL if wrong in _singulars(right) else ""


def _singulars(plural: str) -> tuple[str, ...]:
    if plural in _IRREGULAR:
        return (_IRREGULAR[plural],)
    return plural + "s", plural + "es", plural.removesuffix("y") + "ies", plural + plural[-1] + "es"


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
