"""What both engines share: from treatments over trials to the answers' log-probabilities."""

import logging
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice, takewhile
from math import ceil, inf
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from probegrid.engines.copies import (
    Batch,
    Copies,
    Placed,
    columns,
    needs,
    receivers_of,
    start_of,
)
from probegrid.engines.leads import Lead, kind_of, reaches
from probegrid.engines.lockstep import Lockstep
from probegrid.engines.passes import Pass, Questions
from probegrid.engines.treatments import Donor, Patch, Treatment
from probegrid.errors import UserError, is_out_of_memory
from probegrid.sites import Site
from probegrid.tokens.answers import AnswerKey
from probegrid.tokens.leads import SHORTEST, lead_length
from probegrid.tokens.trials import Prompt, Trial

T = TypeVar("T")
# Enough rows for the matrix products to reach their rate, few enough to stay near the cache.
_CPU_TOKENS = 1536
_GPU_BYTES_PER_TOKEN = 2**20
# A batch has room for at most so many treatments of each sentence. More take turns.
_TREATMENTS = 12
# The untouched values of so many sites, and the twin's, weigh about as much as a running copy.
_SITES = 8
_LENS_TOKENS = 160
# A sentence has a batch to itself if that spares it so many tokens, which no patch can reach.
_ALONE = 128
# Gives a layer's stored states [token, width] of some tokens, if there are any.
Reader = Callable[[int], Tensor | None]


@dataclass(frozen=True)
class Stored:
    """Untouched values that need no computing: each sentence's first row, and a reader a site.

    The first tokens of every sentence are in the rows `lead`, and not where its own would be.
    """

    rows: Mapping[tuple[int, ...], int] = field(default_factory=dict)
    readers: Mapping[Site, Callable[[slice], np.ndarray]] = field(default_factory=dict)
    lead: range = range(0)

    def read(self, site: Site, row: int, start: int, stop: int) -> np.ndarray:
        """Returns the values [token, width] of some tokens of the sentence with that first row."""
        reader, shared = self.readers[site], self.lead[start:stop]
        rest = (
            reader(slice(row + start + len(shared), row + stop))
            if start + len(shared) < stop
            else None
        )
        parts = [reader(slice(shared.start, shared.stop)) if shared else None, rest]
        return np.concatenate([part for part in parts if part is not None])

    def row_of(self, ids: tuple[int, ...], side: Prompt) -> int | None:
        """Returns the first row of a context of that side, or None if it is not stored."""
        return self.rows.get(side.cached) if side.cached[: len(ids)] == ids else None


NOTHING_STORED = Stored()


