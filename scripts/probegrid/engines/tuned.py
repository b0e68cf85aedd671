"""The tuned engine: a known family's arithmetic, less all that a patch leaves unchanged."""

from collections.abc import Iterator

import torch
from torch import Tensor

from probegrid.engines.block import Block
from probegrid.engines.blueprint import Blueprint
from probegrid.engines.grid import Grid, share_rows
from probegrid.engines.interface import Patches
from probegrid.engines.products import Linear
from probegrid.engines.weights import Weights


class TunedEngine:
    def __init__(
        self,
        blueprint: Blueprint,
        product: type[Linear] = Linear,
        precision: str = "float32",
        device: str = "cpu",
        head_product: type[Linear] | None = None,
    ) -> None:
        self.blocks, self.causal = blueprint.shape.blocks, blueprint.shape.causal
        self.device = torch.device(device)
        dtype = getattr(torch, precision)
        self._weights = Weights(blueprint, product, dtype, self.device)
        self._head_weights = Weights(blueprint, head_product or product, dtype, self.device)
        self._stack = [Block(self._weights, index) for index in range(self.blocks)]

    def states(self, ids: Tensor, wanted: Tensor | None = None) -> Iterator[Tensor]:
        # Equal tokens at one position share their embedding, and so the first block's projections.
        length = ids.shape[1]
        placed = ids * length + torch.arange(length, device=self.device)
        distinct, slots = placed.unique(return_inverse=True)
        rows, grid = self._embed(distinct // length, distinct % length), Grid(length, slots)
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

    def resume(self, patches: Patches) -> Tensor:
        read = patches.read[patches.source]
        if patches.layer == self.blocks:
            return self._head(patches.patched[torch.arange(len(read), device=self.device), read])
        sharing = share_rows(patches, self.causal)
        rows, grid = sharing.rows, sharing.at_patch
        for block in self._stack[patches.layer : -1]:
            rows, grid = block(rows, grid, sharing.distinct), sharing.above
        return self._head(self._stack[-1].at(rows, grid, read))

    def _embed(self, ids: Tensor, positions: Tensor) -> Tensor:
        weights = self._weights
        x = weights.tensor("embed.tokens.weight")[ids]
        if weights.has("embed.positions.weight"):
            x = x + weights.tensor("embed.positions.weight")[positions]
        return weights.norm("embed.norm", x) if weights.has("embed.norm.weight") else x

    def _head(self, x: Tensor) -> Tensor:
        weights = self._head_weights
        if weights.has("head.dense.weight"):
            x = weights.linear("head.dense")(x, weights.shape.activation)
        return weights.linear("head.out")(weights.norm("head.norm", x))
