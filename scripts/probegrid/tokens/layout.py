"""Which sentences the model reads, and which of their states the cache keeps."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path

import numpy as np

# The region of the rows that hold a test sentence whole.
WHOLE = ""


@dataclass(frozen=True)
class Layout:
    """Sentence s is `ids[bounds[s]:bounds[s + 1]]`, and sentences are sorted by length.

    A cache row is the mean state of the tokens `start:stop` of one sentence, mostly one token.
    Rows are sorted by region and then by sentence, so a batch writes one run of each region.
    """

    ids: np.ndarray
    bounds: np.ndarray
    regions: np.ndarray
    region: np.ndarray
    sentence: np.ndarray
    start: np.ndarray
    stop: np.ndarray
    item: np.ndarray

    @classmethod
    def load(cls, path: Path) -> "Layout":
        with np.load(path) as arrays:
            return cls(**arrays)

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            np.savez_compressed(file, **vars(self))

    def runs(self) -> dict[str, slice]:
        """Each region's rows."""
        edges = np.searchsorted(self.region, np.arange(len(self.regions) + 1)).tolist()
        return {str(name): slice(*edges[i : i + 2]) for i, name in enumerate(self.regions)}

    def hashes(self) -> np.ndarray:
        """A 64-bit hash of each sentence's tokens."""
        each = (ids.tobytes() for ids in np.split(self.ids.astype("<i4"), self.bounds[1:-1]))
        return np.frombuffer(
            b"".join(blake2b(tokens, digest_size=8).digest() for tokens in each), "<i8"
        )

    def whole_sentences(self) -> dict[tuple[int, ...], int]:
        """By its token ids, the row that each whole sentence would start at with its `lead`."""
        firsts = self._firsts()
        return {
            tuple(self.ids[self.bounds[s] : self.bounds[s + 1]].tolist()): int(
                row - self.start[row]
            )
            for row, s in zip(firsts, self.sentence[firsts], strict=True)
        }

    def lead(self) -> range:
        """The rows of the tokens that all whole sentences begin with, and only one of them has."""
        starts = self.start[firsts := self._firsts()]
        row = int(firsts[starts.argmin()]) if len(firsts) else 0
        return range(row, row + int(starts.max(initial=0)))

    def common_start(self) -> tuple[int, ...]:
        """The tokens that every sentence begins with, and goes on from."""
        starts, length = self.bounds[:-1], 0
        while length + 1 < self.bounds[1] and (self.ids[starts + length] == self.ids[length]).all():
            length += 1
        return tuple(self.ids[:length].tolist())

    def _firsts(self) -> np.ndarray:
        run = self.runs()[WHOLE]
        return run.start + np.unique(self.sentence[run], return_index=True)[1]


class LayoutBuilder:
    """Collects a layout's rows. A sentence that is added twice is read by the model once."""

    def __init__(self, regions: Sequence[str]) -> None:
        self._regions = {name: code for code, name in enumerate([*regions, WHOLE])}
        self._sentences: dict[bytes, int] = {}
        self._whole: set[tuple[int, ...]] = set()
        self._rows = array("i")

    def keep(
        self, ids: Sequence[int], region: str, starts: Sequence[int], item: int, width: int = 1
    ) -> None:
        """Adds a row for each of `starts`: the mean state of `width` tokens from there."""
        if starts:
            sentence = self._sentences.setdefault(array("i", ids).tobytes(), len(self._sentences))
            for start in starts:
                self._rows.extend((self._regions[region], sentence, start, start + width, item))

    def keep_whole(self, ids: Sequence[int], item: int, lead: int = 0) -> None:
        """Adds a row for every token, unless the sentence is kept whole already.

        Only the first sentence gets rows for the `lead`, which is so many tokens that all share.
        """
        if tuple(ids) not in self._whole:
            self.keep(ids, WHOLE, range(lead if self._whole else 0, len(ids)), item)
            self._whole.add(tuple(ids))

    def finish(self) -> Layout:
        """The layout of the rows so far."""
        sentences = [np.frombuffer(ids, dtype=np.intc) for ids in self._sentences]
        lengths = np.array([len(ids) for ids in sentences])
        order = np.argsort(lengths, kind="stable")
        rows = np.array(self._rows).reshape(-1, 5)
        rows[:, 1] = np.argsort(order)[rows[:, 1]]
        rows = rows[np.lexsort((rows[:, 1], rows[:, 0]))]
        ids = np.concatenate([sentences[index] for index in order])
        bounds = np.concatenate([[0], np.cumsum(lengths[order])])
        return Layout(ids, bounds, np.array(list(self._regions)), *rows.T)
