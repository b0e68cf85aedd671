"""Twins that a model cannot tell apart where it predicts the target, so that no edit can matter."""

from collections.abc import Callable, Sequence

from probegrid.errors import UserError
from probegrid.stimuli.lookalikes import Lookalike, are_alike
from probegrid.tokens.items import Items
from probegrid.tokens.trials import Trial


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
    for pair in map(Lookalike._make, pairs):  # A stored survey holds them as lists.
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
        alike = differing and all(map(are_alike, differing))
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


def _same(two: Sequence[object]) -> bool:
    return two[0] == two[1]
