"""Least-squares erasure of the label (Belrose et al. 2023)."""

from collections.abc import Callable
from functools import partial

import torch.nn.functional as F
from concept_erasure import LeaceEraser
from torch import Tensor

from probegrid.interventions.patching import Edit, Tokens
from probegrid.interventions.site import Site


def leace(site: Site) -> dict[str, Edit]:
    erasers = {region: eraser(*site.training(region), site.labels) for region in site.regions}
    return {region: partial(_erase, own) for region, own in erasers.items()}


def eraser(states: Tensor, labels: Tensor, count: int) -> Callable[[Tensor], Tensor]:
    """After it, the labels' mean states are equal, so no linear probe beats a constant."""
    if len(states) < 2 or (states == states[0]).all():
        return lambda z: z
    # The library's default tolerance would leave a faint trace of the label in place.
    fitted = LeaceEraser.fit(states.double(), F.one_hot(labels, count).double(), svd_tol=1e-7)
    return lambda z: fitted(z.double()).to(z.dtype)


def _erase(erase: Callable[[Tensor], Tensor], tokens: Tokens) -> Tensor:
    return erase(tokens.states)
