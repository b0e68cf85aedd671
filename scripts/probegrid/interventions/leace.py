"""Least-squares erasure of the label (Belrose et al. 2023)."""

from collections.abc import Sequence

import torch.nn.functional as F
from concept_erasure import LeaceEraser
from torch import Tensor

from probegrid.engines.treatments import Edit, Site
from probegrid.interventions.sweep import Training


def leace(sites: Sequence[Site], training: Training) -> list[Edit]:
    """Returns for each site the erasure that is fitted on its own states."""
    return [eraser(*training.examples(site), len(training.items.labels)) for site in sites]


def eraser(states: Tensor, labels: Tensor, count: int) -> Edit:
    """Returns the edit after which the `count` labels have one mean state."""
    if len(states) < 2 or (states == states[0]).all():
        return lambda tokens: tokens.states
    # The library's default tolerance would leave a faint trace of the label in place.
    fitted = LeaceEraser.fit(_double(states), _double(F.one_hot(labels, count)), svd_tol=1e-7)
    return lambda tokens: fitted(_double(tokens.states)).to(tokens.states.dtype).to(states.device)


def _double(values: Tensor) -> Tensor:
    """Apple's GPUs have no float64."""
    return (values.cpu() if values.is_mps else values).double()
