"""Ablations, which need no twin: zero, the mean, another item's values, and cut attention."""

from __future__ import annotations

import random
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

from probegrid.methods.interface import intervention, no_donor
from probegrid.sites import ALL, LISTED, SCORE
from probegrid.tokens.trials import Prompt, Trial

if TYPE_CHECKING:
    from torch import Tensor

    from probegrid.engines.treatments import Activations, Donor
    from probegrid.interventions.fitting import Training
    from probegrid.interventions.roles import Roles

_CANDIDATES = 32


@intervention(donor=no_donor)
def zero(site: Activations) -> Tensor:
    """Zero ablation sets the state to 0."""
    return site.values.new_zeros(site.values.shape)


@intervention(donor=no_donor, component="attention", edits=SCORE, cites=["lasri2022", "geva2023"])
def cut_attention(site: Activations) -> Tensor:
    """Cutting attention keeps the target's position from attending to a region.

    The other weights are normalised again. A head that is left with none gives zero.
    """
    return site.values.new_full(site.values.shape, float("-inf"))


def random_donor(training: Training) -> Donor:
    """Returns the choice, for each item, of one random item of another pair.

    Of a few that are drawn, it is the first whose pair best matches the item's token counts.
    """
    pool, pair = training.task.trials, training.items.stimulus
    donors: dict[int, Prompt] = {}
    for trial in training.scored:
        rng = random.Random(f"{training.seed} {trial.item}")
        drawn = rng.sample(pool, min(len(pool), _CANDIDATES))
        others = [other for other in drawn if pair[other.item] != pair[trial.item]]
        best = min(others, key=partial(_pair_misfits, trial.own), default=None)
        donors[trial.item] = best.own if best else trial.twin

    return lambda trial: donors[trial.item]


@intervention(donor=random_donor, contrastive=True)
def resample(site: Activations) -> Tensor:
    """Resample ablation gives the state a random other item's."""
    return site.twin


def _pair_misfits(prompt: Prompt, other: Trial) -> tuple[int, int]:
    """Those of its better twin. Token counts can tell the label, which must not choose a donor."""
    return min(_misfits(prompt, other.own), _misfits(prompt, other.twin))


def _misfits(prompt: Prompt, other: Prompt) -> tuple[int, int]:
    """How many of the item's regions the other lacks, and how many have another length."""
    counts = [(len(prompt.positions(name)), len(other.positions(name))) for name in prompt.regions]
    return sum(a > b == 0 for a, b in counts), sum(a != b for a, b in counts)


def role_means(trainings: Iterable[Training]) -> list[tuple[Tensor, Roles]]:
    """Returns each site's means [role, width] over the training items, from one pass."""
    from probegrid.interventions.roles import means_by_role

    first, *others = trainings
    sites, engine = [train.site for train in (first, *others)], first.task.engine
    wholes = list(dict.fromkeys(site.whole for site in sites))
    means, numbered = means_by_role(engine, first.task.trials, first.scored, wholes, by_token=False)
    return [(engine.of_unit(site, means[site.whole]), numbered) for site in sites]


@intervention(
    fit_together=role_means,
    cached=False,
    donor=no_donor,
    components=[name for name in LISTED if name != "pattern"],  # Sentences differ in length.
)
def mean(site: Activations, fitted: tuple[Tensor, Roles]) -> Tensor:
    """Mean ablation sets the state to its mean over training items.

    That is the mean of its region or, for a token in no region, of the tokens in its place.
    """
    means, numbered = fitted
    if site.region != ALL:
        return means[numbered.numbers.get((site.region, 0), -1)].expand_as(site.values)
    return means[numbered.at(site)]
