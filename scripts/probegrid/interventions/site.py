"""What an intervention may draw on to make its edits at one layer."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from probegrid.interventions.patching import Patcher
from probegrid.tokens.trials import Trial


@dataclass(frozen=True)
class Site:
    """`training(region)` gives the states [token, width] and labels [token] of the train split.

    `probes` has each region's fitted linear probe, if the intervention is registered to need it.
    """

    regions: Sequence[str]
    labels: int
    width: int
    seed: int
    training: Callable[[str], tuple[Tensor, Tensor]]
    probes: Mapping[str, Path]
    training_trials: Sequence[Trial]
    patcher: Patcher

    @property
    def device(self) -> torch.device:
        return self.patcher.states.engine.device
