"""What every source of stimuli gives: a table of pairs, or a corpus of marked sentences."""

from collections.abc import Mapping
from dataclasses import dataclass, field

SPLITS = ("train", "dev", "test")
# The label of a span that is no phrase.
NO_CHUNK = "none"


@dataclass(frozen=True, slots=True)
class Dropped:
    """An item that was left out. Items dropped for one cause share the wording of `reason`."""

    item: str
    text: str
    reason: str


@dataclass(frozen=True, slots=True)
class Twin:
    """One sentence of a pair. Annotations are keyed by their column's name, without the `#`."""

    label: str
    cells: tuple[str, ...]
    annotations: Mapping[str, str] = field(default_factory=dict)
    line: int = field(default=0, compare=False)  # In the user's file, for messages; 0 if none.


@dataclass(frozen=True, slots=True)
class Pair:
    """An item and its counterfactual. `split` is empty until one is assigned."""

    id: str
    split: str
    first: Twin
    second: Twin


@dataclass(frozen=True, slots=True)
class PairTable:
    """`columns` names each twin's cells in sentence order; a name with a `_` first is no region."""

    columns: tuple[str, ...]
    pairs: tuple[Pair, ...]
    dropped: tuple[Dropped, ...] = ()

    @property
    def regions(self) -> tuple[str, ...]:
        return tuple(column for column in self.columns if not column.startswith("_"))

    def uses_both(self, both_directions: bool | None) -> bool:
        """Whether second rows are items too. By default they are if they bring a new label."""
        if both_directions is not None:
            return both_directions
        firsts = {pair.first.label for pair in self.pairs}
        return any(pair.second.label not in firsts for pair in self.pairs)


@dataclass(frozen=True, slots=True)
class Mark:
    """A labelled stretch of a sentence, `text[start:end]`: a word, a phrase or all of it."""

    start: int
    end: int
    label: str


@dataclass(frozen=True, slots=True)
class Sentence:
    """A sentence of a corpus. `split` is empty until one is assigned."""

    id: str
    split: str
    text: str
    marks: tuple[Mark, ...]
    annotations: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Corpus:
    sentences: tuple[Sentence, ...]
    dropped: tuple[Dropped, ...] = ()
