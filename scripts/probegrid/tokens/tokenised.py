"""A study's stimuli in one model's tokens."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from probegrid.errors import UserError
from probegrid.stimuli.records import Dropped
from probegrid.tokens.chat import ChatTemplate
from probegrid.tokens.items import Items
from probegrid.tokens.layout import LayoutBuilder
from probegrid.tokens.tokenizer import SHARED, UNKNOWN, Tokenizer
from probegrid.tokens.trials import Trial

WARN_ABOVE = 0.1


@dataclass(frozen=True)
class Tokenisation:
    """The study's keys that decide its tokens. Corpora use only `pooling` and `start_token`."""

    target: str = ""
    unequal: str = "drop"
    both_directions: bool | None = None
    size: Mapping[str, int] = field(default_factory=dict)
    seed: int = 0
    pooling: str | None = None
    spacing: str = "natural"
    start_token: bool | str | None = None
    chat: ChatTemplate | None = None
    folds: int | None = None
    cut_at_difference: bool = False  # The regions are not the user's, so their borders may move.
    every_trial: bool = False  # Otherwise only the test trials are kept, and some to train on.
    keeps_lead: bool = True  # A region has rows even for the tokens that all sentences begin with.
    prompts: bool = False  # The rows are prompts, with their own answers.
    positions: int = 0  # With `regions: tokens`, how many come before END.


@dataclass(frozen=True)
class Tokenised:
    """What one model keeps of a study. `offered` counts all that was tried, before `size`.

    `warnings` say where the model reads something other than the user may think. `start` is the
    start token that every sentence was given, or empty.
    """

    items: Items
    rows: LayoutBuilder
    dropped: list[Dropped]
    offered: int
    trials: dict[str, list[Trial]] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    start: str = ""


def misreadings(name: str, text: str, unknown: bool, tokenizer: Tokenizer) -> list[str]:
    """Warnings on a `text` that the model reads otherwise than it looks. `name` names it."""
    found = []
    if unknown and tokenizer.unknown is not None:
        (token,) = tokenizer.pieces([tokenizer.unknown])
        found.append(f"{name} {UNKNOWN}, so the model reads {token} there.")
    if marker := tokenizer.marker_in(text):
        found.append(
            f"{name} holds {marker}, which is read as plain text and not as the model's marker. "
            "For the markers, set `chat` or `start_token` instead."
        )
    return found


def first_token(name: str) -> str:
    """The warning that `name` is where a causal model starts."""
    return (
        f"{name} is the model's first token, since no start token comes before it. A causal "
        "model's state there is unlike any other."
    )


def check_tokenised(tokenised: Tokenised, supervised: bool) -> list[str]:
    """Refuses what is too little to score. Returns all warnings on the tokens.

    `supervised` says that probes or directions are fitted to the labels.
    """
    items, dropped = tokenised.items, tokenised.dropped
    loss = f"{len(dropped):,} of {tokenised.offered:,} stimuli are dropped for this model."
    if dropped:
        reason, count = Counter(loss.reason for loss in dropped).most_common(1)[0]
        example = next(loss.text for loss in dropped if loss.reason == reason)
        loss += f" The commonest reason, in {count:,}: {reason}, as in {example[:80]!r}."
        loss += " `unequal: last_token` keeps those." if "token count" in reason else ""
    labels = np.array(items.label)
    if not items.in_split("test").any():
        raise UserError(f"the test split is left empty. {loss} Add stimuli.")
    # Clusters are scored against the labels. An intervention needs only each item's twin.
    labelled = supervised or not tokenised.trials
    parts = {"the test split is": items.in_split("test")} if labelled else {}
    if supervised and items.fold:
        parts |= {f"without fold {n}, training is": items.for_fitting(n) for n in items.folds()}
    elif supervised:
        parts = {"the train split is": items.for_fitting()} | parts
    for part, mask in parts.items():
        if len(set(labels[mask])) < 2:
            raise UserError(f"{part} left with fewer than two labels. {loss} Add stimuli.")
    trials, unseen = tokenised.trials.get("test", []), set[int]()
    folds: list[int | None] = [*items.folds()] or [None]
    for fold in folds if supervised else ():
        of_fold = [trial for trial in trials if fold is None or items.fold[trial.item] == fold]
        tested = {side.label for trial in of_fold for side in (trial.own, trial.twin)}
        unseen |= tested - set(labels[items.for_fitting(fold)])
    found = [*tokenised.warnings]
    if unseen:
        names = " or ".join(repr(items.labels[label]) for label in sorted(unseen)[:3])
        names += f" (of {len(unseen):,} such labels)" if len(unseen) > 3 else ""
        found.append(
            f"no training item is {names}, so a probe or a fitted direction knows nothing "
            "of those test pairs. Add such pairs, or set `both_directions: true`."
        )
    if len(dropped) > WARN_ABOVE * tokenised.offered:
        found.append(f"{loss} dropped.tsv lists them.")
    if shared := [loss for loss in dropped if loss.reason.endswith(SHARED)]:
        found.append(
            f"{len(shared):,} of {tokenised.offered:,} stimuli are dropped because one token holds "
            f"two cells: in {shared[0].text[-80:]!r}, {shared[0].reason}. To keep them, put both "
            "in one cell."
        )
    return found
