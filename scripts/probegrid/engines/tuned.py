"""The tuned engine: a known family's arithmetic, less all that a patch leaves unchanged."""

from collections.abc import Collection, Iterable, Iterator
from functools import partial

import torch
from torch import Tensor

from probegrid.engines.attention import Past
from probegrid.engines.block import Block, Grid
from probegrid.engines.copies import SHARED, Copies, attending, number, rewritten
from probegrid.engines.engine import Engine, Reader
from probegrid.engines.leads import Lead
from probegrid.engines.prefixes import share_prefixes
from probegrid.engines.products import Product
from probegrid.engines.weight_map import WeightMap
from probegrid.engines.weights import StreamedWeights, Weights
from probegrid.sites import IN_ATTENTION, Site
from probegrid.tokens.leads import SHORTEST, common_length

# The logits of this many tokens take 18 MiB with GPT-2's vocabulary, which malloc reuses.
_HEAD_TOKENS = 96
_GPU_HEAD_TOKENS = 4096


class TunedEngine(Engine):
    """Runs a weight map. `product` multiplies in the blocks, and `head_product` in the head.

    If `streamed`, it holds one block's weights at a time.
    """

    shares_rows = True

    def __init__(
        self,
        weight_map: WeightMap,
        product: type[Product] = Product,
        precision: str = "float32",
        device: str = "cpu",
        head_product: type[Product] | None = None,
        streamed: bool = False,
    ) -> None:
        super().__init__(weight_map.shape.blocks, weight_map.shape.causal, torch.device(device))
        self.heads, self.joins = weight_map.shape.heads, not streamed
        placed = getattr(torch, precision), self.device, self._lockstep
        self.weights = Weights(weight_map, product, *placed)
        self._head_weights = Weights(weight_map, head_product or product, *placed)
        if streamed:
            self.weights = self._head_weights = StreamedWeights(weight_map, product, *placed)
        self.stack = [Block(self.weights, index) for index in range(self.blocks)]
        self._lead: Lead | None = None

    def states(
        self, ids: Tensor, wanted: Tensor | None = None, lead: Lead | None = None
    ) -> Iterator[Tensor]:
        length = ids.shape[1]
        rows, grid = self._embed_once(ids, len(lead.ids) if lead else 0)
        yield grid.spread(rows)
        for block in self.stack:
            if wanted is not None and block is self.stack[-1]:
                tokens = wanted.flatten().nonzero()[:, 0]
                blank = rows.new_zeros(ids.numel(), rows.shape[1])
                rows = blank.index_copy_(0, tokens, block(rows, grid, tokens, lead))
            else:
                rows = block(rows, grid, lead=lead)
            grid = Grid(length)
            yield grid.spread(rows)

    def lead(self, ids: tuple[int, ...], stored: Reader = lambda layer: None) -> Lead | None:
        if not self.causal or len(ids) < SHORTEST:
            return None
        # The last one serves, if it leaves little to compute again.
        common = common_length([ids, self._lead.ids]) if self._lead else 0
        if self._lead and common >= max(SHORTEST, len(ids) - SHORTEST):
            return self._lead.cut(common)

        @self._lockstep.alone()
        def compute(block: int) -> dict[int, Past]:
            if (states := stored(block)) is not None:
                return {block: self.stack[block].past(states)}
            return dict(enumerate(self.past(self.indices([ids]))))

        self._lead = Lead(ids, compute)
        return self._lead

    def resume(self, copies: Copies) -> Tensor:
        return self.head(self._last_states(copies))

    def resumed(self, copies: Copies) -> Iterator[Tensor]:
        return self._head_in_parts(self._last_states(copies))

    def observe(self, copies: Copies, sites: Collection[Site]) -> dict[Site, Tensor]:
        stream = _Stream(copies, self.causal, sites)
        for layer in range(copies.layer + 1, max(site.layer for site in sites) + 1):
            stream.through(self.stack[layer - 1], layer)
        return stream.seen

    def predictions(self, ids: Tensor, wanted: Tensor) -> Iterator[Tensor]:
        length, (*below, top) = ids.shape[1], self.stack
        if self.causal:
            tokens, slots = share_prefixes(ids, wanted)
            rows, grid = self.embed(ids.flatten()[tokens], tokens % length), Grid(length, slots)
            for block in below:
                rows = block(rows, grid, tokens)
            rows = top(rows, grid, wanted)
        else:
            rows, grid = self._embed_once(ids)
            for block in below:
                rows, grid = block(rows, grid), Grid(length)
            rows = top.finish(top.attend_once(rows, grid, wanted), grid.pick(rows, wanted))
        return self._head_in_parts(rows)

    def past(self, ids: Tensor) -> list[Past]:
        """Returns each block's keys and values of a causal model's prefixes [prefix, token]."""
        rows = self.embed(ids, torch.arange(ids.shape[1], device=self.device)).flatten(0, 1)
        found = []
        for block in self.stack:
            q, k, v = block.split(block.project(rows).unflatten(0, ids.shape))
            found.append(Past(k.contiguous(), v.contiguous()))
            if block is not self.stack[-1]:
                rows = block.finish(block.heads(q, k, v), rows)
        return found

    def _last_states(self, copies: Copies) -> Tensor:
        stream = _Stream(copies, self.causal)
        for layer in range(copies.layer + 1, self.blocks):
            stream.through(self.stack[layer - 1], layer)
        return stream.end(self.stack[-1], self.blocks)

    def _head_in_parts(self, rows: Tensor) -> Iterator[Tensor]:
        most = _HEAD_TOKENS if self.device.type == "cpu" else _GPU_HEAD_TOKENS
        return map(self.head, rows.tensor_split(-(-len(rows) // most)))

    def _embed_once(self, ids: Tensor, first: int = 0) -> tuple[Tensor, Grid]:
        """Equal tokens at one position share a row, and so the first block's projections."""
        length = ids.shape[1]
        placed = ids * length + torch.arange(length, device=self.device)
        distinct, slots = placed.unique(return_inverse=True)
        return self.embed(distinct // length, first + distinct % length), Grid(length, slots)

    def embed(self, ids: Tensor, positions: Tensor) -> Tensor:
        """Returns layer 0 [..., width] of some tokens."""
        weights = self.weights
        x = weights.rows("embed.tokens.weight", ids) * weights.shape.embedding_scale
        if "embed.positions.weight" in weights.names:
            x = x + weights.rows("embed.positions.weight", positions)
        return weights.norm("embed.norm", x)

    def head(self, x: Tensor) -> Tensor:
        """Returns the logits [token, vocabulary] of the last layer's states."""
        weights = self._head_weights
        if "head.dense.weight" in weights.names:
            x = weights.norm("head.dense_norm", x)
            x = weights.linear("head.dense")(x, weights.shape.activation, None)
        logits = weights.linear("head.out")(weights.norm("head.norm", x), "none", None)
        return cap * torch.tanh(logits / cap) if (cap := weights.shape.logit_cap) else logits


class _Stream:
    """The residual stream of some copies, on its way up the blocks.

    A copy's token shares its sentence's row until a rewrite can reach it. So the untouched
    sentences run along, after the copies in the grid, as far as they are borrowed from. Where
    their next layer is known, they give only their keys and values.
    """

    def __init__(self, copies: Copies, causal: bool, watched: Collection[Site] = ()) -> None:
        self._copies, self._causal, self._watched = copies, causal, watched
        self._count, self._length = len(copies.source), copies.ids.shape[1]
        self.seen: dict[Site, Tensor] = {}
        slots = torch.arange(copies.ids.numel(), device=copies.ids.device).view_as(copies.ids)
        self._rows = copies.clean.flatten(0, 1)
        self._grid = Grid(self._length, torch.cat([slots[copies.source], slots]))
        # [copy, token]: whether it has a row of its own. With no rewrite, there is none to share.
        self._own = torch.full_like(slots[copies.source], not copies.rewrites, dtype=torch.bool)
        self._rewrite_residual(copies.layer)

    def through(self, block: Block, layer: int) -> None:
        """Moves the stream through the block that writes `layer`."""
        sites = self._sites(layer)
        own = self._own | self._places(site for site in sites if site.component in SHARED)
        if layer not in self._copies.frozen:
            own = attending(own, self._causal)
        own = own | self._places(sites)
        grid, above, tokens = self._grid.first(self._count), Grid(self._length), None
        known, lent = None if self._watched else self._copies.known.get(Site.at(layer)), None
        if not own.all():
            above, tokens = self._share(own)
            if known is None or not own.any():
                grid = self._grid
            else:
                tokens, borrowed = tokens.tensor_split([int(own.sum())])
                lent = known.flatten(0, 1)[borrowed - own.numel()]
        taps = {
            site.component: partial(
                self._tap, site, Grid(self._length) if site.component in IN_ATTENTION else above
            )
            for site in sites
        }
        if layer not in self._copies.frozen or taps.keys() & IN_ATTENTION:
            context = block.attend(self._rows, grid, tokens, taps, self._copies.lead)
        if layer in self._copies.frozen:
            context = self._frozen(layer, tokens)
        self._rows = block.finish(context, grid.pick(self._rows, tokens), taps)
        self._rows = self._rows if lent is None else torch.cat([self._rows, lent])
        self._grid, self._own = above, own
        self._rewrite_residual(layer)

    def end(self, block: Block, layer: int) -> Tensor:
        """Returns the last layer's states [copy, width], at the positions that are read alone."""
        copies, grid = self._copies, self._grid.first(self._count)
        read = copies.read[copies.source]
        tokens = torch.arange(self._count, device=read.device) * self._length + read
        if copies.layer == layer:
            return grid.pick(self._rows, tokens)
        is_read = torch.arange(self._length, device=read.device) == read[:, None]

        def at_read(site: Site, values: Tensor) -> Tensor:
            rewrites = [rewrite.within(is_read) for rewrite in copies.at.get(site, ())]
            return rewritten(values, rewrites, lambda places: places // self._length)

        taps = {
            site.component: partial(self._tap, site, Grid(self._length))
            if site.component in IN_ATTENTION
            else partial(at_read, site)
            for site in self._sites(layer)
        }
        if layer in copies.frozen:
            context = self._frozen(layer, tokens)
        elif taps.keys() & IN_ATTENTION or copies.lead:
            context = block.attend(self._rows, grid, tokens, taps, self._copies.lead)
        else:
            context = block.attend_once(self._rows, grid, tokens)
        return at_read(Site.at(layer), block.finish(context, grid.pick(self._rows, tokens), taps))

    def _rewrite_residual(self, layer: int) -> None:
        new = self._places([Site.at(layer)]) & ~self._own
        if self._grid.slots is not None and new.any():
            slots, count = self._grid.slots.clone(), len(self._rows)
            self._rows = torch.cat([self._rows, self._rows[slots[: self._count][new]]])
            slots[: self._count][new] = torch.arange(count, len(self._rows), device=slots.device)
            self._grid, self._own = Grid(self._length, slots), self._own | new
        self._rows = self._tap(Site.at(layer), self._grid, self._rows)

    def _tap(self, site: Site, grid: Grid, rows: Tensor) -> Tensor:
        rows = rewritten(rows, self._copies.at.get(site, ()), grid.rows_of)
        if site in self._watched:
            self.seen[site] = grid.first(self._count).spread(rows)[: self._count]
        return rows

    def _sites(self, layer: int) -> set[Site]:
        """Those inside a block that are rewritten or watched."""
        sites = (*self._copies.at, *self._watched)
        return {site for site in sites if site.layer == layer and site.start < layer}

    def _places(self, sites: Iterable[Site]) -> Tensor:
        marked = torch.zeros_like(self._own)
        for site in sites:
            for rewrite in self._copies.at.get(site, ()):
                marked.view(-1)[rewrite.places] = True
        return marked

    def _share(self, distinct_rows: Tensor) -> tuple[Grid, Tensor]:
        """The grid in which only `own` tokens have rows of their own, and each row's token."""
        source = self._copies.source
        borrowers = torch.zeros_like(self._copies.ids).index_add_(
            0, source, (~distinct_rows).long()
        )
        distinct = torch.cat([distinct_rows, borrowers > 0])
        # A clean token that nobody borrows gets some row; no needed token attends to it.
        slots = number(distinct).clamp_(min=0)
        slots[: len(distinct_rows)] = torch.where(
            distinct_rows, slots[: len(distinct_rows)], slots[len(distinct_rows) :][source]
        )
        return Grid(self._length, slots), distinct.flatten().nonzero()[:, 0]

    def _frozen(self, layer: int, tokens: Tensor | None) -> Tensor:
        source, heads = self._copies.source, self._copies.frozen[layer]
        if tokens is None:
            return heads[source].flatten(0, 1)
        sentences = torch.cat([source, torch.arange(len(heads), device=source.device)])
        return heads[sentences[tokens // self._length], tokens % self._length]
