"""The stimuli of `kind: attractors`: a verb's number, by the attractors before it."""

import random
from dataclasses import replace
from pathlib import Path

from probegrid.errors import UserError
from probegrid.stimuli.corpora.agreement import ATTRACTORS, PLURAL, SINGULAR
from probegrid.stimuli.corpora.gathering import gather
from probegrid.stimuli.corpora.linzen_gold import read_text_and_gold
from probegrid.stimuli.corpora.linzen_table import read_agreement_table
from probegrid.stimuli.corpora.partition import Size, check_learnable, first_label, limit, partition
from probegrid.stimuli.records import SPLITS, Corpus, Dropped, Sentence
from probegrid.stimuli.sampling import sample
from probegrid.stimuli.source import Source
from probegrid.stimuli.splits import proportions

TABLE_RATIO = {"train": 9, "dev": 1, "test": 90}
GOLD_RATIO = {"train": 60, "dev": 10, "test": 30}


def build(
    source: Source, *, size: Size, seed: int, split_by: str | None, balance: bool = True
) -> Corpus:
    """A mark on each verb. With `balance`, guessing scores a half at every attractor count."""
    files = {role: path for role, path in source.files.items() if role != "gold"}
    golds = {path: gold for path in files.values() for gold in companions(path)}
    if "gold" in source.files:
        golds[files["text"]] = source.files["gold"]

    corpus = gather(replace(source, files=files), lambda p: _read(p, golds.get(p), split_by))
    shares = proportions(size, GOLD_RATIO if golds else TABLE_RATIO)
    corpus = partition(corpus, source, shares, seed, split_by, _stratum)
    corpus = _balanced(corpus, size, seed) if balance else limit(corpus, size, seed, _stratum)
    check_learnable(corpus, source, " `balance: false` keeps more sentences." if balance else "")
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
