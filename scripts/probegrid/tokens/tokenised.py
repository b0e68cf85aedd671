"""A study's stimuli in one model's tokens."""

import logging
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from probegrid.errors import UserError
from probegrid.stimuli.records import Dropped
from probegrid.tokens.items import MOST_SUBSETS, Items
from probegrid.tokens.layout import LayoutBuilder
from probegrid.tokens.trials import Trial

WARN_ABOVE = 0.1


@dataclass(frozen=True)
class Tokenisation:
    """The study's keys that decide its tokens. Only `pooling` is for corpora."""

    target: str = ""
    unequal: str = "drop"
    both_directions: bool | None = None
    size: Mapping[str, int] = field(default_factory=dict)
    seed: int = 0
    pooling: str | None = None


@dataclass(frozen=True)
class Tokenised:
    """What one model keeps of a study. `offered` counts all that was tried, before `size`."""

    items: Items
    rows: LayoutBuilder
    dropped: list[Dropped]
    offered: int
    trials: dict[str, list[Trial]] = field(default_factory=dict)


def check_tokenised(tokenised: Tokenised, supervised: bool) -> None:
    """Refuses what is too little to score, and warns of heavy losses."""
    items, dropped = tokenised.items, tokenised.dropped
    loss = f"{len(dropped):,} of {tokenised.offered:,} stimuli are dropped for this model."
    if dropped:
        reason, count = Counter(own.reason for own in dropped).most_common(1)[0]
        example = next(own.text for own in dropped if own.reason == reason)
        loss += f" The commonest reason, in {count:,}: {reason}, as in {example[:80]!r}."
        loss += " `unequal: last_token` keeps those." if "token count" in reason else ""
    seen = set(zip(items.split, items.label, strict=True))
    for split in ("train", "test") if supervised else ("test",):
        if sum(own == split for own, _ in seen) < 2:
            raise UserError(
                f"the {split} split is left with fewer than two labels. {loss} Add stimuli."
            )
    tested = {side.label for t in tokenised.trials.get("test", []) for side in (t.own, t.twin)}
    for label in sorted(label for label in tested if ("train", label) not in seen):
        logging.warning(
            f"no training item is {items.labels[label]!r}, so probes and fitted directions know "
            "nothing of its test pairs. Add such pairs, or set `both_directions: true`."
        )
    if len(dropped) > WARN_ABOVE * tokenised.offered:
        logging.warning("%s dropped.tsv lists them.", loss)
    shown = {subset.partition("=")[0] for subset in items.subsets()}
    for name, values in items.annotations.items():
        if name not in shown and len(set(values)) > MOST_SUBSETS:
            logging.warning("#%s has over %d values, so it gives no subsets.", name, MOST_SUBSETS)
