"""From treatments to what an engine runs: copies of some sentences, and the rewrites in them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from probegrid.engines.leads import Lead
from probegrid.engines.passes import Pass
from probegrid.engines.treatments import OUTPUT, Activations, Donor, Patch, Treatment
from probegrid.errors import UserError
from probegrid.sites import COMPONENTS, PROBED, Site
from probegrid.tokens.leads import common_length

# The components that other tokens read in the same block.
SHARED = ("key", "value")


def _take(values: Tensor, given: Tensor) -> Tensor:
    return given


@dataclass(frozen=True)
class Rewrite:
    """A patch in a batch: at `places` [token], some `columns` become `edit(values, given)`.

    Places are numbered through the batch's sentences, and `given` has a row for each.
    """

    site: Site  # Of all heads.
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
    known: Mapping[Site, Tensor] = field(default_factory=dict)
    lead: Lead | None = None  # What comes before `ids` in every sentence.

    @cached_property
    def at(self) -> Mapping[Site, list[Rewrite]]:
        """The rewrites by site, in order."""
        found = defaultdict(list)
        for rewrite in self.rewrites:
            found[rewrite.site].append(rewrite)
        return dict(found)


class Placed(NamedTuple):
    """A treatment's rewrites in a batch, and the tokens [sentence, token] that they can change."""

    rewrites: list[Rewrite]
    live: Tensor


