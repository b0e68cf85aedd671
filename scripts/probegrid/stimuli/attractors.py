"""The stimuli of `kind: attractors`: a verb's number, by the attractors before it."""

import csv
import io
import random
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from probegrid.errors import UserError
from probegrid.stimuli.corpus import (
    check_learnable,
    first_label,
    gather,
    limit,
    partition,
    unescape,
)
from probegrid.stimuli.records import SPLITS, Corpus, Dropped, Mark, Recipe, Sentence, Source
from probegrid.stimuli.sheets import names_all, read_sheet
from probegrid.stimuli.splits import sample
from probegrid.text import clean, open_bytes, read_text

TABLE_RATIO = {"train": 9, "dev": 1, "test": 90}
GOLD_RATIO = {"train": 60, "dev": 10, "test": 30}
MOST_ATTRACTORS = 4
# The published table has over a million rows, too many to hold in memory as a sheet.
STREAM_FROM_BYTES = 20_000_000

SINGULAR, PLURAL = "singular", "plural"
ATTRACTORS = "attractors"
_COUNT = re.compile(r"[0-9]{1,9}(?:\.[0-9]*)?(?:[eE]\+?[0-9]{1,2})?")
_IRREGULAR = {"are": "is", "were": "was", "have": "has", "'re": "'s", "'ve": "'s"}
_COUNTS = ("verb_index", "n_intervening", "n_diff_intervening")
# The column `sentence` is not used: it has tags in place of rare words.
_REQUIRED = ("orig_sentence", "verb", "verb_pos", *_COUNTS)
_MISPLACED = "verb_index does not point at the verb"


def build(source: Source, recipe: Recipe) -> Corpus:
    """A mark on each verb. With `balance`, guessing scores a half at every attractor count."""
    files = {role: path for role, path in source.files.items() if role != "gold"}
    golds = {path: gold for path in files.values() for gold in companions(path)}
    if "gold" in source.files:
        golds[files["text"]] = source.files["gold"]

    def read(path: Path, encoding: str | None) -> Corpus:
        if path in golds:
            items = list(_read_text_and_gold(path, golds[path], encoding))
        else:
            items = _read_table(path, recipe.split_by, encoding)
        dropped = tuple(item for item in items if isinstance(item, Dropped))
        return Corpus(tuple(item for item in items if isinstance(item, Sentence)), dropped)

    corpus = gather(replace(source, files=files), read)
    corpus = partition(corpus, source, recipe, GOLD_RATIO if golds else TABLE_RATIO, _stratum)
    if not recipe.balance:
        return check_learnable(limit(corpus, recipe, _stratum), source)
    return check_learnable(_balanced(corpus, recipe), source, " `balance: false` keeps more.")


def companions(path: Path) -> list[Path]:
    """The other files that are read with `path`: the .gold file beside a file of sentences."""
    plain = Path(path.name.removesuffix(".gz"))
    if plain.suffix.lower() not in (".text", ".txt"):
        return []
    beside = (path.with_name(plain.stem + suffix) for suffix in (".gold", ".gold.gz"))
    return [gold for gold in beside if gold.is_file()][:1]


def _stratum(sentence: Sentence) -> str:
    return f"{sentence.annotations[ATTRACTORS]} {first_label(sentence)}"


def _balanced(corpus: Corpus, recipe: Recipe) -> Corpus:
    """Sample couples of a singular and a plural sentence that share their split and count."""
    cells: dict[tuple[str, str], dict[str, list[Sentence]]] = {}
    for s in corpus.sentences:
        cell = cells.setdefault((s.split, s.annotations[ATTRACTORS]), {SINGULAR: [], PLURAL: []})
        cell[first_label(s)].append(s)
    rng = random.Random(recipe.seed)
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
        most = recipe.size[split] // 2 if split in recipe.size else None
        kept |= {s.id for couple in sample(members, counts, most, recipe.seed) for s in couple}
    sentences = (
        s for split in SPLITS for s in corpus.sentences if s.split == split and s.id in kept
    )
    return Corpus(tuple(sentences), tuple(dropped))


