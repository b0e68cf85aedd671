"""One transformer block of the tuned engine, on rows that sentences may share."""

from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from probegrid.engines.grid import Grid
from probegrid.engines.weights import Weights


class Block:
    def __init__(self, weights: Weights, index: int) -> None:
        self._weights, self._shape, self._name = weights, weights.shape, f"{index}."

    def __call__(self, rows: Tensor, grid: Grid, tokens: Tensor | None = None) -> Tensor:
        """The block's output [token, width] at `tokens`, which are numbered through the grid."""
        shape = self._shape
        qkv = grid.spread(self._linear("qkv", self._attention_input(rows)))
        heads = qkv.unflatten(-1, (-1, shape.head_width)).transpose(1, 2)
        q, k, v = heads.split([shape.heads, shape.key_heads, shape.key_heads], dim=1)
        if self._weights.has("rotary"):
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
        if self._weights.has("rotary"):  # A rotated key depends on its position: it cannot fold.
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
        if self._weights.has(self._name + "gate.weight"):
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
