"""What a builder of stimuli takes, and what it gives: pairs, or a corpus of marked sentences."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from probegrid.errors import UserError

SPLITS = ("train", "dev", "test")
# With `folds`, the annotation that gives each pair's fold, from 1.
FOLD = "fold"
# The label of a span that is no phrase.
NO_CHUNK = "none"

# Limits on users' files.
MAX_TABLE_BYTES = 200_000_000
MAX_ROWS = 500_000
MAX_COLUMNS = 200
MAX_SENTENCE = 10_000


@dataclass(frozen=True)
class Source:
    """What a study's stimuli are read from.

    `corpus` names a corpus or a template, and is empty for the user's own files. `files` is keyed
    by role; a role that is a split's name gives the file's sentences that split. `encoding` is
    that of the text files, or None to have it detected.
    """

    corpus: str
    files: Mapping[str, Path]
    encoding: str | None = None

    def __str__(self) -> str:
        return self.corpus or ", ".join(str(path) for path in self.files.values())


@dataclass(frozen=True)
class TableKeys:
    """The keys of a study that say how its tables are read, named as in the config.

    `columns` has each role's column, by name or by number from 1. `compared` are the conditions
    that the study names, and `scores_only` says that it has an empty list of predictions.
    """

    columns: Mapping[str, str | int | list[str | int]] = field(default_factory=dict)
    header: bool | None = None
    where: Mapping[str, list[str]] = field(default_factory=dict)
    first: Literal["good", "bad"] | None = None
    good_label: str | None = None
    token_ids: bool | None = None
    first_word: int = 1
    exact: bool = False
    compared: tuple[str, ...] = ()
    scores_only: bool = False
    encoding: str | None = None
    most_rows: int = MAX_ROWS


@dataclass(frozen=True)
class Recipe:
    """The settings of a study that shape its stimuli, named as in the config.

    Pairs use `target`, `both_directions` and `answers`, which is only checked against them.
    Tagging uses `label`, and attractors `balance`. `folds` and `fits` decide which splits
    are needed, and the rest say how to read a suite.
    """

    size: Mapping[str, int] = field(default_factory=dict)
    seed: int = 0
    split_by: str | None = None
    target: str = ""
    both_directions: bool | None = None
    answers: str | Mapping[str, Sequence[str]] | None = None
    label: str = "upos"
    balance: bool = True
    folds: int | None = None
    fits: bool = True  # Whether the study fits anything, and so needs pairs to train on.
    fits_labels: bool = True  # Whether it fits to the twins' labels, and so needs two.
    keys: TableKeys = field(default_factory=TableKeys)
    chat: bool = False
    language: str = "en"
    predictions: list[str] | dict[str, list[str]] | None = None
    spacing: str = "natural"
    task: str | None = None
    conditions: Sequence[str] | None = None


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

    @property
    def twins(self) -> tuple[Twin, Twin]:
        """The first and the second sentence."""
        return self.first, self.second


@dataclass(frozen=True, slots=True)
class PairTable:
    """Pairs, and `columns`: the names of their cells. One with a `_` first is no region."""

    columns: tuple[str, ...]
    pairs: tuple[Pair, ...]
    dropped: tuple[Dropped, ...] = ()
    # What a suite implies, for a study that does not say.
    answers: str = ""
    start_token: bool | None = None
    cut_at_difference: bool = False  # The suite had no regions.

    @property
    def regions(self) -> tuple[str, ...]:
        """The columns that are analysed."""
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
    """Sentences with labelled stretches, and the items that were left out."""

    sentences: tuple[Sentence, ...]
    dropped: tuple[Dropped, ...] = ()


def check_sentence_length(length: int, where: str) -> None:
    """Refuse a sentence of more than `MAX_SENTENCE` characters. `where` is its file and row."""
    if length > MAX_SENTENCE:
        cause = f"the sentence has {length:,} characters, over the limit of {MAX_SENTENCE:,}"
        raise UserError(f"{where}: {cause}. Shorten it.")
