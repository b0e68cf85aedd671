"""Distributed alignment search (Geiger et al. 2024), at rank 1, trained as in CausalGym."""

from collections.abc import Sequence
from functools import partial
from itertools import cycle, islice

import torch
from torch import Tensor

from probegrid.interventions.directions import random_points, swap_between
from probegrid.interventions.patching import Edit
from probegrid.interventions.site import Site
from probegrid.tokens.trials import Trial

STEPS, BATCH, RATE, WARM_UP = 100, 4, 5e-3, 10


def swap_das(site: Site) -> dict[str, Edit]:
    """Learns, with the model frozen, the direction whose swap brings about the twin's answer.

    The regions train side by side, but each has its own parameters and loss.
    """
    # Scaled so that the difference of two points starts at about unit length.
    scale = (2 * site.width) ** -0.5
    points = {r: (scale * random_points(site, r)).requires_grad_() for r in site.regions}
    edits: dict[str, Edit] = {region: partial(swap_between, p) for region, p in points.items()}
    # Both ends of a direction move, so each takes half the step.
    optimiser = torch.optim.Adam(points.values(), lr=RATE / 2)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / WARM_UP, (STEPS - step) / (STEPS - WARM_UP))
    )
    stream = cycle(site.training_trials)
    for _ in range(STEPS):
        trials = list(islice(stream, BATCH))
        logs, holds = site.patcher.edited(trials, edits)
        optimiser.zero_grad()
        if holds.any():
            (_loss(logs, trials, site)[holds].sum() / BATCH).backward()
        optimiser.step()
        schedule.step()
    return {region: partial(swap_between, p.detach()) for region, p in points.items()}


def _loss(logs: Tensor, trials: Sequence[Trial], site: Site) -> Tensor:
    """The wrong answer's surprisal; with one answer only, what lowers `surprisal_change`."""
    if len(site.patcher.key.choices[trials[0].item]) == 2:
        return -logs[..., 1]
    return logs[..., 0] * logs.new_tensor([trial.sign for trial in trials])
