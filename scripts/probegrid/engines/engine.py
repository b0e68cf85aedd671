"""What both engines share: from treatments over trials to the answers' log-probabilities."""

import logging
from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import accumulate, islice, takewhile
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from probegrid.engines.passes import Pass, Questions
from probegrid.engines.treatments import Edit, Patch, Point, Tokens, Treatment
from probegrid.errors import UserError
from probegrid.tokens.answers import AnswerKey
from probegrid.tokens.trials import Side, Trial

T = TypeVar("T")
# Enough rows for the matrix products to reach their rate, few enough to stay near the cache.
_CPU_TOKENS = 1536
_GPU_BYTES_PER_TOKEN = 2**20


@dataclass(frozen=True)
class Stored:
    """Untouched values that need no computing: each sentence's first row, and a reader a point."""

    rows: Mapping[tuple[int, ...], int] = field(default_factory=dict)
    readers: Mapping[Point, Callable[[slice], np.ndarray]] = field(default_factory=dict)


NOTHING_STORED = Stored()


@dataclass(frozen=True)
class Rewrite:
    """A patch in a batch: its `places` [token] are numbered through the batch's sentences."""

    point: Point
    places: Tensor
    edit: Edit
    untouched: Tokens

    def apply(self, values: Tensor, rows: Tensor | None = None) -> Tensor:
        """Returns `values` [row, width], edited at `rows`, which by default are `places`."""
        rows = self.places if rows is None else rows
        edited = self.edit(replace(self.untouched, states=values[rows]))
        return values.index_put((rows,), edited.to(values.dtype))


@dataclass(frozen=True)
class Copies:
    """Patched copies of one layer's states, for a batch of sentences of one length."""

    layer: int
    ids: Tensor  # [sentence, token]
    clean: Tensor  # [sentence, token, width]
    read: Tensor  # [sentence]: the position whose prediction is wanted
    source: Tensor  # [copy]: the sentence that each copy was made from
    patched: Tensor  # [copy, token, width]
    later: Sequence[Rewrite] = ()  # The patches above that layer, placed in the copies.


