"""The edges of a model's graph, as the units of a search."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from probegrid.discovery.spaces import Means, Regions, Scores, Space
from probegrid.engines.edge_patches import through_edges
from probegrid.engines.edge_scores import edge_scores
from probegrid.engines.engine import Engine
from probegrid.engines.gradients import Forward
from probegrid.engines.passes import Pass, Questions
from probegrid.engines.wiring import Laid, Outputs, Wiring
from probegrid.graph import INPUT
from probegrid.interventions.roles import means_by_role
from probegrid.sites import Site
from probegrid.tokens.answers import AnswerKey
from probegrid.tokens.leads import common_length
from probegrid.tokens.trials import Trial

# In copies of a sentence: what a token's senders weigh where the stream is their sum, and what its
# receivers' streams weigh where it is not.
_SUMMED, _NORMED = 3, 8


class Edges(Space):
    """Only the tuned engine has them."""

    component = "edge"

    def __init__(self, engine: Engine, key: AnswerKey) -> None:
        super().__init__(engine, key)
        self._wiring = Wiring(engine)
        self.graph, self.senders = self._wiring.graph, self._wiring.graph.senders

    @property
    def width(self) -> int:
        """That of the residual stream."""
        return self._wiring.weights.matrix("0.qkv").shape[1]

    @property
    def names(self) -> Sequence[tuple[str, str]]:
        return self.graph.names

    def layer_of(self, unit: int) -> int:
        sender = self.names[unit][0]
        return 0 if sender == INPUT else Site.named(sender).layer

    def pruned(self, circuit: np.ndarray) -> np.ndarray:
        return self.graph.pruned(self.graph.mask(circuit))[self.graph.edges]

    def share_computed(self, trials: Sequence[Trial]) -> float:
        def share(trial: Trial) -> float:
            before = trial.own.before
            return 1 - min(common_length([before, trial.twin.before]), len(before) - 1) / len(
                before
            )

        return max(map(share, trials)) if self.engine.causal else 1

    def forward(self, steps: int, regions: Regions) -> Forward[Scores]:
        edges = self.engine.indices(np.flatnonzero(self.graph.edges))

        def run(passes: Sequence[Pass]) -> tuple[Tensor, Callable[[Tensor], Scores]]:
            logits, scores_of = edge_scores(self._wiring, steps, passes)

            def finish(total: Tensor) -> Scores:
                found = scores_of(total)
                by_region = regions(passes).flatten(0, 1).T @ found.tokens.flatten(0, 1)
                return Scores(found.edges.flatten(1)[:, edges], by_region)

            return logits, finish

        return run

    def means(self, trials: Sequence[Trial], scored: Sequence[Trial]) -> Means:
        return means_by_role(self.engine, trials, scored, self._wiring.sites)

    @torch.no_grad()
    def outcomes(
        self, trials: Sequence[Trial], circuits: Sequence[np.ndarray], means: Means | None = None
    ) -> Tensor:
        engine, wiring = self.engine, self._wiring
        questions, masks = (
            Questions(trials, self.key, engine.device),
            [*map(self.graph.mask, circuits)],
        )
        passes = questions.passes

        def work(span: slice) -> Tensor:
            laid = wiring.lay_out(passes[span], shares=means is None)
            untouched = wiring.run(wiring.embedded(laid), laid)[1]
            given, where = self._ablated(passes[span], laid, means)
            ablated = Outputs.of(
                [x.where(where, kept) for x, kept in zip(given, untouched.parts, strict=True)]
            )
            at = torch.arange(span.start, span.stop, device=engine.device)
            logits = (through_edges(wiring, laid, untouched, ablated, mask) for mask in masks)
            return torch.stack([questions.read(each, at) for each in logits])

        copies = (_SUMMED if wiring.is_sum else _NORMED) * (
            1 if means else self.share_computed(trials)
        )
        found = engine.batches([len(p.ids) for p in passes], work, copies)
        return questions.combine(torch.cat([read for _, read in found], 1))

    def _ablated(
        self, passes: Sequence[Pass], laid: Laid, means: Means | None
    ) -> tuple[list[Tensor], Tensor]:
        """The senders' ablated outputs, and the tokens [token, 1] that have any."""
        if not means:
            return self._wiring.twins(laid).parts, (laid.met >= 0).view(-1, 1)
        (values, roles), length = means, laid.ids.shape[1]
        numbers = [roles.of(p.trial.item, p.slots) for p in passes]
        rows = self.engine.indices(
            [each + [0] * (length - len(each)) for each in numbers]
        ).flatten()
        # A causal answer's own tokens have no role.
        known = self.engine.indices([[n < len(each) for n in range(length)] for each in numbers])
        return [values[site][rows] for site in self._wiring.sites], known.view(-1, 1) > 0
