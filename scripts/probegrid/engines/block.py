"""The arithmetic of one transformer block, on rows that sentences may share."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from probegrid.engines.attention import (
    NO_TAPS,
    Past,
    Taps,
    attention_after,
    tapped_attention,
)
from probegrid.engines.leads import Lead
from probegrid.engines.weights import Weights
from probegrid.sites import IN_ATTENTION, MLP_SIDES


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

    def first(self, sentences: int) -> "Grid":
        """Returns the grid of the first sentences. If no row is shared, it has no others."""
        return self if self.slots is None else Grid(self.length, self.slots[:sentences])

    def rows_of(self, tokens: Tensor) -> Tensor:
        """Returns the row of each of some tokens, which are numbered through all sentences."""
        return tokens if self.slots is None else self.slots.flatten()[tokens]

    def pick(self, rows: Tensor, tokens: Tensor | None) -> Tensor:
        """Returns some tokens' values [token, width]. None is all."""
        if tokens is None:
            return self.spread(rows).flatten(0, 1)
        return rows.index_select(0, self.rows_of(tokens))


class Block:
    """One block, in two halves: `attend` mixes the tokens, and `finish` takes each by itself.

    Tokens are numbered through the grid. `taps` step in at the components that they name.
    """

    def __init__(self, weights: Weights, index: int) -> None:
        self._weights, self._shape, self._name = weights, weights.shape, f"{index}."
        self._index = index
        self._sliding_window = (
            weights.shape.sliding_windows[index] if weights.shape.sliding_windows else None
        )

    def __call__(
        self, rows: Tensor, grid: Grid, tokens: Tensor | None = None, lead: Lead | None = None
    ) -> Tensor:
        """Returns the block's output [token, width] at `tokens`. None is all."""
        return self.finish(self.attend(rows, grid, tokens, lead=lead), grid.pick(rows, tokens))

    def attend(
        self,
        rows: Tensor,
        grid: Grid,
        tokens: Tensor | None = None,
        taps: Taps = NO_TAPS,
        lead: Lead | None = None,
    ) -> Tensor:
        """Returns the heads' outputs [token, width] at `tokens`. Taps see every token."""
        past = lead.past(self._index) if lead else None
        qkv = self.split(grid.spread(self.project(rows)), past.length if past else 0)
        context = self.heads(*qkv, taps, past)
        return context if tokens is None else context.index_select(0, tokens)

    def past(self, rows: Tensor) -> Past:
        """Returns the keys and values of one sentence's first tokens, given their input."""
        queries = self._shape.heads * self._shape.head_width
        both = self._weights.last_outputs(self._name + "qkv", self.attention_input(rows), queries)
        _, k, v = self.split(F.pad(both, (queries, 0))[None])
        return Past(k, v)

    def project(self, rows: Tensor) -> Tensor:
        """Returns the queries, keys and values [row, width] of the block's input, side by side."""
        return self._linear("qkv", self.attention_input(rows))

    def split(self, qkv: Tensor, first: int = 0) -> tuple[Tensor, Tensor, Tensor]:
        """Returns q, k and v [sentence, head, token, head width] as attention compares them.

        `qkv` [sentence, token, width] starts at the position `first`. Heads that share a key and a
        value may each have a copy.
        """
        shape = self._shape
        heads = qkv.unflatten(-1, (-1, shape.head_width))
        count = (heads.shape[2] - shape.heads) // 2
        if self._has("q_norm.weight"):  # It may span all heads, and then each set of copies.
            q, k, v = heads.split([shape.heads, count, count], dim=2)
            sets = k.unflatten(2, (shape.key_heads, -1)).transpose(2, 3)
            k = self._norm("k_norm", sets.flatten(2)).view(sets.shape).transpose(2, 3).flatten(2, 3)
            heads = torch.cat([self._norm("q_norm", q.flatten(2)).view(q.shape), k, v], dim=2)
        both, v = heads.transpose(1, 2).split([shape.heads + count, count], dim=1)
        if self._has("rotary"):
            both = self._weights.rotate(self._name + "rotary", both, first)
        return both[:, : shape.heads], both[:, shape.heads :], v

    def heads(
        self, q: Tensor, k: Tensor, v: Tensor, taps: Taps = NO_TAPS, past: Past | None = None
    ) -> Tensor:
        """Returns the heads' outputs [token, width], for all sentences one after another."""
        shape, length = self._shape, q.shape[2]
        scale, cap = shape.score_scale, shape.score_cap
        mask = self._window(length, past.length if past else 0, q.device)
        if past:
            assert mask is not None
            context = attention_after(past, taps, q, k, v, mask, scale, cap)
        elif taps.keys() & IN_ATTENTION or cap:
            context = tapped_attention(q, k, v, taps, shape.causal, mask, scale, cap)
        else:
            causal, grouped = shape.causal and mask is None, k.shape[1] != shape.heads
            context = F.scaled_dot_product_attention(
                q, k, v, mask, is_causal=causal, scale=scale, enable_gqa=grouped
            )
        return context.transpose(1, 2).reshape(-1, shape.heads * shape.head_width)

    def attend_once(self, rows: Tensor, grid: Grid, tokens: Tensor) -> Tensor:
        """As `attend`, for one token of each of the grid's sentences.

        With one query, the key and value projections need not touch every token:
        q·(W_k x) = (W_kᵀ q)·x, and Σ a (W_v x) = W_v Σ a x. The key's bias cancels in the softmax.
        """
        if self._has("rotary"):  # A rotated key depends on its position: no folding.
            return self.attend(rows, grid, tokens)
        shape, by_head = self._shape, (self._shape.heads, self._shape.head_width)
        w_q, w_k, w_v = self._weights.tensor(self._name + "qkv.weight").chunk(3)
        b_q, _, b_v = self._weights.tensor(self._name + "qkv.bias").chunk(3)
        inputs = self.attention_input(rows)
        x = grid.spread(inputs)
        q = F.linear(grid.pick(inputs, tokens), w_q, b_q).unflatten(1, by_head).transpose(0, 1)
        q = torch.bmm(q * shape.head_width**-0.5, w_k.unflatten(0, by_head)).transpose(0, 1)
        scores = q @ x.mT  # [sentence, head, token]
        if shape.causal:
            positions = torch.arange(grid.length, device=rows.device)
            scores = scores.masked_fill(positions > tokens[:, None, None] % grid.length, -torch.inf)
        mixed = (scores.softmax(-1) @ x).transpose(0, 1)
        return torch.bmm(mixed, w_v.unflatten(0, by_head).mT).transpose(0, 1).flatten(1) + b_v

    def finish(self, context: Tensor, residual: Tensor, taps: Taps = NO_TAPS) -> Tensor:
        """Returns the output [token, width], given the heads' outputs and the block's input."""
        context = taps["head"](context) if "head" in taps else context
        x = self._add("mix", context, residual, taps, "attention")
        if not self._shape.pre_norm:
            x = self._norm("attention_norm", x)
        read = residual if self._shape.parallel else x
        if MLP_SIDES in taps:
            added = self.mlp(read, taps)
            sides = [self._weights.standardised(read)[0], self._mlp_input(read), added]
            x = x + taps[MLP_SIDES](torch.cat(sides, -1))[:, -x.shape[1] :]
        else:
            x = self._add("down", self._hidden(read, taps), x, taps, "mlp")
        return x if self._shape.pre_norm else self._norm("mlp_norm", x)

    def mlp(self, stream: Tensor, taps: Taps = NO_TAPS) -> Tensor:
        """Returns what the MLP adds [token, width], given the stream that it reads."""
        added = self._norm("down_norm", self._linear("down", self._hidden(stream, taps)))
        return taps["mlp"](added) if "mlp" in taps else added

    def attention_input(self, rows: Tensor) -> Tensor:
        """Returns the block's input [..., width] as the heads read it."""
        return self._norm("attention_norm", rows) if self._shape.pre_norm else rows

    def _window(self, length: int, done: int, device: torch.device) -> Tensor | None:
        """Where [query, key] a token may attend after `done` others, or None if that is plain."""
        window = done + length if self._sliding_window is None else self._sliding_window
        if not done and length <= window + 1:
            return None
        near = torch.ones(length, done + length, dtype=torch.bool, device=device)
        return near.triu(done - window).tril(done if self._shape.causal else window)

    def _has(self, name: str) -> bool:
        return self._name + name in self._weights.names

    def _mlp_input(self, stream: Tensor) -> Tensor:
        return self._norm("mlp_norm", stream) if self._shape.pre_norm else stream

    def _hidden(self, stream: Tensor, taps: Taps) -> Tensor:
        x, activation = self._mlp_input(stream), self._shape.activation
        if self._has("gate.weight"):
            neurons = self._linear("up", x).mul_(self._linear("gate", x, activation))
        else:
            neurons = self._linear("up", x, activation)
        return taps["neuron"](neurons) if "neuron" in taps else neurons

    def _add(self, name: str, x: Tensor, residual: Tensor, taps: Taps, component: str) -> Tensor:
        """The residual plus the `component`: a sublayer's last linear map, and any norm of it."""
        if component in taps or self._has(f"{name}_norm.weight"):
            added = self._norm(f"{name}_norm", self._linear(name, x))
            return residual + (taps[component](added) if component in taps else added)
        return self._linear(name, x, residual=residual)

    def _linear(
        self, name: str, x: Tensor, activation: str = "none", residual: Tensor | None = None
    ) -> Tensor:
        return self._weights.linear(self._name + name)(x, activation, residual)

    def _norm(self, name: str, x: Tensor) -> Tensor:
        return self._weights.norm(self._name + name, x)
