"""A suite's sentences in one model's tokens, and the region that each token counts in."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from probegrid.behaviour.words import (
    NO_WORD,
    boundaries_of,
    masked_together,
    split_words,
    words_of_tokens,
)
from probegrid.errors import UserError, choose
from probegrid.stimuli.joining import Span, join_cells
from probegrid.stimuli.records import Dropped
from probegrid.stimuli.suites.formula import parse_formula
from probegrid.stimuli.suites.record import CONTINUATION, RIGHT, WRONG, Condition, Item, Suite
from probegrid.tokens.boundaries import Boundaries
from probegrid.tokens.chat import ChatTemplate, in_chat
from probegrid.tokens.prompts import PromptReader, check_apart
from probegrid.tokens.tokenizer import SHARED, Boundary, Encoded, Tokenizer, UnalignedError

NO_REGION = -1
_UNKNOWN = "sentences hold text that the tokenizer lacks, which is scored as its unknown token"
_STRADDLING = (
    "sentences have a token in two regions, which counts in the first. No prediction depends on it"
)
_PARTLY_TIED = (
    "items of {suite} have the same sentence in two conditions, so that one of their comparisons "
    "is a tie for any model. They are counted, as the suite has them"
)
_FIRST_TOKEN = "items differ in their first token, which is not scored without a start token"


class Words(NamedTuple):
    """A sentence's words, the region in which each begins, and each token's word."""

    texts: list[str]
    regions: list[int]
    of_tokens: list[int]


class AlignedSentence(NamedTuple):
    """A sentence's tokens, the index of each one's region or `NO_REGION`, and its words."""

    encoded: Encoded
    regions: list[int]
    words: Words


class _Read(NamedTuple):
    """A placed sentence, with what the tokenizer has made of its text."""

    text: str
    placed: AlignedSentence
    counted: tuple[int, ...]  # The tokens up to the last that counts in a region.
    unknown: list[str]  # The texts that have become the unknown token.
    joined: list[tuple[int, int]]  # Each two regions that one token lies in.
    discarded: list[int]  # The regions of whose text no token holds anything.


class Aligner:
    """Tokenises items, and leaves out those on which a prediction cannot be tested."""

    def __init__(
        self,
        tokenizer: Tokenizer,
        start_token: bool | str | None,
        word_boundary: bool = True,
        chat: ChatTemplate | None = None,
        spacing: str = "natural",
    ) -> None:
        self.tokenizer, self.chat = tokenizer.starting(start_token, needed=not chat), chat
        self._prompts = PromptReader(self.tokenizer, chat, spacing)
        causal = tokenizer.mask is None
        self.boundaries = Boundaries(self.tokenizer) if word_boundary and causal else None
        self.dropped: list[Dropped] = []
        self._faults: Counter[str] = Counter()
        self._scorable: Counter[str] = Counter()  # By suite.

    def align(
        self, suite: Suite, items: Sequence[Item]
    ) -> list[tuple[Item, list[list[AlignedSentence]]]]:
        """Each item that can be scored, with each condition's sentence, or one for each answer."""
        scorable, comparisons = [], _comparisons(suite)
        for item in items:
            sentences = [item.sentences[condition] for condition in suite.conditions]
            try:
                if suite.has_answers:
                    scorable.append((item, self._answered(suite, item)))
                    continue
                read = [self._read(suite, sentence) for sentence in sentences]
                partly_tied = _check_item(read, comparisons, suite.regions)
            except UnalignedError as error:
                name = f"{suite.name}:{item.name}"
                self.dropped.append(Dropped(name, sentences[0].text, str(error)))
                continue
            scorable.append((item, [[sentence.placed] for sentence in read]))
            self._faults[_PARTLY_TIED.format(suite=suite.name)] += partly_tied
            self._faults[_STRADDLING] += sum(bool(sentence.joined) for sentence in read)
            self._faults[_UNKNOWN] += sum(bool(sentence.unknown) for sentence in read)
            if self.tokenizer.mask is None and len({each.counted[0] for each in read}) > 1:
                self._faults[_FIRST_TOKEN] += 1
        self._scorable[suite.name] += len(scorable)
        return scorable

    def warnings(self) -> list[str]:
        """One sentence for each kind of fault among all that has been aligned."""
        found = [f"{count:,} of the {fault}." for fault, count in self._faults.items() if count]
        for reason, count in Counter(dropped.reason for dropped in self.dropped).items():
            first = next(dropped.item for dropped in self.dropped if dropped.reason == reason)
            found.append(f"{count:,} of the items are not scored, such as {first}: {reason}.")
        if empty := [name for name, count in self._scorable.items() if not count]:
            found.append(f"No item of {', '.join(empty)} is scored, so it has no results.")
        return found

    def _answered(self, suite: Suite, item: Item) -> list[list[AlignedSentence]]:
        """As in a sweep, an answer has a boundary only where its tokens begin another's."""
        reader, sides = self._prompts, [item.sentences[side] for side in (RIGHT, WRONG)]
        prompt = reader.read(sides[0].text, sides[0].cells[:1])
        tokens = [reader.answers(prompt, side.answers) for side in sides]
        check_apart(*tokens)
        every = {tuple(answer) for answers in tokens for answer in answers}
        nested = {(a[:cut], a) for a in every for cut in range(1, len(a)) if a[:cut] in every}
        ended = {answer for both in nested for answer in both}
        encoded, cut, (cell,) = prompt.encoded, prompt.cut, prompt.cells
        before = self._placed(prompt.text, encoded, [cell])
        regions, words = before.regions[:cut], before.words
        tail = encoded.ids[cut:] if self.tokenizer.mask is not None else []
        # The prompt's last word would take a share of the answer's probability.
        inner = {at: kind for at, kind in before.encoded.boundaries.items() if at < cut - 1}

        def answered(answer: list[int]) -> AlignedSentence:
            ids, text = [*encoded.ids[:cut], *answer, *tail], self.tokenizer.decode(answer).strip()
            ends, size, rest = inner, len(answer), len(tail)
            if self.boundaries and tuple(answer) in ended:
                ends = inner | {len(ids) - 1: Boundary.NON_WORD}
            # A masked model's prompt is only context: its score would depend on the answer.
            scored = None if self.tokenizer.mask is None else range(cut, cut + size)
            marks: list[int | None] = [*before.encoded.words[:cut], *[-1] * size, *[None] * rest]
            with_answer = Words(
                [*words.texts, text],
                [*words.regions, 1],
                [*words.of_tokens[:cut], *[len(words.texts)] * size, *[NO_WORD] * rest],
            )
            placed = [*regions, *[1] * size, *[NO_REGION] * rest]
            if scored:
                placed[:cut], with_answer.of_tokens[:cut] = [NO_REGION] * cut, [NO_WORD] * cut
            return AlignedSentence(Encoded(ids, [], marks, ends, scored), placed, with_answer)

        right, wrong = ([*map(answered, answers)] for answers in tokens)
        return [right if condition.endswith(RIGHT) else wrong for condition in suite.conditions]

    def _placed(
        self, text: str, encoded: Encoded, cells: Sequence[Span], first_token_only: bool = False
    ) -> AlignedSentence:
        """With `first_token_only`, the last region counts by that token, which is no word."""
        borders, spans = [end for _, end in cells[:-1]], split_words(text, cells)
        regions = [bisect_right(borders, a) if b else NO_REGION for a, b in encoded.spans]
        if self.chat:  # The template's tokens are in no region.
            inside = (any(a < end and start < b for start, end in cells) for a, b in encoded.spans)
            regions = [r if is_in else NO_REGION for r, is_in in zip(regions, inside, strict=True)]
        counted, cut = len(regions), first_token_only and len(borders) in regions
        if cut:
            counted = regions.index(len(borders)) + 1
            regions[counted:] = [NO_REGION] * (len(regions) - counted)
        both = zip(regions, words_of_tokens(encoded, spans), strict=True)
        parts = [None if region == NO_REGION else (region, word) for region, word in both]
        if self.boundaries:
            found = boundaries_of(text, encoded, parts, self.boundaries)
            found = {at: kind for at, kind in found.items() if not cut or at < counted - 2}
            encoded = replace(encoded, boundaries=found)
        if self.tokenizer.mask is not None:
            encoded = replace(encoded, words=masked_together(text, encoded, self.tokenizer))
        words = Words(
            [text[start:end] for start, end in spans],
            [bisect_right(borders, start) for start, _ in spans],
            [part[1] if part else NO_WORD for part in parts],
        )
        return AlignedSentence(encoded, regions, words)

    def _reply(self, suite: Suite, chat: ChatTemplate) -> int:
        """The region at which a chat's reply begins."""
        if (name := chat.reply_from or CONTINUATION) not in suite.regions:
            raise UserError(
                f"`chat`: set `reply_from` to the region of {suite.name} that begins the reply. "
                f"{choose(name, suite.regions)}"
            )
        return suite.regions.index(name)

    def _read(self, suite: Suite, sentence: Condition) -> _Read:
        text, tokenizer, typed = sentence.text, self.tokenizer, None
        cells = join_cells(sentence.cells, sentence=text)[1]
        if chat := self.chat:
            text, cells, typed = in_chat(text, cells, self._reply(suite, chat), chat, tokenizer)
        encoded = tokenizer.encode(text, typed)
        encoded.covering(0, len(text), "a sentence")
        placed = self._placed(text, encoded, cells, suite.answer_last)
        regions = placed.regions
        held = [encoded.holding(*cell) for cell in cells]
        joined = [
            (regions[positions[0]], region)
            for region, positions in enumerate(held)
            if positions and regions[positions[0]] not in (region, NO_REGION)
        ]
        discarded = [n for n, (start, end) in enumerate(cells) if start < end and not held[n]]
        unknown = sorted(text[slice(*encoded.spans[at])] for at in tokenizer.unknowns(encoded))
        counted = max((at + 1 for at, n in enumerate(regions) if n != NO_REGION), default=1)
        return _Read(text, placed, tuple(encoded.ids[:counted]), unknown, joined, discarded)


