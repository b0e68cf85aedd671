"""Twins that a model cannot tell apart where it predicts the target, so that no edit can matter."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import regex

from probegrid.errors import UserError
from probegrid.stimuli.joining import exact_sentence, join_cells
from probegrid.stimuli.records import PairTable, Twin
from probegrid.tokens.items import Items
from probegrid.tokens.trials import Trial

# What some tokenizer discards or lacks: accents, spaces, unseen characters and pictures.
_DISCARDED = regex.compile(r"[\p{M}\p{Z}\p{C}\p{So}]")
_MOST_OF_A_KIND = 500


@dataclass(frozen=True)
class Lookalike:
    """A pair whose twins are alike before the target. Each field has the two twins' texts."""

    place: str
    before: Sequence[str]
    target: Sequence[str]
    after: Sequence[str]


def lookalikes(table: PairTable, target: str, spacing: str) -> list[Lookalike]:
    """The pairs that some model may not tell apart, up to a few hundred of each kind.

    Finding them needs no tokenizer, and most studies have none.
    """
    column = table.columns.index(target)

    def parts(twin: Twin) -> tuple[str, str, str]:
        text, spans = join_cells(twin.cells, spacing, exact_sentence(twin.annotations))
        start, end = spans[column]
        return text[:start].strip(), text[start:end], text[end:].strip()

    found, kinds = [], Counter[tuple[bool, ...]]()
    for pair in table.pairs:
        if len({_bare("".join(twin.cells[:column])) for twin in pair.twins}) == 1:
            before, word, after = zip(*map(parts, pair.twins), strict=True)
            kind = _same(before), _same(after), _same([*map(_bare, after)]), bool(before[0])
            kinds[kind] += 1
            if kinds[kind] <= _MOST_OF_A_KIND:
                place = f"row {pair.first.line}" if pair.first.line else f"pair {pair.id}"
                found.append(Lookalike(place, before, word, after))
    return found


def check_lookalikes(
    pairs: Sequence[Lookalike],
    source: str,
    target: str,
    model: str,
    causal: bool,
    intervened: bool,
    tokens: Callable[[str], object],
) -> None:
    """Refuses the first of `pairs` that gives `model` one input for both twins.

    Interventions work on what predicts the target, and probes alone on the whole sentence.
    `tokens` gives a text's tokens. It is called only for twins that differ in case or the like.
    """
    for pair in pairs:
        where = f"{source}, {pair.place}: the twins differ only"
        read = [pair.before, pair.target, pair.after]
        if intervened:
            read = [pair.before] if causal else [pair.before, pair.after]
            if _same(pair.before) and _same(pair.after):
                raise UserError(
                    f"{where} in the target, {target}, so the model reads the same text for both "
                    "and no intervention can have an effect. Make them differ in another region "
                    "too, such as the subject."
                )
            if causal and not pair.before[0]:
                continue  # With nothing to predict from, the pair is dropped.
            if causal and _same(pair.before):
                raise UserError(
                    f"{where} in the target, {target}, or after it. {model} is a causal model, "
                    "which predicts it from the words before, so no intervention can have an "
                    "effect. Make them differ before the target, or give the study masked `models`."
                )
        differing = [texts for texts in read if not _same(texts)]
        alike = differing and all(_same([*map(_bare, texts)]) for texts in differing)
        if alike and all(_same([*map(tokens, texts)]) for texts in differing):
            first, second = differing[0]
            raise UserError(
                f"{where} in what the tokenizer of {model} discards or lacks, so it reads "
                f"{first[-60:]!r} and {second[-60:]!r} as the same tokens. Choose a model that "
                "keeps the difference, such as a cased one, or delete the pair."
            )


def check_trials(trials: Sequence[Trial], items: Items) -> None:
    """Refuses twins that have become one input, such as two words that are both unknown."""
    for trial in trials:
        if trial.own.context() == trial.twin.context():
            raise UserError(
                f"pair {items.stimulus[trial.item]}: {trial.own.text[:80]!r} and "
                f"{trial.twin.text[:80]!r} are the same tokens where the target is predicted, "
                "so no intervention can have an effect. Make them differ in words that the model "
                "reads there, or delete the pair."
            )


def _bare(text: str) -> str:
    return _DISCARDED.sub("", unicodedata.normalize("NFKD", text).casefold())


def _same(two: Sequence[object]) -> bool:
    return two[0] == two[1]
