"""From treatments to what an engine runs: copies of some sentences, and the rewrites in them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, takewhile
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from probegrid.engines.passes import Pass
from probegrid.engines.treatments import OUTPUT, Donor, Patch, Point, Tokens, Treatment

# The components that other tokens read in the same block.
SHARED = ("key", "value")


def _take(values: Tensor, given: Tensor) -> Tensor:
    return given


@dataclass(frozen=True)
class Rewrite:
    """A patch in a batch: at `places` [token], some `columns` become `edit(values, given)`.

    Places are numbered through the batch's sentences, and `given` has a row for each.
    """

    point: Point  # Of all heads.
    places: Tensor
    given: Any
    edit: Callable[[Tensor, Any], Tensor] = _take
    columns: slice = field(default_factory=lambda: slice(None))

    def within(self, tokens: Tensor) -> "Rewrite":
        """Returns the part that lies where `tokens` [sentence, token] is true."""
        kept = tokens.flatten()[self.places]
        if kept.all():
            return self
        return replace(self, places=self.places[kept], given=self.given[kept])


def rewritten(
    values: Tensor, rewrites: Sequence[Rewrite], rows_of: Callable[[Tensor], Tensor] | None = None
) -> Tensor:
    """Returns `values` [row, width] after the rewrites. `rows_of` gives each place's row."""
    values = values.clone() if rewrites else values
    for rewrite in rewrites:
        cells = rows_of(rewrite.places) if rows_of else rewrite.places, rewrite.columns
        values[cells] = rewrite.edit(values[cells], rewrite.given).to(values.dtype)
    return values


@dataclass(frozen=True)
class Copies:
    """Copies of some sentences of one length, to be run from one layer's states on."""

    layer: int
    ids: Tensor  # [sentence, token]
    clean: Tensor  # [sentence, token, width]: the untouched states at that layer
    read: Tensor  # [sentence]: the position whose prediction is wanted
    source: Tensor  # [copy]: the sentence that each copy was made from
    rewrites: Sequence[Rewrite] = ()  # At that layer or above, placed in the copies.
    # By layer, the heads' outputs [sentence, token, width] that stand in for attending.
    frozen: Mapping[int, Tensor] = field(default_factory=dict)
    # Any untouched values [sentence, token, width] that an engine may take and not compute.
    known: Mapping[Point, Tensor] = field(default_factory=dict)

    @cached_property
    def at(self) -> Mapping[Point, list[Rewrite]]:
        """The rewrites by point, in order."""
        found = defaultdict(list)
        for rewrite in self.rewrites:
            found[rewrite.point].append(rewrite)
        return dict(found)


class Placed(NamedTuple):
    """A treatment's rewrites in a batch, and the tokens [sentence, token] that they can change."""

    rewrites: list[Rewrite]
    live: Tensor


