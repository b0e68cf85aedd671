"""Reflection over a linear probe's boundary (Hanna et al. 2023)."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from probegrid.engines.treatments import Edit, Site, Tokens
from probegrid.interventions.sweep import Training
from probegrid.probes.probe import Probe


def reflection(sites: Sequence[Site], training: Training) -> list[Edit]:
    """Returns for each site the reflection over its own probe's boundary."""
    return [partial(reflect, *linear_probe(site, training)) for site in sites]


def reflect(weights: Tensor, biases: Tensor, tokens: Tokens) -> Tensor:
    """Returns z − 2 (w·z + b) w / ‖w‖², for the boundary (w, b) between the twins' labels.

    Where the probe has no such boundary, z stays.
    """
    z = tokens.states
    w = weights[tokens.labels] - weights[tokens.twin_labels]
    b = biases[tokens.labels] - biases[tokens.twin_labels]
    steps = ((w * z).sum(-1) + b) / (w * w).sum(-1)
    return z - 2 * steps.nan_to_num(0, 0, 0)[:, None] * w


def linear_probe(site: Site, training: Training) -> tuple[Tensor, Tensor]:
    """Returns the weights [label, width] and biases [label] of the site's probe."""
    probe, device = Probe.load(training.probes[site], training.fold), training.task.engine.device
    tensor = partial(torch.as_tensor, dtype=torch.float32, device=device)
    return tensor(probe.weights[0]).T, tensor(probe.biases[0])
