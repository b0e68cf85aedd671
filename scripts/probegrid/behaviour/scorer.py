"""Tokens' scores for sentences of any length. What is known by its content is not scored again."""

import hashlib
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import TypeVar

import numpy as np
import safer

from probegrid.behaviour.windows import windows
from probegrid.errors import UserError
from probegrid.tokens.tokenizer import Encoded, Tokenizer

T = TypeVar("T")
# The tokens that the model reads in one step. A masked model reads a sentence once for each token.
_TOKENS_A_STEP = 30_000
# Saving the journal may take this share of the time.
_SAVING = 0.02

# Gives each sentence's scores [token, column].
Score = Callable[[Sequence[Encoded]], list[np.ndarray]]


class Scorer:
    """Scores groups of sentences, such as an item's. A group's shared beginnings tie exactly.

    `known` are files that `save` wrote with the same model and scoring, before a kill or an edit.
    """

    def __init__(
        self,
        score: Score,
        tokenizer: Tokenizer,
        known: Iterable[Path] = (),
        journal: Path | None = None,
    ) -> None:
        self._score, self._journal, self._next_save = score, journal, 0.0
        self._longest, self._causal = tokenizer.longest, tokenizer.mask is None
        self._known = {key: rows for path in known if path.exists() for key, rows in _load(path)}
        self._steps: list[np.ndarray] = []  # Each one's keys, their sizes, and their scores.

    def scores(
        self, groups: Iterable[tuple[T, Sequence[Encoded]]]
    ) -> Iterator[tuple[T, list[np.ndarray]]]:
        """Yields what stands for each group, with each of its sentences' scores."""
        waiting: list[tuple[T, list[list[Encoded]]]] = []
        tokens = 0
        for name, sentences in groups:
            waiting.append((name, [windows(s, self._longest, self._causal) for s in sentences]))
            if (tokens := tokens + self._cost(sentences)) >= _TOKENS_A_STEP:
                yield from self._joined(waiting)
                waiting, tokens = [], 0
        yield from self._joined(waiting)

    def save(self, path: Path) -> None:
        """Writes the scores of all groups so far."""
        with safer.open(path, "wb", temp_file=True) as file:
            np.savez(file, *self._steps)

    def _cost(self, sentences: Sequence[Encoded]) -> int:
        lengths = [len(sentence.ids) for sentence in sentences]
        if self._causal:  # A prompt's answers share it.
            return min(sum(lengths), 4 * max(lengths) + len(lengths))
        return sum(length * min(length, self._longest) for length in lengths)

    def _joined(
        self, groups: Sequence[tuple[T, list[list[Encoded]]]]
    ) -> Iterator[tuple[T, list[np.ndarray]]]:
        """A group's first windows are scored together, and so are its second."""
        levels = [[*filter(None, level)] for _, each in groups for level in zip_longest(*each)]
        found = iter(self._in_steps(levels))
        for name, each in groups:
            parts: list[list[np.ndarray]] = [[] for _ in each]
            for level in zip_longest(*each):
                for rows, piece, pieces in zip(parts, level, each, strict=True):
                    if piece:
                        rows.append(next(found)[piece.scored if pieces[1:] else slice(None)])
            yield name, [np.concatenate(rows).astype(float) for rows in parts]

    def _in_steps(self, levels: Sequence[Sequence[Encoded]]) -> Iterator[np.ndarray]:
        start = tokens = 0
        for stop, level in enumerate(levels, 1):
            if (tokens := tokens + self._cost(level)) >= _TOKENS_A_STEP or stop == len(levels):
                yield from self._step(levels[start:stop])
                start, tokens = stop, 0

    def _step(self, levels: Sequence[Sequence[Encoded]]) -> list[np.ndarray]:
        keys = [_key(level) for level in levels]
        new = [
            s
            for key, level in zip(keys, levels, strict=True)
            if key not in self._known
            for s in level
        ]
        fresh = iter(self._score(new) if new else ())
        found = [
            self._known[key] if key in self._known else np.concatenate([next(fresh) for _ in level])
            for key, level in zip(keys, levels, strict=True)
        ]
        scores = np.concatenate(found, dtype=np.float32)
        if not np.isfinite(scores).all():
            raise UserError("The model's probabilities are not numbers. Check its weights.")
        self._steps += np.frombuffer(b"".join(keys), "V16"), np.array([*map(len, found)]), scores
        if new and self._journal and (start := time.monotonic()) >= self._next_save:
            self.save(self._journal)
            self._next_save = start + (time.monotonic() - start) / _SAVING
        return np.split(scores, np.cumsum([len(s.ids) for level in levels for s in level])[:-1])


def _key(sentences: Sequence[Encoded]) -> bytes:
    read = [(s.ids, s.words, s.boundaries, s.scored) for s in sentences]
    return hashlib.blake2b(repr(read).encode(), digest_size=16).digest()


def _load(path: Path) -> Iterator[tuple[bytes, np.ndarray]]:
    with np.load(path) as file:
        arrays = iter(file.values())
        for keys, sizes, scores in zip(arrays, arrays, arrays, strict=True):
            yield from zip(keys.tolist(), np.split(scores, sizes.cumsum()[:-1]), strict=True)
