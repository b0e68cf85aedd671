"""A test suite: items whose conditions are sentences cut into regions, and its predictions."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from probegrid.stimuli.joining import join_lines
from probegrid.stimuli.records import Dropped

GOOD, BAD, SENTENCE = "good", "bad", "sentence"
GOOD_IS_LIKELIER = f"(*;%{GOOD}%) < (*;%{BAD}%)"
CONTEXT, CONTINUATION = "context", "continuation"
# The regions and the conditions of prompts with their answers.
PROMPT, ANSWER = "prompt", "answer"
RIGHT, WRONG, TWIN = "right", "wrong", "twin"
# Before `right` or `wrong`, it names the best of a set of answers, and not their sum.
LIKELIEST = "likeliest_"
# SyntaxGym's suites set a comma or a full stop apart even inside a region. No language does.
_LOOSE_STOP = re.compile(r" (?=[.,](?: |$))")


@dataclass(frozen=True, slots=True)
class Condition:
    """One cell a region. `text` is the exact sentence, or empty where the cells must be joined.

    With `answers`, as texts or token ids, it is their prompt. `notes` has its row's annotations.
    """

    cells: tuple[str, ...]
    text: str = ""
    answers: tuple[str | int, ...] = ()
    notes: Mapping[str, str] = field(default_factory=dict, compare=False)

    def joined(self, spacing: str) -> str:
        """What the model reads.

        >>> Condition(("As he left", ", she slept .")).joined("natural")
        'As he left, she slept.'
        """
        if self.text:
            return self.text
        text = join_lines(self.cells, spacing)
        return _LOOSE_STOP.sub("", text) if spacing == "natural" else text


@dataclass(frozen=True, slots=True)
class Item:
    """The sentences that are compared with each other, by condition.

    `row` is where the item starts in its file. Items of one row are resampled together.
    `labels` gives a condition's class, where the file has one.
    """

    name: str
    row: int
    sentences: dict[str, Condition]
    labels: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Suite:
    """Items that all have the same conditions and regions.

    `origin` names the file in messages. `predictions` are formulas in SyntaxGym's notation, and
    are empty where the file has none. `start_token` is true where the file itself starts each
    sentence with one. With `answer_last`, the last region counts by its first token alone.
    `by_columns` says that the study's `columns` told how to read it, and `notes` names the columns
    that have no role.
    """

    name: str
    origin: str
    regions: tuple[str, ...]
    items: tuple[Item, ...]
    predictions: tuple[str, ...] = ()
    start_token: bool | None = None
    answer_last: bool = False
    by_columns: bool = False
    notes: tuple[str, ...] = ()
    dropped: tuple[Dropped, ...] = ()

    @property
    def is_factorial(self) -> bool:
        """Whether it is a design with regions, in which an effect's size matters."""
        is_choice = self.answer_last or self.regions in ((CONTEXT, CONTINUATION), (PROMPT, ANSWER))
        return bool(self.predictions and self.regions[1:]) and not is_choice

    @property
    def has_answers(self) -> bool:
        """Whether its items are prompts, each with a set of right and of wrong answers."""
        return any(sentence.answers for sentence in self.items[0].sentences.values())

    @property
    def conditions(self) -> tuple[str, ...]:
        """The conditions' names, in the first item's order."""
        return tuple(self.items[0].sentences)