def _comparisons(suite: Suite) -> list[np.ndarray]:
    """For each comparison in the predictions, each surprisal's weight [condition, region] in it."""
    shape = len(suite.conditions), len(suite.regions)
    units = np.eye(shape[0] * shape[1]).reshape(-1, *shape)
    formulas = (
        parse_formula(text, suite.conditions, suite.regions, suite.origin)
        for text in suite.predictions
    )
    return [
        (comparison.effect(units) - comparison.effect(0 * units)).round().reshape(shape)
        for formula in formulas
        for comparison in formula.comparisons()
    ]


def _check_item(
    read: Sequence[_Read], comparisons: Sequence[np.ndarray], regions: Sequence[str]
) -> bool:
    """Raises `UnalignedError` if the tokens, and not the model, would decide the predictions.

    Returns whether some comparisons, though not all, are between sentences that are written alike.
    """
    comparisons = [weights for weights in comparisons if weights.any()]
    for weights in comparisons:
        _check_regions(read, weights, regions)
    texts, tokens = [each.text for each in read], [each.counted for each in read]
    ties = [weights for weights in comparisons if _cancels(weights, tokens)]
    if not all(_cancels(weights, texts) for weights in ties):
        raise UnalignedError("the sentences that are compared are the same tokens to this model")
    if ties and len(ties) == len(comparisons):
        raise UnalignedError("the sentences that are compared are identical")
    return bool(ties)


def _check_regions(read: Sequence[_Read], weights: np.ndarray, regions: Sequence[str]) -> None:
    """Raises `UnalignedError` unless the text that a comparison weighs has tokens of its own."""
    compared = [(row, sentence) for row, sentence in zip(weights, read, strict=True) if row.any()]
    for row, sentence in compared:
        for first, second in sentence.joined:
            if row[first] != row[second]:
                raise UnalignedError(f"{regions[second if row[second] else first]} {SHARED}")
        for region in sentence.discarded:
            if row[region] and not row.all():
                raise UnalignedError(f"{regions[region]} yields no token")
        if sentence.unknown != compared[0][1].unknown:
            raise UnalignedError("its sentences differ in text that the tokenizer lacks")


def _cancels(weights: np.ndarray, sentences: Sequence[Hashable]) -> bool:
    """Whether the weights [condition, region] sum to 0 among the conditions of each sentence."""
    sums: dict[Hashable, np.ndarray] = {}
    for row, sentence in zip(weights, sentences, strict=True):
        sums[sentence] = sums.get(sentence, 0) + row
    return not any(row.any() for row in sums.values())