def _item(
    name: str,
    tokens: list[str],
    verb: int,
    number: str,
    attractors: int | None,
    notes: dict[str, str],
) -> Sentence | Dropped:
    """The tokens joined by spaces, with a mark on the one at index `verb`."""
    if attractors and attractors > MOST_ATTRACTORS:
        return Dropped(name, " ".join(tokens), f"more than {MOST_ATTRACTORS} attractors")
    words = unescape(tokens)
    start = sum(len(word) + 1 for word in words[:verb])
    mark = Mark(start, start + len(words[verb]), number)
    count = "unknown" if attractors is None else str(attractors)
    return Sentence(name, "", " ".join(words), (mark,), {ATTRACTORS: count, **notes})


def _count(value: str, column: str, where: str) -> int:
    """A whole number, which a spreadsheet may have written as 3.0 or 3E+00."""
    if not (_COUNT.fullmatch(value) and float(value).is_integer()):
        raise UserError(f"{where}: {column} is {value!r}. Write a whole number, 0 or more.")
    return int(float(value))


def _read_text_and_gold(
    text_path: Path, gold_path: Path, encoding: str | None
) -> Iterator[Sentence | Dropped]:
    """Linzen's sentences as Gulordava et al. (2018) give them: a .text beside a .gold file."""
    texts, golds = _words_by_line(text_path, encoding), _words_by_line(gold_path, encoding)
    if len(texts) != len(golds):
        raise UserError(
            f"{text_path} has {len(texts)} sentences, but {gold_path} has {len(golds)} rows. "
            "Give each sentence one row, in the same order."
        )
    for (line, tokens), (gold_line, fields) in zip(texts, golds, strict=True):
        where, sentence = f"{gold_path}, line {gold_line}", f"{text_path}, line {line}"
        if len(fields) >= 12:  # Their generated sets, which do not count the attractors.
            fields = [fields[3], fields[6], fields[7], "-1"]
        if len(fields) != 4:
            raise UserError(
                f"{where}: found {len(fields)} fields, not 4. Give the verb's index, its right "
                "form, its wrong form and the number of attractors, separated by tabs."
            )
        index = _count(fields[0], "the verb's index", where)
        is_unknown = re.fullmatch(r"-\d+", fields[3])  # Lakretz et al. write -999.
        attractors = None if is_unknown else _count(fields[3], "the number of attractors", where)
        right, wrong = fields[1].casefold(), fields[2].casefold()
        if tokens[-1].casefold() == "<eos>":
            tokens.pop()
        if "<eos>" in tokens:
            raise UserError(f"{sentence}: words follow <eos>. Write one sentence a line.")
        if index >= len(tokens) or tokens[index].casefold() != right:
            raise UserError(
                f"{where}: word {index} of {sentence}, is not {fields[1]!r}. "
                "Count the words from 0, and keep both files in the same order."
            )
        name, is_singular = f"{text_path.name}:{line}", right in _singulars(wrong)
        if is_singular or wrong in _singulars(right):
            yield _item(name, tokens, index, SINGULAR if is_singular else PLURAL, attractors, {})
        else:
            reason = "the verb's two forms are no English singular and plural"
            yield Dropped(name, " ".join(tokens), reason)


def _words_by_line(path: Path, encoding: str | None) -> list[tuple[int, list[str]]]:
    lines = enumerate(read_text(path, encoding).split("\n"), 1)
    return [(number, words) for number, line in lines if (words := clean(line).split())]


def _singulars(plural: str) -> tuple[str, ...]:
    if plural in _IRREGULAR:
        return (_IRREGULAR[plural],)
    return plural + "s", plural + "es", plural.removesuffix("y") + "ies", plural + plural[-1] + "es"


