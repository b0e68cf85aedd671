"""Direction swaps (Arora, Jurafsky and Potts 2024), along the class means or at random."""

import zlib
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from probegrid.interventions.patching import Edit, Tokens
from probegrid.interventions.site import Site


def swap(direction: Tensor, tokens: Tokens) -> Tensor:
    """z + ((z_twin − z)·a) a, with a the direction, [width] or [token, width], at unit length."""
    a, z = F.normalize(direction, dim=-1), tokens.states
    return z + ((tokens.twin_states - z) * a).sum(-1, keepdim=True) * a


def swap_between(points: Tensor, tokens: Tokens) -> Tensor:
    """Along the line between the twins' labels, which `points` [label, width] place."""
    return swap(points[tokens.labels] - points[tokens.twin_labels], tokens)


def swap_mean(site: Site) -> dict[str, Edit]:
    edits: dict[str, Edit] = {}
    for region in site.regions:
        states, labels = site.training(region)
        member = F.one_hot(labels, site.labels).to(states.dtype)
        means = member.T @ states / member.sum(0).clamp(min=1)[:, None]
        edits[region] = partial(swap_between, means)
    return edits


def swap_random(site: Site) -> dict[str, Edit]:
    return {region: partial(swap_between, random_points(site, region)) for region in site.regions}


def random_points(site: Site, region: str) -> Tensor:
    """[label, width], drawn anew for each cell and seed."""
    cell = f"{site.seed} {site.patcher.states.layer} {region}"
    generator = torch.Generator().manual_seed(zlib.crc32(cell.encode()))
    return torch.randn(site.labels, site.width, generator=generator).to(site.device)