class Engine(ABC):
    """Runs treatments on a model. A subclass supplies the arithmetic: `states` and `resume`."""

    batch_size: int | None = None  # In sentences. None sizes batches to the device.

    def __init__(self, blocks: int, causal: bool, device: torch.device) -> None:
        self.blocks, self.causal, self.device = blocks, causal, device
        free = torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else 0
        self._tokens, self._ceiling = max(_CPU_TOKENS, free // _GPU_BYTES_PER_TOKEN), float("inf")

    @abstractmethod
    def states(self, ids: Tensor, wanted: Tensor | None = None) -> Iterator[Tensor]:
        """Yields each layer's states [sentence, token, width], from layer 0 up.

        With `wanted` [sentence, token], only those tokens' states need be right.
        """

    @abstractmethod
    def resume(self, copies: Copies) -> Tensor:
        """Returns the logits [copy, vocabulary] that follow from the patched states."""

    @abstractmethod
    def predictions(self, ids: Tensor, wanted: Tensor) -> Iterator[Tensor]:
        """Yields the untouched logits [token, vocabulary] at `wanted`, some tokens at a time.

        `wanted` ascends, and numbers tokens through `ids` [sentence, token]. A causal model's
        sentences may be padded on the right. A masked model has one wanted token in each.
        """

    def untouched(
        self, trials: Sequence[Trial], key: AnswerKey, stored: Stored = NOTHING_STORED
    ) -> Tensor:
        """Returns log P(right answer) and log P(wrong answer) [trial, 2], with no patch."""
        return self.treated(trials, key, [()], stored)[0][0]

    def treated(
        self,
        trials: Sequence[Trial],
        key: AnswerKey,
        treatments: Sequence[Treatment],
        stored: Stored = NOTHING_STORED,
    ) -> tuple[Tensor, Tensor]:
        """Returns log P(right) and log P(wrong) [treatment, trial, 2], and where they hold.

        Where the mask [treatment, trial] is false, the treatment provably changes nothing and
        was not run: the untouched model's values stand.
        """
        questions = Questions(trials, key, self.device)
        passes, counts = questions.passes, Counter(p.index for p in questions.passes)
        trial_of = self.indices([p.index for p in passes])
        # The factors of one answer are run all or none, and their other batches are not known yet.
        always = self.indices([counts[p.index] > 1 for p in passes]) > 0
        starts = [min((p.site.point.layer for p in own), default=self.blocks) for own in treatments]

        def work(group: list[int], batch: slice) -> tuple[Tensor, ...]:
            chosen = [treatments[index] for index in group]
            copies, which, moved = self.copies(passes[batch], chosen, always[batch], stored)
            at, read = copies.source + batch.start, copies.clean.new_zeros(0, questions.width)
            if len(at):
                read = questions.read(self.resume(copies), at)
            return self.indices(group)[which], at, read, moved

        parts, lengths = [], [len(p.ids) for p in passes]
        for layer in set(starts):  # Treatments that begin at one layer share its untouched states.
            group = [index for index, start in enumerate(starts) if start == layer]
            parts += [part for _, part in self.batches(lengths, partial(work, group), len(group))]
        treatment, at, read, moved = map(torch.cat, zip(*parts, strict=True))
        table = read.new_zeros(len(treatments), len(passes), questions.width)
        holds = moved.new_zeros(len(treatments), len(trials))
        holds[treatment[moved], trial_of[at[moved]]] = True
        return questions.combine(table.index_put((treatment, at), read)), holds

    def copies(
        self,
        passes: Sequence[Pass],
        treatments: Sequence[Treatment],
        always: Tensor,
        stored: Stored = NOTHING_STORED,
    ) -> tuple[Copies, Tensor, Tensor]:
        """Copies each pass for each treatment that can move it, or for all where `always` [pass].

        Also returns each copy's treatment, and whether it can move. The passes have one length,
        and the treatments one lowest layer.
        """
        layer = min((p.site.point.layer for p in treatments[0]), default=self.blocks)
        own = cache(lambda point: self._own(point, passes, stored))
        twins = cache(lambda point: self._twins(point, passes, own(point), stored))
        ids = self.indices([p.ids for p in passes])
        read = self.indices([p.trial.own.read(p.filled) for p in passes])
        clean, length = own(Point(layer)), ids.shape[1]
        edited, later = [], []
        for index, treatment in enumerate(treatments):
            edited.append(clean.flatten(0, 1))
            for patch in treatment:
                rewrite = self._place(
                    patch, passes, own(patch.site.point), *twins(patch.site.point)
                )
                if rewrite and rewrite.point == Point(layer):
                    edited[index] = rewrite.apply(edited[index])
                elif rewrite:
                    later.append((index, rewrite))
        patched = torch.stack(edited).unflatten(1, ids.shape)
        touched = (patched != clean).any(-1)
        for index, rewrite in later:
            touched[index].view(-1)[rewrite.places] = True
        # After the last block, no token can reach the one that is read.
        moved = touched[:, range(len(passes)), read] if layer == self.blocks else touched.any(-1)
        moved[[index for index, treatment in enumerate(treatments) if not treatment]] = True
        which, source = (moved | always).nonzero(as_tuple=True)
        first = number(moved | always) * length
        placed = [
            replace(r, places=first[i, r.places // length] + r.places % length) for i, r in later
        ]
        copies = Copies(layer, ids, clean, read, source, patched[which, source], placed)
        return copies, which, moved[which, source]

    def batches(
        self, lengths: Sequence[int], work: Callable[[slice], T], copies: int = 1, start: int = 0
    ) -> Iterator[tuple[slice, T]]:
        """Yields runs of equal `lengths`, so that nothing is padded, each with `work`'s result.

        Each item costs `copies` sentences. A batch that runs out of memory is halved.
        """
        while start < len(lengths):
            length = lengths[start]
            tokens = self.batch_size * length if self.batch_size else self._tokens
            most = max(1, int(min(tokens, self._ceiling)) // (length * copies))
            size = len(list(takewhile(length.__eq__, lengths[start : start + most])))
            try:
                result = work(slice(start, start + size))
            except (RuntimeError, MemoryError) as error:
                typed = isinstance(error, MemoryError | torch.OutOfMemoryError)
                if not (typed or "allocate memory" in str(error) or "out of memory" in str(error)):
                    raise
                if size == 1:
                    raise UserError(
                        f"One sentence of {length} tokens does not fit in memory. "
                        "Give the job more memory, or choose a smaller model."
                    ) from None
                self._ceiling = size // 2 * length * copies
                logging.warning("a batch of %d ran out of memory; halving it.", size)
                continue
            yield slice(start, start + size), result
            start += size

    def indices(self, values: Sequence[object] | np.ndarray) -> Tensor:
        """Returns the values as a tensor of integers on the engine's device."""
        return torch.as_tensor(values, dtype=torch.long, device=self.device)

    def _place(
        self, patch: Patch, passes: Sequence[Pass], own: Tensor, twins: Tensor, starts: list[int]
    ) -> Rewrite | None:
        aligned = [
            (index, here, starts[index] + there)
            for index, p in enumerate(passes)
            for here, there in zip(*p.trial.aligned(patch.site.region, p.slots), strict=True)
        ]
        if not aligned:
            return None
        sentence, position, twin_rows = self.indices(aligned).T
        about = self.indices(
            [(p.trial.own.label, p.trial.twin.label, p.trial.item) for p in passes]
        )
        tokens = Tokens(own[sentence, position], twins[twin_rows], *about[sentence].T)
        places = sentence * own.shape[1] + position
        return Rewrite(patch.site.point, places, patch.edit, tokens)

    def _own(self, point: Point, passes: Sequence[Pass], stored: Stored) -> Tensor:
        return torch.stack(self._values(point, [(p.trial.own, p.ids) for p in passes], stored))

    def _twins(
        self, point: Point, passes: Sequence[Pass], own: Tensor, stored: Stored
    ) -> tuple[Tensor, list[int]]:
        """The twins' values [row, width], and where each begins. If causal, up to the target."""
        sides = [
            (p.trial.twin, p.trial.twin.context(p.slots, () if self.causal else p.filled))
            for p in passes
        ]
        twins = self._values(point, sides, stored)
        # Up to their first difference causal twins are one sentence, whatever rounding says.
        for index, p in enumerate(passes if self.causal else ()):
            tokens = zip(p.trial.own.before, p.trial.twin.before, strict=False)
            same = len(list(takewhile(lambda both: both[0] == both[1], tokens)))
            twins[index] = torch.cat([own[index, :same], twins[index][same:]])
        return torch.cat(twins), list(accumulate(map(len, twins), initial=0))

    @torch.no_grad()
    def _values(
        self, point: Point, contexts: Sequence[tuple[Side, tuple[int, ...]]], stored: Stored
    ) -> list[Tensor]:
        """Each context's untouched values [token, width]: as stored, or else from the model."""
        if point != Point(point.layer) or not 0 <= point.layer <= self.blocks:
            raise ValueError(f"The engine has no {point}.")
        found: dict[tuple[int, ...], Tensor] = {}
        lacking: dict[int, dict[tuple[int, ...], None]] = {}
        for side, ids in contexts:
            row = stored.rows.get(side.cached)
            if point in stored.readers and row is not None and side.cached[: len(ids)] == ids:
                values = stored.readers[point](slice(row, row + len(ids)))
                found[ids] = torch.from_numpy(values).to(self.device)
            else:
                lacking.setdefault(len(ids), {})[ids] = None
        for batch in lacking.values():
            layers = self.states(self.indices(list(batch)))
            (computed,) = deque(islice(layers, point.layer + 1), maxlen=1)
            found.update(zip(batch, computed, strict=True))
        return [found[ids] for _, ids in contexts]


def number(mask: Tensor) -> Tensor:
    """Numbers a mask's true entries from 0, in reading order."""
    return mask.flatten().cumsum(0).view_as(mask) - 1
