"""Linzen's sentences as Gulordava et al. (2018) give them: a .text file beside a .gold file."""

from pathlib import Path

from probegrid.errors import UserError
from probegrid.stimuli.corpora.agreement import (
    MOST_ATTRACTORS,
    PLURAL,
    SINGULAR,
    TOO_MANY_ATTRACTORS,
    agreement_sentence,
    read_count,
)
from probegrid.stimuli.records import Corpus, Dropped
from probegrid.text import clean, read_text

_IRREGULAR = {"are": "is", "were": "was", "have": "has", "'re": "'s", "'ve": "'s"}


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
