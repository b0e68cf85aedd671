"""Swaps along one direction (Arora, Jurafsky and Potts 2024), and four ways to find it."""

from __future__ import annotations

import zlib
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from typing import TYPE_CHECKING

from probegrid.interventions.scope import Scope
from probegrid.methods.interface import intervention
from probegrid.sites import RESIDUAL

if TYPE_CHECKING:
    from torch import Tensor

    from probegrid.engines.treatments import Activations
    from probegrid.interventions.fitting import Training

STEPS, BATCH, RATE, WARM_UP = 100, 4, 5e-3, 10


def swap(site: Activations, points: Tensor) -> Tensor:
    """Returns z + ((z_twin − z)·a) a, where the unit vector a joins the twins' labels' points.

    `points` [label, width] places the labels.
    """
    a = points[site.labels] - points[site.twin_labels]
    a = a / a.norm(dim=-1, keepdim=True).clamp(min=1e-12)
    return site.values + ((site.twin - site.values) * a).sum(-1, keepdim=True) * a


def single_regions(scope: Scope) -> Scope:
    """Returns the cells that have one direction each: no groups, and no windows."""
    regions = {name: parts for name, parts in scope.regions.items() if parts == [name]}
    return replace(scope, regions=regions, window=1)


def random_points(train: Training) -> Tensor:
    """Returns points [label, width] that are drawn anew for each site and seed."""
    import torch

    site = train.site
    cell = f"{train.seed} {site.layer} {site.region}"
    cell += "" if site.component == RESIDUAL else f" {site.component} {site.number}"
    generator = torch.Generator().manual_seed(zlib.crc32(cell.encode()))
    shape = len(train.label_names), train.cache.width
    return torch.randn(shape, generator=generator).to(train.task.engine.device)


def alignment_search(trainings: Iterable[Training]) -> list[Tensor]:
    """Returns each site's points, placed so that a swap best brings about the twin's answer.

    This is distributed alignment search (Geiger et al. 2024) at rank 1, trained as in CausalGym.
    The sites train side by side, but each has its own parameters and loss.
    """
    import torch

    from probegrid.engines.treatments import Patch

    sites = list(trainings)
    task, points = sites[0].task, [random_points(train) for train in sites]
    # Scaled so that the difference of two points starts at about unit length.
    points = [((2 * each.shape[1]) ** -0.5 * each).requires_grad_() for each in points]
    treatments = [
        (Patch(train.site, partial(swap, points=each), contrastive=True),)
        for train, each in zip(sites, points, strict=True)
    ]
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
    return [each.detach() for each in points]


@intervention(
    contrastive=True,
    fit=lambda train: train.probe[0],
    probe="linear",
    direction="probe",
    cites=["arora2024"],
)
def swap_probe(site: Activations, points: Tensor) -> Tensor:
    """swap_probe replaces the state with the twin's only along the probe's weights."""
    return swap(site, points)


@intervention(
    contrastive=True,
    fit_together=alignment_search,
    trains=True,
    direction="das",
    control="swap_das_control",
    cites=["geiger2024", "arora2024"],
    caveat="swap_das must beat its control.",
)
def swap_das(site: Activations, points: Tensor) -> Tensor:
    """swap_das replaces the state with the twin's only along a direction found by distributed
    alignment search."""
    return swap(site, points)


@intervention(
    contrastive=True,
    fit_together=alignment_search,
    trains=True,
    direction="das_control",
    answers="arbitrary",
    title="swap_das_control (two arbitrary answers)",
)
def swap_das_control(site: Activations, points: Tensor) -> Tensor:
    """swap_das_control is trained as swap_das is, but toward arbitrary answers."""
    return swap(site, points)


@intervention(
    contrastive=True, fit=lambda train: train.means, direction="mean", cites=["arora2024"]
)
def swap_mean(site: Activations, points: Tensor) -> Tensor:
    """swap_mean replaces the state with the twin's only along the difference of the class means."""
    return swap(site, points)


@intervention(
    contrastive=True,
    fit=random_points,
    learns=False,
    direction="random",
    cites=["arora2024"],
    caveat="A direction must beat swap_random.",
)
def swap_random(site: Activations, points: Tensor) -> Tensor:
    """swap_random replaces the state with the twin's only along a random direction."""
    return swap(site, points)
