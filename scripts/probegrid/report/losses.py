"""What was dropped, by reason."""

import csv
from pathlib import Path
from typing import NamedTuple

_EXAMPLES, _LONGEST = 2, 200


class Loss(NamedTuple):
    reason: str
    stimuli: int
    examples: list[str]


def read_losses(dropped: Path) -> list[Loss]:
    """The commonest reason first."""
    csv.field_size_limit(2**30)
    texts: dict[str, list[str]] = {}
    with dropped.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            texts.setdefault(row["reason"], []).append(row["text"] or row["stimulus"])
    losses = [
        Loss(reason, len(own), [_shortened(text) for text in own[:_EXAMPLES]])
        for reason, own in texts.items()
    ]
    return sorted(losses, key=lambda loss: -loss.stimuli)


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST else text[:_LONGEST] + "…"
