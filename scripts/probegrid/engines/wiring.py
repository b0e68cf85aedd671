"""The tuned engine's pass as a graph: what every sender writes, in a batch and in its twins."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from probegrid.engines.attention import Past
from probegrid.engines.engine import Engine
from probegrid.engines.passes import Pass
from probegrid.engines.treatments import all_aligned
from probegrid.engines.tuned import TunedEngine
from probegrid.errors import UserError
from probegrid.graph import Graph
from probegrid.sites import Site
from probegrid.tokens.leads import lead_length


class Outputs(NamedTuple):
    """The input [token, width], and by block the heads' outputs and what the MLP adds."""

    input: Tensor
    heads: list[Tensor]
    mlps: list[Tensor]

    @classmethod
    def of(cls, parts: Sequence[Tensor]) -> "Outputs":
        """Returns the outputs whose `parts` these are."""
        return cls(parts[0], list(parts[1::2]), list(parts[2::2]))

    @property
    def parts(self) -> list[Tensor]:
        """All of them, in the order of `Wiring.sites`."""
        return [self.input, *(x for both in zip(self.heads, self.mlps, strict=True) for x in both)]


@dataclass
class Step:
    """What one block reads and computes, each [token, ...]."""

    stream: Tensor
    qkv: Tensor  # [token, 3 × head, head width], before any norm or rotation.
    mixed: Tensor  # The heads' outputs through the output projection.
    mlp_input: Tensor
    sums: list[Tensor] = field(default_factory=list)  # The stream after each sublayer's addition.


class Laid(NamedTuple):
    """Passes of one length from the first token on that a twin can change, as rows."""

    ids: Tensor  # [sentence, token]
    first: int  # That token's position.
    past: Sequence[Past | None]
    read: Tensor  # [sentence]: the row whose prediction is wanted
    twins: list[tuple[int, ...]]
    met: Tensor  # [sentence, token]: the twin's token, counted from `first`, or −1 for none