def _read_table(path: Path, split_by: str | None, encoding: str | None) -> list[Sentence | Dropped]:
    """The table of Linzen, Dupoux and Goldberg (2016). `split_by` is kept as an annotation."""
    kept = [split_by.casefold()] if split_by and split_by.casefold() != ATTRACTORS else []
    items: list[Sentence | Dropped] = []
    misplaced = []
    for line, cells in _table_rows(path, list(dict.fromkeys([*_REQUIRED, *kept])), encoding):
        where, name = f"{path}, line {line}", f"{path.name}:{line}"
        index, nouns, attractors = (_count(cells[column], column, where) for column in _COUNTS)
        tag, text, verb = cells["verb_pos"], clean(cells["orig_sentence"]), clean(cells["verb"])
        if not (number := {"VBZ": SINGULAR, "VBP": PLURAL}.get(tag.upper())):
            raise UserError(f"{where}: verb_pos is {tag!r}. Write VBZ (singular) or VBP (plural).")
        tokens = text.split()
        if not 1 <= index <= len(tokens) or tokens[index - 1].casefold() != verb.casefold():
            misplaced.append(line)
            items.append(Dropped(name, text, _MISPLACED))
        elif nouns != attractors:
            items.append(Dropped(name, text, "an intervening noun is no attractor"))
        else:
            notes = {column: cells[column] for column in kept}
            items.append(_item(name, tokens, index - 1, number, attractors, notes))
    # A few such rows are noise in a parsed corpus; many mean that the column is counted wrongly.
    if len(misplaced) > len(items) / 100:
        raise UserError(
            f"{path}, line {misplaced[0]}: {_MISPLACED} (in {len(misplaced)} of {len(items)} "
            "rows). Count the words of orig_sentence from 1."
        )
    return items


def _sheet_rows(
    path: Path, required: list[str], encoding: str | None
) -> Iterator[tuple[int, Mapping[str, str]]]:
    sheet = read_sheet(path, partial(names_all, required), encoding, header=True)
    columns = {name: sheet.column(name) for name in required}
    if missing := [name for name, column in columns.items() if not column]:
        raise UserError(
            f"{path}, row {sheet.header_line}: no column is named {missing[0]!r}; this row has "
            f"{', '.join(map(repr, sheet.header))[:300]}. Name {', '.join(required)}."
        )
    for row in sheet.rows:
        if len(row.cells) < len(sheet.columns) and not row.cells.keys() >= {*columns.values()}:
            raise UserError(f"{sheet.place(row)}: has {len(row.cells)} cells. Fill in the rest.")
        yield row.line, {name: sheet.cell(row, column) for name, column in columns.items()}


def _table_rows(
    path: Path, required: list[str], encoding: str | None
) -> Iterator[tuple[int, Mapping[str, str]]]:
    """Each row's line and cells. A large table is streamed, and must be as it is published."""
    if not path.is_file() or path.stat().st_size < STREAM_FROM_BYTES:
        try:
            yield from _sheet_rows(path, required, encoding)
        except UserError as error:
            if not path.is_file() or not {".text", ".gold"} & set(path.suffixes):
                raise
            raise UserError(
                f"{path} is half of a pair: put the .text and the .gold file side by side under "
                f"one name, and give the .text file. Nor is it an agreement table: {error}"
            ) from None
        return
    with open_bytes(path) as file:
        text = io.TextIOWrapper(file, encoding or "utf-8-sig", newline="")
        reader = csv.reader(text, delimiter="\t", strict=True)
        try:
            header = [name.strip().casefold() for name in next(reader, [])]
            if missing := [name for name in required if name not in header]:
                raise csv.Error(f"the header lacks {', '.join(missing)}")
            for fields in filter(any, reader):
                if len(fields) != len(header):
                    raise csv.Error(f"found {len(fields)} fields, not {len(header)}")
                yield reader.line_num, dict(zip(header, fields, strict=True))
        except (csv.Error, UnicodeDecodeError) as error:
            fix = (
                "A table this large must be tab-separated, and in UTF-8 or its study's `encoding`."
            )
            raise UserError(f"{path}, line {reader.line_num}: {error}. {fix}") from None
