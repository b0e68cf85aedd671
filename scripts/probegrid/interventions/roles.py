"""Each token's role in its sentence, and the mean values of each role, for mean ablation."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from probegrid.engines.engine import Engine
from probegrid.engines.treatments import Activations
from probegrid.sites import Site
from probegrid.tokens.trials import MASK, Prompt, Trial

# A token's region, or else the region before it and how far behind that it comes.
Role = tuple[str, int]


@dataclass(frozen=True)
class Roles:
    """Numbers the roles that training has shown. Any other is −1."""

    numbers: Mapping[Role, int]
    sides: Mapping[int, Prompt]  # By item.
    by_token: bool = False
    _known: dict[tuple[int, int], list[int]] = field(default_factory=dict)

    def of(self, item: int, slots: int) -> list[int]:
        """Returns the number of each token's role."""
        if (item, slots) not in self._known:
            found = roles(self.sides[item], slots, self.by_token)
            self._known[item, slots] = [self.numbers.get(role, -1) for role in found]
        return self._known[item, slots]

    def at(self, site: Activations) -> list[int]:
        """Returns the number of the role of each of a site's tokens."""
        places = zip(site.items.tolist(), site.slots.tolist(), site.positions.tolist(), strict=True)
        return [self.of(item, slots)[position] for item, slots, position in places]


def roles(side: Prompt, slots: int = 1, by_token: bool = False) -> list[Role]:
    """Returns each token's role. `by_token`, those of a region count back from its last."""
    names = [*side.regions, *[MASK] * (side.mask is not None)]
    # In a masked model, the mask stands for the target's own column.
    names = [name for name in names if len(side.before) not in side.regions.get(name, ())]
    named = {position: name for name in names for position in side.positions(name, slots)}
    found = [("", 0)]
    for position in range(len(side.context(slots))):
        name, behind = found[-1]
        found.append((named[position], 0) if position in named else (name, behind + 1))
    later = Counter[str]()
    for position in sorted(named, reverse=True) if by_token else ():
        found[1 + position] = named[position], -later[named[position]]
        later[named[position]] += 1
    return found[1:]


def means_by_role(
    engine: Engine,
    trials: Sequence[Trial],
    scored: Sequence[Trial],
    sites: Sequence[Site],
    encode: Callable[[Site, Tensor], Tensor] = lambda site, values: values,
    by_token: bool = True,
) -> tuple[dict[Site, Tensor], Roles]:
    """Returns each site's means [role, width] in the `trials`, and the roles in those `scored`.

    The last mean is that of all tokens. `encode` gives what is averaged in place of the values.
    """
    sides = sorted((trial.own for trial in trials), key=lambda side: side.needs(1))
    numbers: dict[Role, int] = {}
    rows = [
        [numbers.setdefault(role, len(numbers)) for role in roles(side, 1, by_token)]
        for side in sides
    ]

    @torch.no_grad()
    def work(batch: slice) -> list[Tensor]:
        values = engine.values(engine.indices([side.context() for side in sides[batch]]), sites)
        member = torch.nn.functional.one_hot(engine.indices(rows[batch]).flatten(), len(numbers))
        member = torch.cat([member, torch.ones_like(member[:, :1])], 1).T.float()
        sums = (member @ encode(site, values[site].flatten(0, 1)) for site in sites)
        return [member.sum(1, keepdim=True), *sums]

    totals: list[Tensor] = []
    for _, sums in engine.batches([len(row) for row in rows], work):
        totals = [a + b for a, b in zip(totals, sums, strict=True)] if totals else sums
    means = {site: total / totals[0] for site, total in zip(sites, totals[1:], strict=True)}
    return means, Roles(numbers, {trial.item: trial.own for trial in scored}, by_token)