class Batch:
    """Passes of one length with their untouched values, in which treatments are placed.

    `own` has values [sentence, token, width] at the sites that `needs` names, and `donated` each
    donor's [token, width] for each pass. With a `lead`, tokens count from the first after it.
    """

    def __init__(
        self,
        passes: Sequence[Pass],
        own: Mapping[Site, Tensor],
        donated: Mapping[tuple[Donor, Site], list[Tensor]],
        blocks: int,
        heads: int,
        causal: bool,
        lead: Lead | None = None,
    ) -> None:
        self.lead, self._first = lead, len(lead.ids) if lead else 0
        self.own, self._passes, self._donated = own, passes, donated
        self._blocks, self._heads, self._causal = blocks, heads, causal
        self._device = next(iter(own.values())).device
        self.ids = self._indices([p.ids[self._first :] for p in passes])
        self.read = self._indices([p.trial.own.read(p.filled) - self._first for p in passes])
        self._positions = torch.arange(self.ids.shape[1], device=self._device)
        self._is_read = self._positions == self.read[:, None]
        self._about = self._indices(
            [(p.trial.own.label, p.trial.twin.label, p.trial.item, p.slots) for p in passes]
        )
        self._alignments: dict[tuple[object, ...], Tensor] = {}
        self._twins: dict[tuple[Donor, Site], Tensor] = {}

    def place(self, treatment: Treatment) -> Placed:
        """Returns the treatment, less what provably cannot move the prediction."""
        changed, rewrites = torch.zeros_like(self._is_read), []
        for patch in treatment:
            site, receivers = patch.site, patch.receivers
            if receivers and site.depth >= max(receiver.depth for receiver in receivers):
                continue
            rewrite = self.rewrite(patch)
            # With no attention to come, no token can reach the one that is read.
            if receivers == OUTPUT or (site.layer == self._blocks and site.component not in SHARED):
                rewrite = rewrite.within(self._is_read)
            changed.view(-1)[rewrite.places[(self.change(rewrite) != 0).any(-1)]] = True
            rewrites.append(rewrite)
        live = attending(changed, self._causal)
        rewrites = [rewrite.within(live) for rewrite in rewrites]
        return Placed([rewrite for rewrite in rewrites if len(rewrite.places)], live)

    def rewrite(self, patch: Patch) -> Rewrite:
        """Returns the patch, at every token of the batch that it is meant for."""
        site, length = patch.site, self.ids.shape[1]
        sentence, position, twin_rows, is_own = self._aligned(patch)
        untouched = self._untouched(site.whole)
        part = columns(site, untouched, self._heads)
        states = twins = untouched[sentence, position, part]
        if patch.donor:
            twins = self._twin_values(patch.donor, site.whole)[twin_rows, part]
            twins = torch.where(is_own[:, None] > 0, states, twins)
        labels, twin_labels, items, slots = self._about[sentence].T
        tokens = Activations(
            states, twins, labels, twin_labels, items, self._first + position, slots, *patch.site
        )
        if site.component == "score":
            added = torch.zeros(untouched.shape, device=self._device)
            added[sentence, position, part] = patch.edit(tokens)
            places = self._targets.flatten().nonzero()[:, 0]
            return Rewrite(site.whole, places, added.mT.flatten(1)[places // length], torch.add)

        def edit(values: Tensor, given: Activations) -> Tensor:
            return patch.edit(replace(given, values=values))

        return Rewrite(site.whole, sentence * length + position, tokens, edit, part)

    @torch.no_grad()
    def change(self, rewrite: Rewrite) -> Tensor:
        """Returns what the rewrite would add [token, width] to the untouched values."""
        if rewrite.site.component == "score":
            return rewrite.given
        states = rewrite.given.values
        return rewrite.edit(states, rewrite.given) - states if len(states) else states

    def copies(self, like: Treatment, placed: Sequence[Placed], run: Tensor) -> Copies:
        """Returns a copy wherever `run` [treatment, sentence] is true, in reading order.

        The treatments have the start and the receivers of `like`.
        """
        length, layer = self.ids.shape[1], start_of(like, self._blocks)
        first = number(run) * length
        rewrites = [
            replace(r, places=first[index, r.places // length] + r.places % length)
            for index, treatment in enumerate(placed)
            for r in treatment.rewrites
        ]
        frozen = {site.layer: self.own[site] for site in _frozen(like, self._blocks)}
        source, clean = run.nonzero()[:, 1], self.own[Site.at(layer)]
        return Copies(
            layer, self.ids, clean, self.read, source, rewrites, frozen, self.own, self.lead
        )

    def received(
        self, sent: Copies, receivers: Sequence[Site], arrived: Mapping[Site, Tensor]
    ) -> Copies:
        """Returns the same copies, untouched but for what `arrived` at the receivers."""
        sent_from = torch.zeros_like(self._is_read[sent.source])
        sent_from.view(-1)[torch.cat([rewrite.places for rewrite in sent.rewrites])] = True
        layer, rewrites = min(site.start for site in receivers), []
        for site in receivers:
            # Only the senders' tokens have changed, but a lower receiver would change others.
            tokens = sent_from if site.start == layer else attending(sent_from, self._causal)
            places, values = tokens.flatten().nonzero()[:, 0], arrived[site.whole].flatten(0, 1)
            part = columns(site, values, self._heads)
            rewrites.append(Rewrite(site.whole, places, values[places, part], _take, part))
        clean = self.own[Site.at(layer)]
        return Copies(layer, self.ids, clean, self.read, sent.source, rewrites, lead=self.lead)

    def _untouched(self, site: Site) -> Tensor:
        if site.component == "score":
            return torch.zeros(*self.ids.shape, self._heads, device=self._device)
        return self.own[site]

    @cached_property
    def _targets(self) -> Tensor:
        """Where [sentence, token] the tokens of the answer are predicted."""
        first = self._indices([p.trial.own.read() for p in self._passes])[:, None]
        count = self.ids.shape[1] if self._causal else self._about[:, 3:]
        return (self._positions >= first) & (self._positions < first + count)

    def _aligned(self, patch: Patch) -> Tensor:
        """For each token: its sentence, its position, the donor's row, and if that is its own."""
        name = patch.site.region, patch.donor, patch.site.component == "pattern"
        if name not in self._alignments:
            donor = patch.donor or (lambda trial: trial.own)
            contexts = [p.context_of(donor(p.trial)) for p in self._passes]
            first, found = self._first, []
            starts = accumulate((len(ids) - first for ids in contexts), initial=0)
            for index, (p, ids, start) in enumerate(
                zip(self._passes, contexts, starts, strict=False)
            ):
                # Until they first differ, causal twins are one sentence, whatever rounding says.
                same = common_length([p.ids, ids]) if self._causal else 0
                found += [
                    (index, here - first, start + there - first, here == there < same)
                    for here, there in zip(*patch.aligned(p.trial, p.slots), strict=True)
                    if here >= first
                ]
            self._alignments[name] = self._indices(found).view(-1, 4).T
        return self._alignments[name]

    def _twin_values(self, donor: Donor, site: Site) -> Tensor:
        """The donors' values [row, width], one sentence after another."""
        if (donor, site) not in self._twins:
            values = self._donated[donor, site]
            if site.component == "pattern":  # A causal twin ends before the answer's tokens.
                by_head = [value.unflatten(1, (self._heads, -1)) for value in values]
                values = [F.pad(x, (0, self.ids.shape[1] - len(x))).flatten(1) for x in by_head]
            self._twins[donor, site] = torch.cat(values)
        return self._twins[donor, site]

    def _indices(self, values: Sequence[object]) -> Tensor:
        return torch.tensor(values, dtype=torch.long, device=self._device)


def start_of(treatment: Treatment, blocks: int) -> int:
    """Returns the layer below which the treatment changes nothing."""
    return min((patch.site.start for patch in treatment), default=blocks)


def receivers_of(treatment: Treatment) -> tuple[Site, ...] | None:
    """Returns where the treatment's path ends, or None if it is no path."""
    receivers = treatment[0].receivers if treatment else None
    senders = {patch.site.component for patch in treatment}
    if any(patch.receivers != receivers for patch in treatment):
        raise ValueError("The patches of a treatment must have the same receivers.")
    if receivers is not None and not (
        senders <= {*PROBED, "neuron"}
        and all(site.component in ("query", *SHARED, "neuron") for site in receivers)
    ):
        raise ValueError("A path leads through the residual stream, into heads or neurons.")
    return receivers


def needs(treatments: Iterable[Treatment], blocks: int) -> dict[Donor | None, set[Site]]:
    """Returns the sites whose untouched values the treatments need: the items' own under None."""
    found: dict[Donor | None, set[Site]] = {None: set()}
    for treatment in treatments:
        starts = [start_of(treatment, blocks), *(p.start for p in receivers_of(treatment) or ())]
        found[None].update(map(Site.at, starts), _frozen(treatment, blocks))
        for patch in treatment:
            if patch.site.component != "score":
                found[None].add(patch.site.whole)
                found.setdefault(patch.donor, set()).add(patch.site.whole)
    return found


def columns(site: Site, values: Tensor, heads: int) -> slice:
    """Returns the site's part of the values [..., width] of all units."""
    if site.number is None:
        return slice(None)
    each = 1 if COMPONENTS[site.component].single else values.shape[-1] // heads
    if site.number * each >= values.shape[-1]:
        raise UserError(
            f"The model has no {site.unit}: that block has {values.shape[-1] // each:,} such "
            "units, which count from 0. Name another."
        )
    return slice(site.number * each, (site.number + 1) * each)


def attending(tokens: Tensor, causal: bool) -> Tensor:
    """Returns the tokens [sentence, token] that can attend to any of these."""
    return tokens.cumsum(1) > 0 if causal else tokens.any(1, keepdim=True).expand_as(tokens)


def number(mask: Tensor) -> Tensor:
    """Numbers a mask's true entries from 0, in reading order."""
    return mask.flatten().cumsum(0).view_as(mask) - 1


def _frozen(treatment: Treatment, blocks: int) -> Iterator[Site]:
    if (receivers := receivers_of(treatment)) is not None:
        top = max((site.layer for site in receivers), default=blocks)
        yield from (Site.at(n, "head") for n in range(start_of(treatment, blocks) + 1, top + 1))
