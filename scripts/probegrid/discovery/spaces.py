"""What a search runs over: some units, with their scores and with passes that keep only some."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from probegrid.engines.engine import Engine
from probegrid.engines.gradients import KEPT_BLOCKS, Forward, Measure, differentiated
from probegrid.engines.passes import Pass, Questions
from probegrid.interventions.roles import Roles, roles
from probegrid.sites import Site
from probegrid.tokens.answers import AnswerKey
from probegrid.tokens.trials import Trial

# Each site's means [role, width], and the role of each token.
Means = tuple[dict[Site, Tensor], Roles]
# Gives each token's region [sentence, token, region] in some passes, as 1 among zeros.
Regions = Callable[[Sequence[Pass]], Tensor]
# The untouched values of a sentence and its twin weigh about as much as so many steps.
_UNTOUCHED = 2


class Scores(NamedTuple):
    """Those of some passes."""

    units: Tensor  # [pass, unit]
    regions: Tensor  # [region, sender], summed over the passes


class Space(ABC):
    """The units of one model. A circuit is a mask [unit]."""

    component: str  # As the tables have it.
    senders: list[str]

    def __init__(self, engine: Engine, key: AnswerKey) -> None:
        self.engine, self.key = engine, key

    @property
    @abstractmethod
    def names(self) -> Sequence[tuple[str, str]]:
        """Each unit's sender, and its receiver if it is an edge."""

    @abstractmethod
    def layer_of(self, unit: int) -> int:
        """Returns the layer that a unit's sender writes."""

    @abstractmethod
    def forward(self, steps: int, regions: Regions) -> Forward[Scores]:
        """Returns the pass that scores every unit."""

    @abstractmethod
    def means(self, trials: Sequence[Trial], scored: Sequence[Trial]) -> Means:
        """Returns what mean ablation puts into the `scored` trials."""

    @abstractmethod
    def outcomes(
        self, trials: Sequence[Trial], circuits: Sequence[np.ndarray], means: Means | None = None
    ) -> Tensor:
        """Returns the outcomes [circuit, trial, column] with all else the twin's, or the mean."""

    def pruned(self, circuit: np.ndarray) -> np.ndarray:
        """Returns the circuit, less the units that can do nothing in it."""
        return circuit

    @abstractmethod
    def share_computed(self, trials: Sequence[Trial]) -> float:
        """Returns the most of a sentence's tokens that a backward pass takes, as a share."""

    def scores(
        self, trials: Sequence[Trial], measure: Measure, steps: int, regions: Sequence[str]
    ) -> Iterator[tuple[list[int], Scores]]:
        """Yields some passes' trials, by index, and their scores. The last region is all others."""
        engine, number = self.engine, {name: index for index, name in enumerate(regions)}

        def regions_of(passes: Sequence[Pass]) -> Tensor:
            table = torch.full((len(passes), len(passes[0].ids)), len(regions) - 1)
            for row, p in zip(table, passes, strict=True):
                found = [
                    -1 if off else number.get(name, -1) for name, off in roles(p.trial.own, p.slots)
                ]
                row[: len(found)] = torch.tensor(found) % len(regions)
            return torch.nn.functional.one_hot(table, len(regions)).to(engine.device, torch.float32)

        questions = Questions(trials, self.key, engine.device)
        copies = (
            (steps + _UNTOUCHED) * self.share_computed(trials) * max(1, engine.blocks / KEPT_BLOCKS)
        )
        for span, found in differentiated(
            engine,
            questions,
            lambda outcomes: measure(outcomes, trials),
            self.forward(steps, regions_of),
            steps,
            copies,
        ):
            yield [p.index for p in questions.passes[span]], found
