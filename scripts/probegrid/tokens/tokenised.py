"""A study's stimuli in one model's tokens."""

from dataclasses import dataclass, field

from probegrid.stimuli.records import Dropped
from probegrid.tokens.items import Items
from probegrid.tokens.layout import LayoutBuilder
from probegrid.tokens.trials import Trial


@dataclass(frozen=True)
class Tokenised:
    """`offered` counts all that was tried, kept or dropped, before `size` is applied."""

    items: Items
    rows: LayoutBuilder
    dropped: list[Dropped]
    offered: int
    trials: dict[str, list[Trial]] = field(default_factory=dict)
