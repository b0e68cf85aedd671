"""The tuned engine: a known family's arithmetic, less all that a patch leaves unchanged."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from probegrid.engines.blueprint import Blueprint
from probegrid.engines.engine import Copies, Engine, number
from probegrid.engines.prefixes import share_prefixes
from probegrid.engines.products import Linear
from probegrid.engines.treatments import Point
from probegrid.usage import CLOCK

# The logits of this many tokens take under 32 MiB with GPT-2's vocabulary, so malloc reuses them.
_HEAD_TOKENS = 160


class TunedEngine(Engine):
    """Runs a blueprint. `product` multiplies in the blocks, and `head_product` in the head."""

    def __init__(
        self,
        blueprint: Blueprint,
        product: type[Linear] = Linear,
        precision: str = "float32",
        device: str = "cpu",
        head_product: type[Linear] | None = None,
    ) -> None:
        super().__init__(blueprint.shape.blocks, blueprint.shape.causal, torch.device(device))
        dtype = getattr(torch, precision)
        self._weights = Weights(blueprint, product, dtype, self.device)
        self._head_weights = Weights(blueprint, head_product or product, dtype, self.device)
        self._stack = [Block(self._weights, index) for index in range(self.blocks)]

    def states(self, ids: Tensor, wanted: Tensor | None = None) -> Iterator[Tensor]:
        length = ids.shape[1]
        rows, grid = self._embed_once(ids)
        yield grid.spread(rows)
        for block in self._stack:
            if wanted is not None and block is self._stack[-1]:
                tokens = wanted.flatten().nonzero()[:, 0]
                blank = rows.new_zeros(ids.numel(), rows.shape[1])
                rows = blank.index_copy_(0, tokens, block(rows, grid, tokens))
            else:
                rows = block(rows, grid)
            grid = Grid(length)
            yield grid.spread(rows)

    def resume(self, copies: Copies) -> Tensor:
        read = copies.read[copies.source]
        tokens = torch.arange(len(read), device=self.device) * copies.ids.shape[1] + read
        if copies.layer == self.blocks:
            return self._head(copies.patched.flatten(0, 1)[tokens])
        rows, grid, above, distinct = _share_rows(copies, self.causal)
        for layer, block in enumerate(self._stack[copies.layer :], copies.layer + 1):
            rewrites = [rewrite for rewrite in copies.later if rewrite.point == Point(layer)]
            if layer == self.blocks and not rewrites:
                return self._head(block.at(rows, grid, read))
            rows, grid = block(rows, grid, distinct), above
            for rewrite in rewrites:
                rows = rewrite.apply(rows, grid.rows_of(rewrite.places))
        return self._head(grid.pick(rows, tokens))

    def predictions(self, ids: Tensor, wanted: Tensor) -> Iterator[Tensor]:
        length, (*below, top) = ids.shape[1], self._stack
        if self.causal:
            tokens, slots = share_prefixes(ids, wanted)
            rows, grid = self._embed(ids.flatten()[tokens], tokens % length), Grid(length, slots)
            for block in below:
                rows = block(rows, grid, tokens)
            rows = top(rows, grid, wanted)
        else:
            rows, grid = self._embed_once(ids)
            for block in below:
                rows, grid = block(rows, grid), Grid(length)
            rows = top.at(rows, grid, wanted % length)
        return map(self._head, rows.tensor_split(-(-len(rows) // _HEAD_TOKENS)))

    def _embed_once(self, ids: Tensor) -> tuple[Tensor, "Grid"]:
        """Equal tokens at one position share a row, and so the first block's projections."""
        length = ids.shape[1]
        placed = ids * length + torch.arange(length, device=self.device)
        distinct, slots = placed.unique(return_inverse=True)
        return self._embed(distinct // length, distinct % length), Grid(length, slots)

    def _embed(self, ids: Tensor, positions: Tensor) -> Tensor:
        weights = self._weights
        x = weights.tensor("embed.tokens.weight")[ids]
        if "embed.positions.weight" in weights.names:
            x = x + weights.tensor("embed.positions.weight")[positions]
        return weights.norm("embed.norm", x) if "embed.norm.weight" in weights.names else x

    def _head(self, x: Tensor) -> Tensor:
        weights = self._head_weights
        if "head.dense.weight" in weights.names:
            x = weights.linear("head.dense")(x, weights.shape.activation)
        return weights.linear("head.out")(weights.norm("head.norm", x))


@dataclass(frozen=True)
class Grid:
    """Sentences of one length over a table of distinct rows.

    `slots` [sentence, token] gives each token's row; None means that no row is shared.
    """

    length: int
    slots: Tensor | None = None

    def spread(self, rows: Tensor) -> Tensor:
        """Lays rows [row, width] out as sentences [sentence, token, width]."""
        if self.slots is not None:
            rows = rows.index_select(0, self.slots.flatten())
        return rows.unflatten(0, (-1, self.length))

    def rows_of(self, tokens: Tensor) -> Tensor:
        """Returns the row of each of some tokens, which are numbered through all sentences."""
        return tokens if self.slots is None else self.slots.flatten()[tokens]

    def pick(self, rows: Tensor, tokens: Tensor | None) -> Tensor:
        """Returns some tokens' values [token, width]. None is all."""
        return self.spread(rows).flatten(0, 1) if tokens is None else rows[self.rows_of(tokens)]


def _share_rows(copies: Copies, causal: bool) -> tuple[Tensor, Grid, Grid, Tensor | None]:
    """The rows and their grid at the patched layer; the grid and the distinct tokens above it.

    At that layer, copies share every unpatched token with their sentence. Above it, a masked
    model's tokens all differ. A causal model's are clean up to the first patched one, so the clean
    sentences run along, after the copies, as far as they are needed.
    """
    sentences, length, _ = copies.clean.shape
    source, device = copies.source, copies.clean.device
    changed = (copies.patched != copies.clean[source]).any(-1)
    for rewrite in copies.later:
        changed.view(-1)[rewrite.places] = True
    rows = torch.cat([copies.clean.flatten(0, 1), copies.patched[changed]])
    clean_slots = torch.arange(sentences * length, device=device).view(sentences, length)
    slots = torch.where(changed, number(changed) + sentences * length, clean_slots[source])
    if not causal:
        return rows, Grid(length, slots), Grid(length), None

    own = changed.cumsum(1) > 0
    borrowers = torch.zeros_like(clean_slots).index_add_(0, source, (~own).long())
    distinct = torch.cat([own, borrowers > 0])
    # A clean token that nobody borrows gets some row; no needed token attends to it.
    above = number(distinct).clamp_(min=0)
    above[: len(source)] = torch.where(own, above[: len(source)], above[len(source) :][source])
    at_patch = Grid(length, torch.cat([slots, clean_slots]))
    return rows, at_patch, Grid(length, above), distinct.flatten().nonzero()[:, 0]


class Weights:
    """A blueprint's tensors on a device, each loaded and packed when it is first used."""

    def __init__(
        self, blueprint: Blueprint, product: type[Linear], dtype: torch.dtype, device: torch.device
    ) -> None:
        self.shape = blueprint.shape
        self._stored, self.names = blueprint.tensors, set(blueprint.tensors)
        self._product, self._dtype, self._device = product, dtype, device
        self._tensors: dict[str, Tensor] = {}
        self._linears: dict[str, Linear] = {}

    def tensor(self, name: str) -> Tensor:
        """Returns the tensor of that name, in float32."""
        if name not in self._tensors:
            with CLOCK.aside():
                self._tensors[name] = self._stored[name].to(self._device)
        return self._tensors[name]

    def linear(self, name: str) -> Linear:
        """Returns the linear map of that name."""
        if name not in self._linears:
            with CLOCK.aside():
                weight = self._stored[f"{name}.weight"].to(self._device)
                self._linears[name] = self._product(weight, self._bias(name), self._dtype)
        return self._linears[name]

    def norm(self, name: str, x: Tensor) -> Tensor:
        """Applies the normalisation of that name to x [row, width]."""
        weight = self.tensor(f"{name}.weight")
        if self.shape.rms_norm:
            return F.rms_norm(x, weight.shape, weight, self.shape.eps)
        return F.layer_norm(x, weight.shape, weight, self._bias(name), self.shape.eps)

    def rotate(self, x: Tensor) -> Tensor:
        """Rotary positions (Su et al. 2021) on x [sentence, head, token, head width]."""
        angles = torch.arange(x.shape[-2], device=x.device)[:, None] * self.tensor("rotary")
        cos, sin = angles.cos(), angles.sin()
        a, b = x.chunk(2, dim=-1)
        return torch.cat([a * cos - b * sin, b * cos + a * sin], dim=-1)

    def _bias(self, name: str) -> Tensor | None:
        return self.tensor(f"{name}.bias") if f"{name}.bias" in self.names else None


class Block:
    """One transformer block, on rows that sentences may share."""

    def __init__(self, weights: Weights, index: int) -> None:
        self._weights, self._shape, self._name = weights, weights.shape, f"{index}."

    def __call__(self, rows: Tensor, grid: Grid, tokens: Tensor | None = None) -> Tensor:
        """The block's output [token, width] at `tokens`, which are numbered through the grid."""
        shape = self._shape
        qkv = grid.spread(self._linear("qkv", self._attention_input(rows)))
        heads = qkv.unflatten(-1, (-1, shape.head_width)).transpose(1, 2)
        q, k, v = heads.split([shape.heads, shape.key_heads, shape.key_heads], dim=1)
        if "rotary" in self._weights.names:
            q, k = self._weights.rotate(q), self._weights.rotate(k)
        context = F.scaled_dot_product_attention(
            q, k, v, is_causal=shape.causal, enable_gqa=shape.key_heads != shape.heads
        )
        context = context.transpose(1, 2).reshape(-1, shape.heads * shape.head_width)
        return self._finish(context if tokens is None else context[tokens], grid.pick(rows, tokens))

    def at(self, rows: Tensor, grid: Grid, read: Tensor) -> Tensor:
        """The output [sentence, width] at one position each of the grid's first sentences.

        With one query, the key and value projections need not touch every token:
        q·(W_k x) = (W_kᵀ q)·x, and Σ a (W_v x) = W_v Σ a x. The key's bias cancels in the softmax.
        """
        shape, count = self._shape, len(read)
        tokens = torch.arange(count, device=rows.device) * grid.length + read
        if (
            "rotary" in self._weights.names
        ):  # A rotated key depends on its position: it cannot fold.
            return self(rows, grid, tokens)
        w_q, b_q, w_k, w_v, b_v = self._folded
        inputs = self._attention_input(rows)
        x = grid.spread(inputs)[:count]
        q = F.linear(grid.pick(inputs, tokens), w_q, b_q).view(count, shape.heads, -1)
        q = torch.bmm(q.transpose(0, 1) * shape.head_width**-0.5, w_k).transpose(0, 1)
        scores = q @ x.transpose(1, 2)  # [sentence, head, token]
        if shape.causal:
            later = torch.arange(grid.length, device=rows.device) > read[:, None, None]
            scores = scores.masked_fill(later, -torch.inf)
        mixed = (scores.softmax(-1) @ x).transpose(0, 1)
        context = torch.bmm(mixed, w_v.transpose(1, 2)).transpose(0, 1).flatten(1) + b_v
        return self._finish(context, grid.pick(rows, tokens))

    @cached_property
    def _folded(self) -> tuple[Tensor, ...]:
        w_q, w_k, w_v = self._weights.tensor(self._name + "qkv.weight").chunk(3)
        b_q, _, b_v = self._weights.tensor(self._name + "qkv.bias").chunk(3)
        by_head = (self._shape.heads, self._shape.head_width)
        return w_q, b_q, w_k.unflatten(0, by_head), w_v.unflatten(0, by_head), b_v

    def _attention_input(self, rows: Tensor) -> Tensor:
        return self._norm("attention_norm", rows) if self._shape.pre_norm else rows

    def _finish(self, context: Tensor, residual: Tensor) -> Tensor:
        x = self._linear("mix", context, residual=residual)
        if self._shape.pre_norm:
            return self._mlp(self._norm("mlp_norm", x), x)
        x = self._norm("attention_norm", x)
        return self._norm("mlp_norm", self._mlp(x, x))

    def _mlp(self, x: Tensor, residual: Tensor) -> Tensor:
        if self._name + "gate.weight" in self._weights.names:
            hidden = self._linear("gate", x, self._shape.activation) * self._linear("up", x)
        else:
            hidden = self._linear("up", x, self._shape.activation)
        return self._linear("down", hidden, residual=residual)

    def _linear(
        self, name: str, x: Tensor, activation: str = "none", residual: Tensor | None = None
    ) -> Tensor:
        return self._weights.linear(self._name + name)(x, activation, residual)

    def _norm(self, name: str, x: Tensor) -> Tensor:
        return self._weights.norm(self._name + name, x)