class Batch:
    """Passes of one length with their untouched values, in which treatments are placed.

    `own` has values [sentence, token, width] at the points that `needs` names, and `donated` each
    donor's [token, width] for each pass.
    """

    def __init__(
        self,
        passes: Sequence[Pass],
        own: Mapping[Point, Tensor],
        donated: Mapping[tuple[Donor, Point], list[Tensor]],
        blocks: int,
        heads: int,
        causal: bool,
    ) -> None:
        self.own, self._passes, self._donated = own, passes, donated
        self._blocks, self._heads, self._causal = blocks, heads, causal
        self._device = next(iter(own.values())).device
        self.ids = self._indices([p.ids for p in passes])
        self.read = self._indices([p.trial.own.read(p.filled) for p in passes])
        self._positions = torch.arange(self.ids.shape[1], device=self._device)
        self._is_read = self._positions == self.read[:, None]
        self._about = self._indices(
            [(p.trial.own.label, p.trial.twin.label, p.trial.item, p.slots) for p in passes]
        )
        self._alignments: dict[tuple[object, ...], Tensor] = {}
        self._twins: dict[tuple[Donor, Point], Tensor] = {}

    def place(self, treatment: Treatment) -> Placed:
        """Returns the treatment, less what provably cannot move the prediction."""
        changed, rewrites = torch.zeros_like(self._is_read), []
        for patch in treatment:
            point, receivers = patch.site.point, patch.receivers
            if receivers and point.layer >= max(receiver.layer for receiver in receivers):
                continue
            rewrite = self.rewrite(patch)
            # With no attention to come, no token can reach the one that is read.
            if receivers == OUTPUT or (
                point.layer == self._blocks and point.component not in SHARED
            ):
                rewrite = rewrite.within(self._is_read)
            changed.view(-1)[rewrite.places[(self.change(rewrite) != 0).any(-1)]] = True
            rewrites.append(rewrite)
        live = reach(changed, self._causal)
        rewrites = [rewrite.within(live) for rewrite in rewrites]
        return Placed([rewrite for rewrite in rewrites if len(rewrite.places)], live)

    def rewrite(self, patch: Patch) -> Rewrite:
        """Returns the patch, at every token of the batch that it is meant for."""
        point, length = patch.site.point, self.ids.shape[1]
        sentence, position, twin_rows, is_own = self._aligned(patch)
        own = self._untouched(point.whole)
        part = columns(point, own, self._heads)
        states = twins = own[sentence, position, part]
        if patch.donor:
            twins = self._twin_values(patch.donor, point.whole)[twin_rows, part]
            twins = torch.where(is_own[:, None] > 0, states, twins)
        labels, twin_labels, items, slots = self._about[sentence].T
        tokens = Tokens(states, twins, labels, twin_labels, items, position, slots)
        if point.component == "score":
            added = torch.zeros(own.shape, device=self._device)
            added[sentence, position, part] = patch.edit(tokens)
            places = self._targets.flatten().nonzero()[:, 0]
            return Rewrite(point.whole, places, added.mT.flatten(1)[places // length], torch.add)

        def edit(values: Tensor, given: Tokens) -> Tensor:
            return patch.edit(replace(given, states=values))

        return Rewrite(point.whole, sentence * length + position, tokens, edit, part)

    @torch.no_grad()
    def change(self, rewrite: Rewrite) -> Tensor:
        """Returns what the rewrite would add [token, width] to the untouched values."""
        if rewrite.point.component == "score":
            return rewrite.given
        states = rewrite.given.states
        return rewrite.edit(states, rewrite.given) - states if len(states) else states

    def copies(self, like: Treatment, placed: Sequence[Placed], run: Tensor) -> Copies:
        """Returns a copy wherever `run` [treatment, sentence] is true, in reading order.

        The treatments have the start and the receivers of `like`.
        """
        length, layer = self.ids.shape[1], start_of(like, self._blocks)
        first = number(run) * length
        rewrites = [
            replace(r, places=first[index, r.places // length] + r.places % length)
            for index, own in enumerate(placed)
            for r in own.rewrites
        ]
        frozen = {point.layer: self.own[point] for point in _frozen(like, self._blocks)}
        source, clean = run.nonzero()[:, 1], self.own[Point(layer)]
        return Copies(layer, self.ids, clean, self.read, source, rewrites, frozen, self.own)

    def received(
        self, sent: Copies, receivers: Sequence[Point], arrived: Mapping[Point, Tensor]
    ) -> Copies:
        """Returns the same copies, untouched but for what `arrived` at the receivers."""
        sent_from = torch.zeros_like(self._is_read[sent.source])
        sent_from.view(-1)[torch.cat([rewrite.places for rewrite in sent.rewrites])] = True
        layer, rewrites = min(point.start for point in receivers), []
        for point in receivers:
            # Only the senders' tokens have changed, but a lower receiver would change others.
            tokens = sent_from if point.start == layer else reach(sent_from, self._causal)
            places, values = tokens.flatten().nonzero()[:, 0], arrived[point.whole].flatten(0, 1)
            part = columns(point, values, self._heads)
            rewrites.append(Rewrite(point.whole, places, values[places, part], _take, part))
        return Copies(layer, self.ids, self.own[Point(layer)], self.read, sent.source, rewrites)

    def _untouched(self, point: Point) -> Tensor:
        if point.component == "score":
            return torch.zeros(*self.ids.shape, self._heads, device=self._device)
        return self.own[point]

    @cached_property
    def _targets(self) -> Tensor:
        """Where [sentence, token] the tokens of the answer are predicted."""
        first = self._indices([p.trial.own.read() for p in self._passes])[:, None]
        count = self.ids.shape[1] if self._causal else self._about[:, 3:]
        return (self._positions >= first) & (self._positions < first + count)

    def _aligned(self, patch: Patch) -> Tensor:
        """For each token: its sentence, its position, the donor's row, and if that is its own."""
        name = patch.site.region, patch.donor, patch.site.point.component == "pattern"
        if name not in self._alignments:
            donor = patch.donor or (lambda trial: trial.own)
            contexts = [p.context_of(donor(p.trial)) for p in self._passes]
            starts, found = accumulate(map(len, contexts), initial=0), []
            for index, (p, ids, start) in enumerate(
                zip(self._passes, contexts, starts, strict=False)
            ):
                # Until they first differ, causal twins are one sentence, whatever rounding says.
                both = zip(p.ids, ids, strict=False) if self._causal else ()
                same = len(list(takewhile(lambda two: two[0] == two[1], both)))
                found += [
                    (index, here, start + there, here == there < same)
                    for here, there in zip(*patch.aligned(p.trial, p.slots), strict=True)
                ]
            self._alignments[name] = self._indices(found).view(-1, 4).T
        return self._alignments[name]

    def _twin_values(self, donor: Donor, point: Point) -> Tensor:
        """The donors' values [row, width], one sentence after another."""
        if (donor, point) not in self._twins:
            values = self._donated[donor, point]
            if point.component == "pattern":  # A causal twin ends before the answer's tokens.
                by_head = [own.unflatten(1, (self._heads, -1)) for own in values]
                values = [F.pad(x, (0, self.ids.shape[1] - len(x))).flatten(1) for x in by_head]
            self._twins[donor, point] = torch.cat(values)
        return self._twins[donor, point]

    def _indices(self, values: Sequence[object]) -> Tensor:
        return torch.tensor(values, dtype=torch.long, device=self._device)


def start_of(treatment: Treatment, blocks: int) -> int:
    """Returns the layer below which the treatment changes nothing."""
    return min((patch.site.point.start for patch in treatment), default=blocks)


def receivers_of(treatment: Treatment) -> tuple[Point, ...] | None:
    """Returns where the treatment's path ends, or None if it is no path."""
    receivers = treatment[0].receivers if treatment else None
    senders = {patch.site.point.component for patch in treatment}
    if any(patch.receivers != receivers for patch in treatment):
        raise ValueError("The patches of a treatment must have the same receivers.")
    if receivers is not None and not (
        senders <= {"residual", "attention", "mlp", "head"}
        and all(point.component in ("query", *SHARED) for point in receivers)
    ):
        raise ValueError("A path goes from the residual stream to queries, keys or values.")
    return receivers


def needs(treatments: Iterable[Treatment], blocks: int) -> dict[Donor | None, set[Point]]:
    """Returns the points whose untouched values the treatments need: the items' own under None."""
    found: dict[Donor | None, set[Point]] = {None: set()}
    for treatment in treatments:
        starts = [start_of(treatment, blocks), *(p.start for p in receivers_of(treatment) or ())]
        found[None].update(map(Point, starts), _frozen(treatment, blocks))
        for patch in treatment:
            if patch.site.point.component != "score":
                found[None].add(patch.site.point.whole)
                found.setdefault(patch.donor, set()).add(patch.site.point.whole)
    return found


def columns(point: Point, values: Tensor, heads: int) -> slice:
    """Returns the point's part of the values [..., width] of all heads."""
    if point.head is None:
        return slice(None)
    each = values.shape[-1] // heads
    return slice(point.head * each, (point.head + 1) * each)


def reach(tokens: Tensor, causal: bool) -> Tensor:
    """Returns the tokens [sentence, token] that can attend to any of these."""
    return tokens.cumsum(1) > 0 if causal else tokens.any(1, keepdim=True).expand_as(tokens)


def number(mask: Tensor) -> Tensor:
    """Numbers a mask's true entries from 0, in reading order."""
    return mask.flatten().cumsum(0).view_as(mask) - 1


def _frozen(treatment: Treatment, blocks: int) -> Iterator[Point]:
    if (receivers := receivers_of(treatment)) is not None:
        top = max((point.layer for point in receivers), default=blocks)
        yield from (Point(n, "head") for n in range(start_of(treatment, blocks) + 1, top + 1))
