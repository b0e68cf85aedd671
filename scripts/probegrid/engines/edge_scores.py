"""Every edge's score by integrated gradients (Hanna, Pezzelle and Belinkov 2024).

A receiver's gradient is taken behind its projection, where it is only a head wide, and is carried
back to the stream once for all steps. Where norms lie in the stream, each step takes its turn.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from probegrid.engines.gradients import slopes_of
from probegrid.engines.passes import Pass
from probegrid.engines.wiring import Laid, Outputs, Step, Wiring


class EdgeScores(NamedTuple):
    """A batch's scores."""

    edges: Tensor  # [sentence, sender, receiver]
    tokens: Tensor  # [sentence, token, sender]: those of all of a sender's edges


def edge_scores(
    wiring: Wiring, steps: int, passes: Sequence[Pass]
) -> tuple[Tensor, Callable[[Tensor], EdgeScores]]:
    """A `Forward` whose inputs lie 1/steps, 2/steps and so on of the way from the twins'."""
    laid = wiring.lay_out(passes)
    twin, start, met = wiring.twins(laid), wiring.embedded(laid), (laid.met >= 0).view(-1, 1)
    left = torch.arange(steps - 1, -1, -1, device=start.device)[:, None, None] / steps
    inputs = (start + left * met * (twin.input - start)).flatten(0, 1).requires_grad_()
    last, outputs, trace = wiring.run(inputs, laid)
    read = last.unflatten(0, (steps, -1))[:, laid.read]

    def finish(total: Tensor) -> EdgeScores:
        leaves = [read, *(x for step in trace for x in (step.qkv, step.mlp_input))]
        at_output, *slopes = slopes_of(total, leaves)
        with torch.no_grad():
            # The last step is the item itself.
            both = zip(twin.parts, outputs.parts, strict=True)
            changes = Outputs.of([met * (theirs - ours[-len(start) :]) for theirs, ours in both])
            scores = _Scores(wiring, laid, changes)
            for taken in (
                [slice(steps)] if wiring.is_sum else [slice(n, n + 1) for n in range(steps)]
            ):
                scores.add(trace, slopes, at_output, taken)
            return scores.found

    return wiring.engine.head(read.flatten(0, 1)), finish


class _Scores:
    def __init__(self, wiring: Wiring, laid: Laid, changes: Outputs) -> None:
        self._wiring, self._laid, self._changes = wiring, laid, changes
        self._weights, (senders, receivers) = wiring.weights, wiring.graph.edges.shape
        (sentences, length), (self._tokens, width) = laid.ids.shape, changes.input.shape
        zeros = changes.input.new_zeros
        self.found = EdgeScores(
            zeros(sentences, senders, receivers), zeros(sentences, laid.first + length, senders)
        )
        # What each sender's change has become, at the point that the stream has reached.
        self._sent = changes.input.new_empty(self._tokens, senders, width)

    def add(self, trace: list[Step], slopes: list[Tensor], at_output: Tensor, taken: slice) -> None:
        """Adds the part of some steps, which must have the same norms in the stream."""
        wiring, graph, changes, sent = self._wiring, self._wiring.graph, self._changes, self._sent

        def of_steps(x: Tensor) -> Tensor:
            return x.unflatten(0, (-1, self._tokens))[taken]

        sent[:, 0] = changes.input
        for block, step in enumerate(trace):
            (heads, mlp), (inputs, mlp_input) = graph.sending(block), graph.receiving(block)
            behind, at_mlp = map(of_steps, slopes[2 * block : 2 * block + 2])
            at_heads = self._carried_back(block, behind, of_steps(step.qkv), of_steps(step.stream))
            self._meet(heads.start, inputs.start, at_heads)
            sent[:, heads] = wiring.written(block, changes.heads[block]).transpose(0, 1)
            self._through(f"{block}.mix_norm", of_steps(step.mixed)[0], sent[:, heads])
            norms = [*zip(wiring.stream_norms(block), step.sums, strict=False)]
            for name, stream in norms[:1]:
                self._through(name, of_steps(stream)[0], sent[:, :mlp])
            self._meet(heads.start if graph.parallel else mlp, mlp_input, at_mlp.sum(0)[:, None])
            sent[:, mlp] = changes.mlps[block]
            for name, stream in norms[1:]:
                self._through(name, of_steps(stream)[0], sent[:, : mlp + 1])
        at_end = torch.zeros_like(changes.input).index_copy_(
            0, self._laid.read, at_output[taken].sum(0)
        )
        self._meet(sent.shape[1], len(graph.receivers) - 1, at_end[:, None])

    def _meet(self, senders: int, first: int, slopes: Tensor) -> None:
        """Scores the first `senders` by `slopes` [token, receiver, width] from `first` on."""
        each = (self._sent[:, :senders] @ slopes.mT).unflatten(0, self._laid.ids.shape)
        self.found.edges[:, :senders, first : first + slopes.shape[1]] += each.sum(1)
        self.found.tokens[:, self._laid.first :, :senders] += each.sum(3)

    def _carried_back(self, block: int, slopes: Tensor, qkv: Tensor, stream: Tensor) -> Tensor:
        """The sum [token, receiver, width] of the steps' gradients at the heads' inputs.

        Through a norm x̂ = r x with weights γ, a gradient u becomes r (γu − x̂ mean(γu x̂)). With
        u = Wᵀg, that mean is g · (W γ x̂) / width, and W γ x̂ is known from the forward pass.
        """
        wiring, name = self._wiring, f"{block}.attention_norm.weight"
        matrices = wiring.projections(block)
        if not (wiring.shape.pre_norm and name in self._weights.names):
            return (slopes.sum(0).transpose(0, 1) @ matrices).transpose(0, 1)
        standard, factor = self._weights.standardised(stream)
        slopes = slopes * factor[..., None]
        offset = wiring.by_receiver(wiring.engine.stack[block].project(stream[0, :1] * 0))
        along = (slopes * (qkv - offset)).sum(-1) / stream.shape[-1]
        back = (slopes.sum(0).transpose(0, 1) @ matrices).transpose(0, 1) * self._weights.tensor(
            name
        )
        if not wiring.shape.rms_norm:
            back -= back.mean(-1, keepdim=True)
        return back.baddbmm_(along.permute(1, 2, 0), standard.transpose(0, 1), alpha=-1)

    def _through(self, norm: str, stream: Tensor, changes: Tensor) -> None:
        """Takes small changes [token, sender, width] of a `stream` through its norm, in place."""
        if f"{norm}.weight" not in self._weights.names:
            return
        standard, factor = self._weights.standardised(stream)
        lost = [standard] if self._wiring.shape.rms_norm else [standard, torch.ones_like(standard)]
        basis = torch.stack(lost, 1)
        changes.baddbmm_(changes @ basis.mT, basis, alpha=-1 / stream.shape[-1])
        changes *= (factor * self._weights.tensor(f"{norm}.weight"))[:, None]