class Engine(ABC):
    """Runs treatments on a model. A subclass supplies the arithmetic, in the abstract methods."""

    batch_size: int | None = None  # In sentences. None sizes batches to the device.
    in_flight = 0  # The tokens of the batches that go through each block together.
    joins = False  # Whether batches of unequal lengths can share their matrix products.
    heads = 0  # Of queries, in each block.
    shares_rows = False  # Whether a copy costs only the tokens that its patches can change.

    def __init__(self, blocks: int, causal: bool, device: torch.device) -> None:
        self.blocks, self.causal, self.device = blocks, causal, device
        self._lockstep = Lockstep()
        self._tokens, self._ceiling = _CPU_TOKENS, float("inf")
        self._joined = 0  # The sentences that now share one batch's room, if they do.

    @abstractmethod
    def states(
        self, ids: Tensor, wanted: Tensor | None = None, lead: Lead | None = None
    ) -> Iterator[Tensor]:
        """Yields each layer's states [sentence, token, width], from layer 0 up.

        With `wanted` [sentence, token], only those tokens' states need be right. `ids` go on
        from the `lead`.
        """

    @abstractmethod
    def resume(self, copies: Copies) -> Tensor:
        """Returns the logits [copy, vocabulary] at the positions that are read."""

    @abstractmethod
    def observe(self, copies: Copies, sites: Collection[Site]) -> dict[Site, Tensor]:
        """Returns the copies' values [copy, token, width] at some sites of all heads."""

    @abstractmethod
    def predictions(self, ids: Tensor, wanted: Tensor) -> Iterator[Tensor]:
        """Yields the untouched logits [token, vocabulary] at `wanted`, some tokens at a time.

        `wanted` ascends, and numbers tokens through `ids` [sentence, token]. A causal model's
        sentences may be padded on the right. A masked model has one wanted token in each.
        """

    def resumed(self, copies: Copies) -> Iterator[Tensor]:
        """Yields what `resume` returns, some copies at a time."""
        yield self.resume(copies)

    @property
    def takes_leads(self) -> bool:
        """Whether tokens that no patch can reach need give only their keys and values."""
        return self.causal and self.shares_rows

    def lead(self, ids: tuple[int, ...], stored: Reader = lambda layer: None) -> Lead | None:
        """Returns the lead of these first tokens, or of nearly all of them, if it takes one."""
        return None

    def reaches(self, passes: Sequence[Pass], patches: Iterable[Patch]) -> list[int]:
        """Returns how many tokens of each pass may be a lead under some patches."""
        return reaches(passes, patches) if self.takes_leads else [0] * len(passes)

    def share_computed(self, passes: Sequence[Pass], reach: Sequence[int]) -> float:
        """Returns the most of a pass's tokens that follow the lead of all, as a share."""
        shared = lead_length((p.ids for p in passes), min(reach))
        return 1 - shared / len(passes[-1].ids)

    def untouched(
        self, trials: Sequence[Trial], key: AnswerKey, stored: Stored = NOTHING_STORED
    ) -> Tensor:
        """Returns log P(right answer) and log P(wrong answer) [trial, 2], with no patch."""
        return self.treated(trials, key, [()], stored)[0][0]

    def predicted(self, trials: Sequence[Trial], key: AnswerKey) -> Tensor:
        """As `untouched`, with each prefix read once. Its rounding is not that of `treated`."""
        questions = Questions(trials, key, self.device)
        if self.share_computed(passes := questions.passes, self.reaches(passes, ())) < 1:
            return self.untouched(trials, key)
        table = torch.zeros(len(passes), questions.width, device=self.device)

        def work(span: slice) -> None:
            ids = self.indices([p.ids for p in passes[span]])
            read = [
                n * ids.shape[1] + p.trial.own.read(p.filled) for n, p in enumerate(passes[span])
            ]
            at = torch.arange(span.start, span.stop, device=self.device)
            table[span] = questions.read_in_parts(self.predictions(ids, self.indices(read)), at)

        self._each_batch(passes, work, 1)
        return questions.combine(table[None])[0]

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
        passes = questions.passes
        table = torch.zeros(len(treatments), len(passes), questions.width, device=self.device)
        moves = torch.zeros(table.shape[:2], dtype=torch.long, device=self.device)

        def run_class(members: Mapping[int, Treatment], reach: Sequence[int]) -> None:
            needed, lent = self.needs([*members.values()]), self._lent([*members.values()], stored)
            # Those that begin at one layer share its untouched states.
            groups: dict[object, dict[int, Treatment]] = defaultdict(dict)
            for index, treatment in members.items():
                groups[start_of(treatment, self.blocks), receivers_of(treatment)][index] = treatment

            def work(span: slice) -> None:
                batch = self.batch(passes[span], needed, stored, lent, min(reach[span]))
                for group in groups.values():
                    like = next(iter(group.values()))
                    for turn in self._turns(batch, group):
                        indices = self.indices(list(turn))
                        moved = torch.stack(
                            [placed.live.any(1) | (not like) for placed in turn.values()]
                        )
                        # An answer's factors are run all or none, whatever their batches.
                        run = moved | questions.several[span]
                        moves[indices, span] = moved.long()
                        if run.any():
                            copies = self._copies(batch, like, list(turn.values()), run)
                            at = copies.source + span.start
                            read = questions.read_in_parts(self.resumed(copies), at)
                            table[indices[run.nonzero()[:, 0]], at] = read

            together = min(_TREATMENTS, max(map(len, groups.values())))
            self._after_leads(
                passes, work, max(together, len(needed[None] | lent) // _SITES), reach
            )

        for members, reach in self._by_reach(passes, treatments):
            run_class(members, reach)
        return questions.combine(table), questions.by_trial(moves) > 0

    def lens(
        self, trials: Sequence[Trial], key: AnswerKey, stored: Stored = NOTHING_STORED
    ) -> Tensor:
        """Returns log P(right) and log P(wrong) [layer, trial, 2] by the logit lens.

        That is the final norm and the output head on each layer's state (nostalgebraist 2020).
        """
        questions = Questions(trials, key, self.device)
        return questions.combine(self._lens(questions, range(self.blocks + 1), stored))

    def lenses(
        self, ids: Tensor, wanted: Tensor, layers: Collection[int]
    ) -> Iterator[Iterator[Tensor]]:
        """Yields `predictions` by the logit lens of each of the `layers`, and then the model's."""

        def logits(rows: Tensor) -> Tensor:
            each = torch.arange(len(rows), device=self.device)
            alone = ids.flatten()[wanted[each]][:, None]  # Each stands as a sentence of one token.
            return self.resume(Copies(self.blocks, alone, rows[:, None], each * 0, each))

        for layer, states in enumerate(self.states(ids)):
            for _ in range((layer in layers) + (layer == self.blocks)):
                yield map(logits, states.flatten(0, 1)[wanted].split(_LENS_TOKENS))

    def values(
        self, ids: Tensor, sites: Collection[Site], lead: Lead | None = None
    ) -> dict[Site, Tensor]:
        """Returns the untouched values [sentence, token, width] at each site, from one pass."""
        self.require(sites)
        found = self._computed(ids, {site.whole for site in sites}, lead=lead)
        return {site: self.of_unit(site, found[site.whole]) for site in sites}

    def of_unit(self, site: Site, values: Tensor) -> Tensor:
        """Returns the site's part of the values [..., width] of all units."""
        return values[..., columns(site, values, self.heads)]

    def require(self, sites: Iterable[Site]) -> None:
        """Refuses a site that the model lacks."""
        for site in sites:
            if site.start < 0 or site.layer > self.blocks:
                raise ValueError(f"The engine has no {site}.")

    def batches(
        self,
        lengths: Sequence[int],
        work: Callable[[slice], T],
        copies: float = 1,
        join: bool = False,
    ) -> Iterator[tuple[slice, T]]:
        """Yields runs of equal `lengths`, so that nothing is padded, each with `work`'s result.

        Each item costs `copies` sentences. A batch that runs out of memory is halved. With `join`,
        runs too short to fill a batch fill one together, which allows no gradients.
        """
        start = 0
        while start < len(lengths):
            joins = join and self.joins and not self.batch_size
            spans = self._flight(lengths, start, copies, joins)
            length, size = lengths[start], spans[0].stop - start
            self._joined = spans[-1].stop - start if joins else 0
            try:
                results = self._lockstep.run([partial(work, span) for span in spans])
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
                if spans[1:]:
                    self.in_flight, self.joins = self.in_flight // 2, False
                    continue
                if size == 1:
                    raise UserError(
                        f"One sentence of {length} tokens does not fit in memory. "
                        "Give the job more memory, or choose a smaller model."
                    ) from None
                self._ceiling = ceil(size // 2 * length * copies)
                logging.warning("a batch of %d ran out of memory; halving it.", size)
                continue
            yield from zip(spans, results, strict=True)
            start = spans[-1].stop

    def fill(self, spare_mb: int) -> None:
        """Makes batches as large as that much of a GPU's memory allows."""
        self._tokens = max(self._tokens, (spare_mb << 20) // _GPU_BYTES_PER_TOKEN)

    def widen(self, factor: int) -> None:
        """Makes batches so many times as large, so that a weight that is read serves more."""
        self._tokens *= factor

    def indices(self, values: Sequence[object] | np.ndarray) -> Tensor:
        """Returns the values as a tensor of integers on the engine's device."""
        return torch.as_tensor(values, dtype=torch.long, device=self.device)

    def _flight(
        self, lengths: Sequence[int], start: int, copies: float, joins: bool
    ) -> list[slice]:
        """The next batch, and those after it that can be in flight with it."""
        spans: list[slice] = []
        tokens = 0.0
        while start < len(lengths):
            length = lengths[start]
            most = max(1, int(self._room(length) / (length * copies)))
            size = len(list(takewhile(length.__eq__, lengths[start : start + most])))
            tokens += size * length * copies
            if spans and tokens > (self._room(length) if joins else self.in_flight):
                break
            spans.append(slice(start, start := start + size))
        return spans

    def _room(self, length: int) -> int:
        """The tokens of a batch."""
        return int(
            min(self.batch_size * length if self.batch_size else self._tokens, self._ceiling)
        )

    def _each_batch(
        self, passes: Sequence[Pass], work: Callable[[slice], None], copies: float
    ) -> None:
        join = torch.is_inference_mode_enabled()
        for _ in self.batches([len(p.ids) for p in passes], work, copies, join):
            pass

    def _after_leads(
        self,
        passes: Sequence[Pass],
        work: Callable[[slice], None],
        copies: int,
        reach: Sequence[int],
    ) -> None:
        """Runs batches that are sized by the tokens after their lead."""
        share = self.share_computed(passes, reach)
        if np.mean(reach) - (1 - share) * len(passes[-1].ids) >= _ALONE:
            share = inf
        self._each_batch(
            passes, work, min(self._tokens, copies * (max(1, share) if self.batch_size else share))
        )

    def _by_reach(
        self, passes: Sequence[Pass], treatments: Sequence[Treatment]
    ) -> Iterator[tuple[dict[int, Treatment], list[int]]]:
        """The treatments in classes by the tokens left to compute, each with its reach."""
        known: dict[frozenset[object], int] = {}
        classes: dict[int, dict[int, Treatment]] = defaultdict(dict)
        length = sum(len(p.ids) for p in passes)
        for index, treatment in enumerate(treatments):
            if (kinds := frozenset(map(kind_of, treatment))) not in known:
                left = (length - sum(self.reaches(passes, treatment))) // len(passes)
                known[kinds] = (left // SHORTEST).bit_length()
            classes[known[kinds]][index] = treatment
        for members in classes.values():
            yield members, self.reaches(passes, chain(*members.values()))

    def _turns(
        self, batch: Batch, treatments: Mapping[int, Treatment]
    ) -> Iterator[dict[int, Placed]]:
        """Places the treatments, as many at a time as there is room for."""
        (sentences, length), used = batch.ids.shape, 0
        room = self._room(length) * sentences / (self._joined or sentences)
        turn: dict[int, Placed] = {}
        for index, treatment in treatments.items():
            placed, cost = batch.place(treatment), sentences * length
            if self.shares_rows and not self.batch_size:
                # Even a copy of one row has its attention and its logits.
                cost = int((placed.live.sum(1) + length // 4 + 1).clamp(max=length).sum())
            if turn and used + cost > room:
                yield turn
                turn, used = {}, 0
            turn[index], used = placed, used + cost
        yield turn

    def _copies(
        self, batch: Batch, like: Treatment, placed: Sequence[Placed], run: Tensor
    ) -> Copies:
        """The copies whose logits are wanted. For a path into heads, that is its second pass."""
        copies = batch.copies(like, placed, run)
        receivers = [site for site in receivers_of(like) or () if site.layer > copies.layer]
        if not (receivers and copies.rewrites):
            return copies
        arrived = self.observe(copies, {site.whole for site in receivers})
        return batch.received(copies, receivers, arrived)

    def _lens(self, questions: Questions, layers: Sequence[int], stored: Stored) -> Tensor:
        """What each pass is asked for [layer, pass, column], were each layer the last."""
        passes = questions.passes
        table = torch.zeros(len(layers), len(passes), questions.width, device=self.device)

        def work(span: slice) -> None:
            batch = self.batch(
                passes[span], {None: set(map(Site.at, layers))}, stored, (), min(reach[span])
            )
            each = torch.arange(len(batch.ids), device=self.device)
            for index, layer in enumerate(layers):
                copies = Copies(self.blocks, batch.ids, batch.own[Site.at(layer)], batch.read, each)
                table[index, span] = questions.read(self.resume(copies), each + span.start)

        reach = self.reaches(passes, ())
        self._after_leads(passes, work, max(1, len(layers) // _SITES), reach)
        return table

    def needs(self, treatments: Sequence[Treatment]) -> dict[Donor | None, set[Site]]:
        """Returns the sites whose untouched values a `batch` needs, the items' under None."""
        patches = [patch for treatment in treatments for patch in treatment]
        self.require({site for p in patches for site in (p.site, *(p.receivers or ()))})
        needed = needs(treatments, self.blocks)
        self.require(needed[None])
        return needed

    def _lent(self, treatments: Sequence[Treatment], stored: Stored) -> set[Site]:
        """The stored layers from which a causal model's copies take the tokens before a patch."""
        lowest = min(start_of(treatment, self.blocks) for treatment in treatments)
        layers = range(lowest + 1, self.blocks) if self.causal and self.shares_rows else ()
        return set(map(Site.at, layers)).intersection(stored.readers)

    @torch.no_grad()
    def batch(
        self,
        passes: Sequence[Pass],
        needed: Mapping[Donor | None, set[Site]],
        stored: Stored = NOTHING_STORED,
        lent: Collection[Site] = (),
        first: int = 0,
    ) -> Batch:
        """Returns passes of one length with their untouched values, and their donors'.

        No patch can reach a token before the position `first`.
        """
        contexts = {p.ids: p.trial.own for p in passes}
        all_stored = all(stored.row_of(*context) is not None for context in contexts.items())
        sites = needed[None].union(lent if all_stored else ())
        lead = self._lead_of(contexts, stored, first)
        first = len(lead.ids) if lead else 0
        found = self._fetch(contexts, sites, stored, first)
        untouched = {site: torch.stack([found[p.ids][site] for p in passes]) for site in sites}
        donated: dict[tuple[Donor, Site], list[Tensor]] = {}
        for donor, sites in needed.items():
            if donor:
                twins = [(p.context_of(donor(p.trial)), donor(p.trial)) for p in passes]
                others = {ids: side for ids, side in twins if ids not in found}
                known = found | self._fetch(others, sites, stored, first)
                donated |= {(donor, p): [known[ids][p] for ids, _ in twins] for p in sites}
        return Batch(passes, untouched, donated, self.blocks, self.heads, self.causal, lead)

    def _lead_of(
        self, contexts: Mapping[tuple[int, ...], Prompt], stored: Stored, most: int
    ) -> Lead | None:
        (ids, side), length = next(iter(contexts.items())), lead_length(contexts, most)

        def states(layer: int) -> Tensor | None:
            row = stored.row_of(ids, side) if Site.at(layer) in stored.readers else None
            read = None if row is None else stored.read(Site.at(layer), row, 0, length)
            return None if read is None else torch.from_numpy(read).to(self.device)

        return self.lead(ids[:length], states)

    def _fetch(
        self,
        contexts: Mapping[tuple[int, ...], Prompt],
        sites: set[Site],
        stored: Stored,
        first: int,
    ) -> dict[tuple[int, ...], dict[Site, Tensor]]:
        """Each context's values [token, width] from the position `first` on.

        They are as stored, or else come from the nearest that are.
        """
        groups: dict[tuple[int, bool], dict[tuple[int, ...], int]] = defaultdict(dict)
        found: dict[tuple[int, ...], dict[Site, Tensor]] = {}
        for ids, side in contexts.items():
            row = stored.row_of(ids, side)
            groups[len(ids), row is not None][ids] = row or 0
        for (length, is_stored), rows in groups.items():
            readers = stored.readers if is_stored else {}

            def read(site: Site, start: int, rows: Any = rows, stop: int = length) -> Tensor:
                each = [stored.read(site, row, start, stop) for row in rows.values()]
                return torch.from_numpy(np.stack(each)).to(self.device)

            values = {site: read(site, first) for site in sites.intersection(readers)}
            if lacking := sites.difference(readers):
                lowest = min(site.start for site in lacking)
                layer = max((n for n in range(lowest + 1) if Site.at(n) in readers), default=None)
                lead = self._lead_of({ids: contexts[ids] for ids in rows}, stored, first)
                start = len(lead.ids) if lead else 0
                given = None if layer is None else (layer, read(Site.at(layer), start))
                tokens = self.indices([ids[start:] for ids in rows])
                computed = self._computed(tokens, lacking, given, lead)
                values |= {site: x[:, first - start :] for site, x in computed.items()}
            found |= {ids: {p: values[p][n] for p in sites} for n, ids in enumerate(rows)}
        return found

    def _computed(
        self,
        ids: Tensor,
        sites: set[Site],
        given: tuple[int, Tensor] | None = None,
        lead: Lead | None = None,
    ) -> dict[Site, Tensor]:
        """The untouched values, from a `given` layer and its states, or else from the tokens."""
        if not given and all(site.component == "residual" for site in sites):
            layers = enumerate(islice(self.states(ids, lead=lead), max(p.layer for p in sites) + 1))
            return {Site.at(n): states for n, states in layers if Site.at(n) in sites}
        layer, states = given or (0, self._embedded(ids, lead))
        each = torch.arange(len(ids), device=self.device)
        return self.observe(Copies(layer, ids, states, each * 0, each, lead=lead), sites)

    def _embedded(self, ids: Tensor, lead: Lead | None) -> Tensor:
        return next(self.states(ids, lead=lead))
