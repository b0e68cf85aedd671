"""Ablations, which need no twin: zero, the mean, another item's values, and cut attention."""

import random
from collections.abc import Sequence
from functools import cache, partial

import torch
from torch import Tensor

from probegrid.engines import treatments
from probegrid.engines.treatments import ALL, Patch, Point, Site, Tokens
from probegrid.interventions.interchange import take_twin
from probegrid.interventions.sweep import Task, Training
from probegrid.tokens.trials import MASK, Side, Trial

# A token's region, or else the region before it and how far behind that it comes.
Role = tuple[str, int]
_CANDIDATES = 32


def zero(sites: Sequence[Site], training: Training) -> list[Patch]:
    """Returns patches that set each site's values to zero."""
    return [Patch(site, _zeros, donor=None) for site in sites]


def _zeros(tokens: Tokens) -> Tensor:
    return torch.zeros_like(tokens.states)


def cut_attention(sites: Sequence[Site], training: Training) -> list[Patch]:
    """Returns patches by which the target cannot attend to each site's region, in any head."""
    return [treatments.cut_attention(site.point.layer, site.region) for site in sites]


def resample(sites: Sequence[Site], training: Training) -> list[Patch]:
    """Returns patches that give each item the values of one random item of another pair.

    Of a few that are drawn, it is the first whose pair best matches the item's token counts.
    """
    pool, pair = training.task.trials, training.items.stimulus
    donors: dict[int, Side] = {}
    for trial in training.scored:
        rng = random.Random(f"{training.seed} {trial.item}")
        drawn = rng.sample(pool, min(len(pool), _CANDIDATES))
        others = [other for other in drawn if pair[other.item] != pair[trial.item]]
        best = min(others, key=partial(_pair_misfits, trial.own), default=None)
        donors[trial.item] = best.own if best else trial.twin

    def donor(trial: Trial) -> Side:
        return donors[trial.item]

    return [Patch(site, take_twin, donor) for site in sites]


def _pair_misfits(own: Side, other: Trial) -> tuple[int, int]:
    """Those of its better twin. Token counts can tell the label, which must not choose a donor."""
    return min(_misfits(own, other.own), _misfits(own, other.twin))


def _misfits(own: Side, other: Side) -> tuple[int, int]:
    """How many of the item's regions the other lacks, and how many have another length."""
    counts = [(len(own.positions(name)), len(other.positions(name))) for name in own.regions]
    return sum(a > b == 0 for a, b in counts), sum(a != b for a, b in counts)


def mean(sites: Sequence[Site], training: Training) -> list[Patch]:
    """Returns patches that set each token to the training items' mean for its region.

    A token in no region, such as the start token, gets the mean of the tokens in its place.
    """
    engine, sides = training.task.engine, {trial.item: trial.own for trial in training.scored}
    points = list(dict.fromkeys(site.point.whole for site in sites))
    numbers, means = _means(training.task, points)

    @cache
    def numbered(item: int, slots: int) -> list[int]:
        return [numbers.get(role, -1) for role in roles(sides[item], slots)]

    def edit(site: Site, tokens: Tokens) -> Tensor:
        own, head = means[site.point.whole], site.point.head
        own = own if head is None else own.chunk(engine.heads, -1)[head]
        if site.region != ALL:
            return own[numbers.get((site.region, 0), -1)].expand_as(tokens.states)
        places = torch.stack([tokens.items, tokens.slots, tokens.positions], 1).tolist()
        return own[engine.indices([numbered(item, slots)[at] for item, slots, at in places])]

    return [Patch(site, partial(edit, site), donor=None) for site in sites]


def roles(side: Side, slots: int = 1) -> list[Role]:
    """Returns the role of each token of the context."""
    names = [*side.regions, *[MASK] * (side.mask is not None)]
    # In a masked model, the mask stands for the target's own column.
    names = [name for name in names if len(side.before) not in side.regions.get(name, ())]
    named = {position: name for name in names for position in side.positions(name, slots)}
    found = [("", 0)]
    for position in range(len(side.context(slots))):
        name, behind = found[-1]
        found.append((named[position], 0) if position in named else (name, behind + 1))
    return found[1:]


def _means(task: Task, points: Sequence[Point]) -> tuple[dict[Role, int], dict[Point, Tensor]]:
    """Each role's number, and each point's means [role, width]. The last is that of all tokens."""
    engine, sides = task.engine, sorted((t.own for t in task.trials), key=lambda s: s.needs(1))
    numbers: dict[Role, int] = {}
    rows = [[numbers.setdefault(role, len(numbers)) for role in roles(side)] for side in sides]

    @torch.no_grad()
    def work(batch: slice) -> list[Tensor]:
        values = engine.values(engine.indices([side.context() for side in sides[batch]]), points)
        member = torch.nn.functional.one_hot(engine.indices(rows[batch]).flatten(), len(numbers))
        member = torch.cat([member, torch.ones_like(member[:, :1])], 1).T.float()
        return [member.sum(1, keepdim=True), *(member @ values[p].flatten(0, 1) for p in points)]

    totals: list[Tensor] = []
    for _, sums in engine.batches([len(row) for row in rows], work):
        totals = [a + b for a, b in zip(totals, sums, strict=True)] if totals else sums
    return numbers, {point: own / totals[0] for point, own in zip(points, totals[1:], strict=True)}
