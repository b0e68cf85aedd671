"""Swaps along one direction (Arora, Jurafsky and Potts 2024), and four ways to find it."""

import zlib
from collections.abc import Sequence
from functools import partial
from itertools import cycle, islice

import torch
import torch.nn.functional as F
from torch import Tensor

from probegrid.engines.treatments import Edit, Patch, Site, Tokens
from probegrid.interventions.reflection import linear_probe
from probegrid.interventions.sweep import Training

STEPS, BATCH, RATE, WARM_UP = 100, 4, 5e-3, 10


def swap(points: Tensor, tokens: Tokens) -> Tensor:
    """Returns z + ((z_twin − z)·a) a, where the unit vector a joins the twins' labels' points.

    `points` [label, width] places the labels.
    """
    a, z = F.normalize(points[tokens.labels] - points[tokens.twin_labels], dim=-1), tokens.states
    return z + ((tokens.twin_states - z) * a).sum(-1, keepdim=True) * a


def swap_probe(sites: Sequence[Site], training: Training) -> list[Edit]:
    """Returns swaps along each site's probe's weights."""
    return [partial(swap, linear_probe(site, training)[0]) for site in sites]


def swap_mean(sites: Sequence[Site], training: Training) -> list[Edit]:
    """Returns swaps along the difference of the labels' mean states."""
    edits: list[Edit] = []
    for states, labels in map(training.examples, sites):
        member = F.one_hot(labels, len(training.items.labels)).to(states.dtype)
        edits.append(partial(swap, member.T @ states / member.sum(0).clamp(min=1)[:, None]))
    return edits


def swap_random(sites: Sequence[Site], training: Training) -> list[Edit]:
    """Returns swaps along a random direction, drawn anew for each site and seed."""
    return [partial(swap, _random_points(site, training)) for site in sites]


def swap_das(sites: Sequence[Site], training: Training) -> list[Edit]:
    """Returns swaps along the direction that best brings about the twin's answer.

    This is distributed alignment search (Geiger et al. 2024) at rank 1, trained as in CausalGym.
    The sites train side by side, but each has its own parameters and loss.
    """
    task, points = training.task, [_random_points(site, training) for site in sites]
    # Scaled so that the difference of two points starts at about unit length.
    points = [((2 * own.shape[1]) ** -0.5 * own).requires_grad_() for own in points]
    treatments = [(Patch(s, partial(swap, own)),) for s, own in zip(sites, points, strict=True)]
    # Both ends of a direction move, so each takes half the step.
    optimiser = torch.optim.Adam(points, lr=RATE / 2)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / WARM_UP, (STEPS - step) / (STEPS - WARM_UP))
    )
    stream = cycle(task.trials)
    for _ in range(STEPS):
        trials = list(islice(stream, BATCH))
        logs, holds = task.engine.treated(trials, task.key, treatments, task.stored)
        if len(task.key.choices[trials[0].item]) == 2:
            loss = -logs[..., 1]
        else:  # With one answer only, the loss is what lowers `surprisal_change`.
            loss = logs[..., 0] * logs.new_tensor([trial.sign for trial in trials])
        optimiser.zero_grad()
        if holds.any():
            (loss[holds].sum() / BATCH).backward()
        optimiser.step()
        schedule.step()
    return [partial(swap, own.detach()) for own in points]


def _random_points(site: Site, training: Training) -> Tensor:
    cell, point = f"{training.seed} {site.point.layer} {site.region}", site.point
    cell += "" if point.component == "residual" else f" {point.component} {point.head}"
    generator = torch.Generator().manual_seed(zlib.crc32(cell.encode()))
    shape = len(training.items.labels), training.cache(site).width
    return torch.randn(shape, generator=generator).to(training.task.engine.device)
