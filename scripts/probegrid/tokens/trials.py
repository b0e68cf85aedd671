"""An item and its twin as one model reads them: what an intervention works on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import TypeAdapter

MASK = "MASK"


@dataclass(frozen=True)
class Prompt:
    """One twin. Its tokens are `before + target + after`, and `regions` has positions in those.

    `lead` is the text before the target, and `mask` is None for a causal model.
    """

    label: int
    text: str
    lead: str
    before: list[int]
    target: list[int]
    after: list[int]
    regions: dict[str, list[int]]
    mask: int | None
    answers: list[list[int]] = field(
        default_factory=list
    )  # If it lists its own. `target` is the first.

    @property
    def sentence(self) -> tuple[int, ...]:
        return (*self.before, *self.target, *self.after)

    @property
    def cached(self) -> tuple[int, ...]:
        """The tokens whose states the cache holds. They begin with `context()`."""
        return self.sentence if self.mask is None else self.context()

    def context(self, slots: int = 1, filled: Sequence[int] = ()) -> tuple[int, ...]:
        """The input that predicts the token after `filled`, in an answer of `slots` tokens."""
        if self.mask is None:
            return (*self.before, *filled)
        return (*self.before, *filled, *[self.mask] * (slots - len(filled)), *self.after)

    def needs(self, slots: int) -> int:
        """The length of the longest context for an answer of `slots` tokens."""
        return len(self.before) + slots + (-1 if self.mask is None else len(self.after))

    def read(self, filled: Sequence[int] = ()) -> int:
        """Where in the context that prediction is made."""
        return len(self.before) + len(filled) - (self.mask is None)

    def positions(self, region: str, slots: int = 1) -> list[int]:
        """A region's tokens in the context. In a causal model, only those before the target."""
        cut = len(self.before)
        if region == MASK:
            return list(range(cut, cut + slots))
        if self.mask is None:
            return [position for position in self.regions[region] if position < cut]
        shift = slots - len(self.target)
        return [p if p < cut else p + shift for p in self.regions[region]]


@dataclass(frozen=True)
class Trial:
    """An item, by its index in `Items`, with its own sentence and its twin's."""

    item: int
    own: Prompt
    twin: Prompt

    @property
    def sign(self) -> int:
        """1 if the item's label is listed before its twin's, else -1."""
        return 1 if self.own.label < self.twin.label else -1

    def aligned(self, region: str, slots: int = 1) -> tuple[list[int], list[int]]:
        """The positions to edit, and the twin's for each. Unequal twins meet at the last token."""
        here, twin = self.own.positions(region, slots), self.twin.positions(region, slots)
        if not here or not twin:
            return [], []
        return (here, twin) if len(here) == len(twin) else (here[-1:], twin[-1:])


def save_trials(trials: dict[str, list[Trial]], path: Path) -> None:
    """Writes the trials of each split as JSON."""
    path.write_bytes(TypeAdapter(dict[str, list[Trial]]).dump_json(trials))


def load_trials(path: Path) -> dict[str, list[Trial]]:
    """The trials by split: every test item in order, and a sample of the training items."""
    return TypeAdapter(dict[str, list[Trial]]).validate_json(path.read_bytes())
