"""Whether a study's `answers` can be scored on its pairs."""

from collections.abc import Mapping, Sequence

from probegrid.errors import UserError
from probegrid.stimuli.records import Pair, PairTable, Twin
from probegrid.text import clean


def place(source: str, pair: Pair, twin: Twin) -> str:
    """Where a message points: the row of the user's file or, if there is none, the pair."""
    return f"{source}, row {twin.line}" if twin.line else f"{source}, pair {pair.id}"


def check_answers(
    table: PairTable, source: str, target: str, answers: str | Mapping[str, Sequence[str]]
) -> None:
    if not isinstance(answers, str):
        _check_word_sets(answers, source)
        fix = "Give each label its words under `answers`."
        _check_labels(table, source, [str(label) for label in answers], fix)
    elif answers == "english_verb_number":
        _check_labels(table, source, ["singular", "plural"], "Rename it, or use `answers: pair`.")
    elif answers in ("pair", "surprisal"):
        _check_targets(table, source, table.columns.index(target), answers)
    else:
        raise UserError(
            f"{source}: `answers` is {answers!r}. Use pair, surprisal, english_verb_number, "
            "or a list of words for each label."
        )


def _check_targets(table: PairTable, source: str, column: int, answers: str) -> None:
    shared = [p for p in table.pairs if p.first.cells[column] == p.second.cells[column]]
    differing = [p for p in table.pairs if p.first.cells[column] != p.second.cells[column]]
    if answers == "pair" and shared:
        pair = shared[0]
        fix = "Use `answers: surprisal`."
        if differing:
            fix = (
                f"This is so in {len(shared)} of {len(table.pairs)} pairs: mend them, or move "
                "them to a study of their own with `answers: surprisal`."
            )
        raise UserError(
            f"{place(source, pair, pair.first)}: the twins share their target, "
            f"{pair.first.cells[column]!r}, so `answers: pair` has no wrong answer to weigh. {fix}"
        )
    if answers == "surprisal" and differing:
        pair = differing[0]
        raise UserError(
            f"{place(source, pair, pair.first)}: `answers: surprisal` needs twins that share "
            f"their target, but these have {pair.first.cells[column]!r} and "
            f"{pair.second.cells[column]!r}. Make them the same, or use `answers: pair`."
        )


def _check_labels(table: PairTable, source: str, known: list[str], fix: str) -> None:
    lowered = {clean(label).lower() for label in known}
    for pair in table.pairs:
        for twin in (pair.first, pair.second):
            if twin.label.lower() not in lowered:
                raise UserError(
                    f"{place(source, pair, twin)}: the label is {twin.label!r}, but `answers` "
                    f"covers only {', '.join(known)}. {fix}"
                )


def _check_word_sets(answers: Mapping[str, Sequence[str]], source: str) -> None:
    label_of: dict[str, str] = {}
    seen: set[str] = set()
    for label, words in answers.items():
        if (name := clean(str(label)).lower()) in seen:
            raise UserError(f"{source}: `answers` names the label {label!r} twice. Join the lists.")
        seen.add(name)
        if not words:
            raise UserError(f"{source}: `answers` has no words for {label!r}. List at least one.")
        for word in words:
            if (other := label_of.setdefault(clean(str(word)), label)) != label:
                raise UserError(
                    f"{source}: `answers` lists {word!r} under both {other!r} and {label!r}. "
                    "Keep it under one."
                )
