"""Interventions along a linear probe's weights."""

from functools import partial

import torch
from torch import Tensor

from probegrid.interventions.directions import swap_between
from probegrid.interventions.patching import Edit, Tokens
from probegrid.interventions.site import Site
from probegrid.probes.probe import Probe


def reflection(site: Site) -> dict[str, Edit]:
    return {region: partial(reflect, *_linear(site, region)) for region in site.regions}


def swap_probe(site: Site) -> dict[str, Edit]:
    return {region: partial(swap_between, _linear(site, region)[0]) for region in site.regions}


def reflect(weights: Tensor, biases: Tensor, tokens: Tokens) -> Tensor:
    """z − 2 (w·z + b) w / ‖w‖² (Hanna et al. 2023), over the boundary between the twins' labels.

    Where the probe has no such boundary, z stays.
    """
    z = tokens.states
    w = weights[tokens.labels] - weights[tokens.twin_labels]
    b = biases[tokens.labels] - biases[tokens.twin_labels]
    steps = ((w * z).sum(-1) + b) / (w * w).sum(-1)
    return z - 2 * steps.nan_to_num(0, 0, 0)[:, None] * w


def _linear(site: Site, region: str) -> tuple[Tensor, Tensor]:
    probe = Probe.load(site.probes[region])
    weights, biases = (
        torch.as_tensor(array, dtype=torch.float32, device=site.device)
        for array in (probe.weights[0], probe.biases[0])
    )
    return weights.T, biases
