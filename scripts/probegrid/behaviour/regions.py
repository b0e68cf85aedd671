"""A suite's sentences in one model's tokens, and the region that each token counts in."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from probegrid.stimuli.joining import join_cells
from probegrid.stimuli.records import Dropped
from probegrid.stimuli.suites.record import Item, Sentence, Suite
from probegrid.tokens.tokenizer import Encoded, Tokenizer, UnalignedError

NO_REGION = -1
_UNKNOWN = "sentences hold text that the tokenizer lacks, so different words may score alike"
_STRADDLING = "sentences have a token in two regions, which counts in the first"
_FIRST_TOKEN = (
    "items differ in their first token, which a causal model does not score, and whose state is "
    "unlike any other. Set `start_token: true`"
)


class Placed(NamedTuple):
    """A sentence's tokens, and the index of each one's region, or `NO_REGION`."""

    encoded: Encoded
    regions: list[int]


class Aligner:
    """Tokenises items, and notes what goes wrong. With no `start_token`, each suite's holds."""

    def __init__(self, tokenizer: Tokenizer, start_token: bool | None) -> None:
        self.tokenizer = tokenizer
        self.dropped: list[Dropped] = []
        self._starting = cache(
            lambda own: tokenizer.starting(own if start_token is None else start_token)
        )
        self._faults: Counter[str] = Counter()

    def align(self, suite: Suite, items: Sequence[Item]) -> list[tuple[Item, list[Placed]]]:
        """Each item that the model can read, with its sentences in the order of the conditions."""
        readable = []
        for item in items:
            sentences = [item.sentences[condition] for condition in suite.conditions]
            try:
                placed = [self._place(suite, sentence) for sentence in sentences]
            except UnalignedError as error:
                name = f"{suite.name}:{item.name}"
                self.dropped.append(Dropped(name, sentences[0].text, str(error)))
                continue
            readable.append((item, placed))
            if self.tokenizer.mask is None and len({own.encoded.ids[0] for own in placed}) > 1:
                self._faults[_FIRST_TOKEN] += 1
        return readable

    def warnings(self) -> list[str]:
        """One sentence for each kind of fault among all that has been aligned."""
        found = [f"{count:,} of the {fault}." for fault, count in self._faults.items()]
        for reason, count in Counter(own.reason for own in self.dropped).items():
            first = next(own.item for own in self.dropped if own.reason == reason)
            found.append(f"{count:,} of the items are not scored, such as {first}: {reason}.")
        return found

    def _place(self, suite: Suite, sentence: Sentence) -> Placed:
        tokenizer = self._starting(suite.start_token)
        encoded = tokenizer.encode(sentence.text)
        tokenizer.check_length(len(encoded.ids))
        encoded.covering(0, len(sentence.text), "a sentence")
        borders = [end for _, end in join_cells(sentence.cells, sentence=sentence.text)[1][:-1]]
        regions = [bisect_right(borders, a) if b else NO_REGION for a, b in encoded.spans]
        if any(start < border < end for start, end in encoded.spans for border in borders):
            self._faults[_STRADDLING] += 1
        if tokenizer.unknowns(encoded):
            self._faults[_UNKNOWN] += 1
        if suite.answer_last and len(borders) in regions:
            rest = regions.index(len(borders)) + 1
            regions[rest:] = [NO_REGION] * (len(regions) - rest)
        return Placed(encoded, regions)
