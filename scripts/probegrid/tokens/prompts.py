"""A prompt and its own answers in one model's tokens."""

import json
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import regex

from probegrid.errors import UserError
from probegrid.stimuli.joining import Span, join_cells
from probegrid.stimuli.prompts import ANSWERS, END, TARGET
from probegrid.stimuli.records import Pair, Twin
from probegrid.stimuli.suites.record import PROMPT
from probegrid.tokens.chat import ChatTemplate, in_chat
from probegrid.tokens.tokenised import Tokenisation, first_token, misreadings
from probegrid.tokens.tokenizer import UNKNOWN, Encoded, Tokenizer, UnalignedError
from probegrid.tokens.trials import Prompt

_LAST_WORD = regex.compile(r"(?r) ?\S*\s*\Z")


def position_names(count: int) -> list[str]:
    """Returns the regions of `regions: tokens`, of which so many come before the last token."""
    return [*(f"T{number}" for number in range(1, count + 1)), END]


@dataclass(frozen=True)
class EncodedPrompt:
    """`text` is what the model reads before an answer, and `cells` are spans of it.

    The answer goes after the first `cut` of the tokens. A masked model's end token follows it.
    """

    text: str
    cells: list[Span]
    encoded: Encoded
    cut: int


class PromptReader:
    """Tokenises a prompt by itself, so that no answer changes it, and then spells each answer."""

    def __init__(self, tokenizer: Tokenizer, chat: ChatTemplate | None, spacing: str) -> None:
        self.tokenizer, self._chat, self._spacing = tokenizer, chat, spacing
        self._spell = lru_cache(2**16)(self._spelled)

    def read(self, text: str, cells: Sequence[str]) -> EncodedPrompt:
        """Returns the tokens of a prompt, which `cells` spell."""
        spans, typed = join_cells(cells, sentence=text)[1], None
        if self._chat:
            text, spans, typed = in_chat(text, spans, len(spans), self._chat, self.tokenizer)
        encoded = self.tokenizer.encode(text, typed)
        written = [at for at, word in enumerate(encoded.words) if word is not None]
        if not written:
            raise UnalignedError("the prompt yields no token")
        return EncodedPrompt(text, spans, encoded, written[-1] + 1)

    def answers(self, prompt: EncodedPrompt, answers: Sequence[str | int]) -> list[list[int]]:
        """Returns each distinct answer's tokens after that prompt."""
        (last_word, *_) = _LAST_WORD.findall(prompt.text[-100:])
        return [*map(list, dict.fromkeys(self._spell(last_word, answer) for answer in answers))]

    def written(self, lead: str, answer: str | int) -> str:
        """Returns an answer's text, with any space that parts it from the text before it."""
        if isinstance(answer, int):
            return self.tokenizer.decode([answer])
        if self._spacing == "exact" or answer[0].isspace() or lead[-1].isspace():
            return answer
        last = lead[-100:].split()[-1]
        return join_cells([last, answer], self._spacing)[0].removeprefix(last)

    def _spelled(self, last_word: str, answer: str | int) -> tuple[int, ...]:
        if isinstance(answer, int):
            if answer >= (self.tokenizer.size or answer + 1):
                raise UserError(
                    f"`token_ids`: this model has no token {answer}, but {self.tokenizer.size:,} "
                    "in all. Give the study the model that the ids were made for."
                )
            return (answer,)
        # If the answer would merge with the prompt's last token, as `00` does with `17`, it is
        # spelled after a character of another kind.
        for lead in (last_word, "0" if last_word[-1:].isalpha() else "a", "\n"):
            alone, both = map(self._bare, (lead, lead + self.written(last_word, answer)))
            if (tokens := both[len(alone) :]) and both[: len(alone)] == alone:
                if self.tokenizer.unknown in tokens:
                    raise UnalignedError(f"an answer {UNKNOWN}")
                return tokens
        raise UnalignedError("an answer yields no token")

    def _bare(self, text: str) -> tuple[int, ...]:
        encoded = self.tokenizer.encode(text)
        return tuple(t for t, w in zip(encoded.ids, encoded.words, strict=True) if w is not None)


def check_apart(right: Sequence[list[int]], wrong: Sequence[list[int]]) -> None:
    """Raises `UnalignedError` if an answer is in both sets."""
    if not set(map(tuple, right)).isdisjoint(map(tuple, wrong)):
        raise UnalignedError("a right and a wrong answer are the same tokens to this model")