class Wiring:
    """Runs a tuned engine with gradients so that its senders and receivers can be reached."""

    def __init__(self, engine: Engine) -> None:
        if not isinstance(engine, TunedEngine):
            raise UserError(
                "Edges need the tuned engine, and the general one runs this model. Search "
                "`over: nodes`, or choose a family that docs/models.md lists as tuned."
            )
        self.engine, self.weights, self.shape = engine, engine.weights, engine.weights.shape
        self.graph = Graph(engine.blocks, engine.heads, self.shape.parallel)
        # Whether the stream is the plain sum of the senders' outputs.
        self.is_sum = self.shape.pre_norm and "0.mix_norm.weight" not in self.weights.names

    @property
    def sites(self) -> list[Site]:
        """The sites of the senders' outputs."""
        layers = range(1, self.engine.blocks + 1)
        return [Site.at(0), *(Site.at(n, part) for n in layers for part in ("head", "mlp"))]

    def stream_norms(self, block: int) -> tuple[str, str]:
        """Returns the names of the norms that follow the block's two additions, if any."""
        return ("", "") if self.shape.pre_norm else (f"{block}.attention_norm", f"{block}.mlp_norm")

    def projections(self, block: int) -> Tensor:
        """Returns the weights [3 × head, head width, width] of a block's receivers."""
        return self.by_receiver(self.weights.matrix(f"{block}.qkv"), 0)

    def by_receiver(self, qkv: Tensor, axis: int = 1) -> Tensor:
        """Splits an axis of queries, keys and values into [3 × head, head width]."""
        heads = qkv.unflatten(axis, (-1, self.shape.head_width))
        return heads if self._copied is None else heads.index_select(axis, self._copied)

    def written(self, block: int, outputs: Tensor, heads: Tensor | None = None) -> Tensor:
        """Returns what each head, or each of some, adds [head, token, width] for its `outputs`."""
        by_head = (-1, self.shape.head_width)
        matrix = self.weights.matrix(f"{block}.mix").unflatten(1, by_head).permute(1, 2, 0)
        values = outputs.unflatten(1, by_head).transpose(0, 1)
        return values @ matrix if heads is None else values[heads] @ matrix[heads]

    def attended(self, block: int, qkv: Tensor, laid: Laid) -> Tensor:
        """Returns the heads' outputs [token, width], given each receiver's projection."""
        layer, sentences = (
            self.engine.stack[block],
            qkv.flatten(1).unflatten(0, (-1, laid.ids.shape[1])),
        )
        return layer.heads(*layer.split(sentences, laid.first), past=laid.past[block])

    def embedded(self, laid: Laid) -> Tensor:
        """Returns the input [token, width]."""
        positions = laid.first + torch.arange(laid.ids.shape[1], device=laid.ids.device)
        return self.engine.embed(laid.ids, positions).flatten(0, 1)

    def run(self, x: Tensor, laid: Laid) -> tuple[Tensor, Outputs, list[Step]]:
        """Returns the last layer [token, width] of the inputs x, and all on the way to it."""
        outputs, steps, norm = Outputs(x, [], []), [], self.weights.norm
        for index, block in enumerate(self.engine.stack):
            qkv, (between, after) = self.by_receiver(block.project(x)), self.stream_norms(index)
            outputs.heads.append(self.attended(index, qkv, laid))
            mixed = self.weights.linear(f"{index}.mix")(outputs.heads[-1], "none", None)
            middle = norm(between, attended := x + norm(f"{index}.mix_norm", mixed))
            # A view has a gradient of its own.
            step = Step(x, qkv, mixed, (x if self.shape.parallel else middle).view_as(x))
            outputs.mlps.append(block.mlp(step.mlp_input))
            x = norm(after, total := middle + outputs.mlps[-1])
            step.sums += [attended, total] if after else []
            steps.append(step)
        return x, outputs, steps

    def lay_out(self, passes: Sequence[Pass], shares: bool = True) -> Laid:
        """Aligns each pass with its twin. If it `shares`, what they have in common is a past."""
        twins, met, length = [], [], len(passes[0].ids)
        first = length if self.engine.causal and shares else 0
        for p in passes:
            twins.append(twin := p.trial.twin.context(p.slots, p.filled))
            pairs = dict(zip(*all_aligned(p.trial, p.slots), strict=True))
            if self.engine.causal:  # The answer's tokens so far follow both.
                pairs |= {length - n: len(twin) - n for n in range(1, len(p.filled) + 1)}
            met.append([pairs.get(position, -1) for position in range(length)])
            apart = (
                at if there < 0 else min(at, there)
                for at, there in enumerate(met[-1])
                if there != at or p.ids[at] != twin[at]
            )
            first = min(first, length - 1, len(twin) - 1, *apart)
        ids, indices = self.engine.indices([p.ids for p in passes]), self.engine.indices
        past: Sequence[Past | None] = [None] * self.engine.blocks
        if lead := self.engine.lead(passes[0].ids[: lead_length((p.ids for p in passes), first)]):
            first, past = len(lead.ids), [*map(lead.past, range(self.engine.blocks))]
        elif first:
            past = self.engine.past(ids[:, :first])
        rows = torch.arange(len(passes), device=ids.device) * (length - first)
        read = rows + indices([p.trial.own.read(p.filled) - first for p in passes])
        met_at = (indices(met)[:, first:] - first).clamp(min=-1)
        return Laid(ids[:, first:], first, past, read, [twin[first:] for twin in twins], met_at)

    @torch.no_grad()
    def twins(self, laid: Laid) -> Outputs:
        """Returns the twins' outputs at each token. Where they do not meet, those mean nothing."""
        by_length = defaultdict(list)
        for sentence, tokens in enumerate(laid.twins):
            by_length[len(tokens)].append(sentence)
        starts, found, done = torch.zeros_like(laid.read), [], 0
        for length, sentences in by_length.items():
            chosen = self.engine.indices(sentences)
            past = [
                Past(p.keys[chosen], p.values[chosen]) if p and len(p.keys) > len(chosen) else p
                for p in laid.past
            ]
            ids = self.engine.indices([laid.twins[n] for n in sentences])
            twin = laid._replace(ids=ids, past=past)
            found.append(self.run(self.embedded(twin), twin)[1].parts)
            starts[chosen] = done + length * torch.arange(len(chosen), device=ids.device)
            done += ids.numel()
        rows = (starts[:, None] + laid.met.clamp(min=0)).flatten()
        return Outputs.of([torch.cat(parts)[rows] for parts in zip(*found, strict=True)])

    @cached_property
    def _copied(self) -> Tensor | None:
        """The projection's head that each receiver has a copy of, if any share one."""
        heads, keys = self.shape.heads, self.shape.key_heads
        each = torch.arange(heads, device=self.engine.device)
        shared = heads + each // (heads // keys)
        return None if heads == keys else torch.cat([each, shared, keys + shared])