@dataclass(frozen=True)
class PromptAligner:
    """Gives each of a prompt's tokens the region in which it ends, and the last token END."""

    columns: tuple[str, ...]
    codes: dict[str, int]  # Of the labels.
    tokenizer: Tokenizer
    settings: Tokenisation

    @property
    def regions(self) -> list[str]:
        """The names of the regions, with the target's."""
        by_position = self.settings.positions
        return [*position_names(by_position), TARGET] if by_position else [*self.columns]

    def text(self, twin: Twin) -> str:
        """Returns what a message shows of a twin."""
        return twin.annotations[PROMPT]

    def opens_with_region(self, twin: Twin) -> bool:
        """Whether the model's input begins with a region."""
        return not self.settings.chat

    def sides(self, pair: Pair) -> tuple[Prompt, Prompt, list[str]]:
        """Returns the twins' tokens, and the warnings on either."""
        (first, notes), (second, more) = (self._side(twin, pair) for twin in pair.twins)
        check_apart(first.answers, second.answers)
        if first.before == second.before:
            raise UnalignedError("the prompt and its twin are the same tokens to this model")
        if self.settings.unequal == "drop":
            for region in (region for region in first.regions if region != TARGET):
                if len(first.regions[region]) != len(second.regions[region]):
                    raise UnalignedError(f"the twins' {region} differs in token count")
            if len(first.before) != len(second.before):
                raise UnalignedError("the twins' last word differs in token count")
        slots = max(map(len, [*first.answers, *second.answers]))
        self.tokenizer.check_length(max(first.needs(slots), second.needs(slots)) + 1)
        return first, second, list(dict.fromkeys(notes + more))

    @cached_property
    def _reader(self) -> PromptReader:
        return PromptReader(self.tokenizer, self.settings.chat, self.settings.spacing)

    def _side(self, twin: Twin, pair: Pair) -> tuple[Prompt, list[str]]:
        tokenizer, text = self.tokenizer, self.text(twin)
        prompt = self._reader.read(text, twin.cells[:-1])
        answers = self._reader.answers(prompt, json.loads(twin.annotations[ANSWERS]))
        ids, cut = prompt.encoded.ids, prompt.cut
        regions = self._by_column(prompt, pair)
        if count := self.settings.positions:
            placed = [at for positions in regions.values() for at in positions]
            first = min(placed, default=cut - 1) if self.settings.chat else 0
            typed = [at for at in range(first, cut - 1) if prompt.encoded.words[at] is not None]
            regions = {
                f"T{n + 1}": [*typed[n : n + 1 if n + 1 < count else None]] for n in range(count)
            }
        regions |= {END: [cut - 1], TARGET: list(range(cut, cut + len(answers[0])))}
        notes = misreadings("a prompt", text, bool(tokenizer.unknowns(prompt.encoded)), tokenizer)
        if tokenizer.mask is None:
            notes += [first_token(name) for name, held in regions.items() if held[:1] == [0]]
        after = [] if tokenizer.mask is None else ids[cut:]
        side = Prompt(
            self.codes[twin.label],
            prompt.text,
            prompt.text,
            ids[:cut],
            answers[0],
            after,
            regions,
            tokenizer.mask,
        )
        return replace(side, answers=answers), notes

    def _by_column(self, prompt: EncodedPrompt, pair: Pair) -> dict[str, list[int]]:
        """The tokens before the last. Those after the cells, or in END's, follow the last cue."""
        names, spans = self.columns[:-2], prompt.cells[:-1]
        filled = [n for n in range(len(names)) if any(twin.cells[n] for twin in pair.twins)]
        ends, regions = [spans[n][1] for n in filled], {name: list[int]() for name in names}
        rest = filled[-1] if filled else len(names)
        differs = pair.first.cells[-2] != pair.second.cells[-2]
        rest += bool(filled) and names[rest].startswith("CUE") != differs
        for at, (start, end) in enumerate(prompt.encoded.spans[: prompt.cut - 1]):
            if prompt.encoded.words[at] is None or (self.settings.chat and end <= spans[0][0]):
                continue
            place = bisect_right(ends, max(start, end - 1))
            if (column := filled[place] if place < len(filled) else rest) < len(names):
                regions[names[column]].append(at)
        return regions
