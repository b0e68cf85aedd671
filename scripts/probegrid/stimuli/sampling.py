"""Seeded samples that keep each label's share."""

import random
from collections.abc import Sequence
from typing import TypeVar

Item = TypeVar("Item")


def sample(
    items: Sequence[Item], strata: Sequence[str], limit: int | None, seed: int
) -> list[Item]:
    """At most `limit` items in their own order, each stratum in proportion.

    >>> sorted(sample("aaaaaabbb", "aaaaaabbb", 3, seed=0))
    ['a', 'a', 'b']
    """
    if limit is None or limit >= len(items):
        return list(items)
    rng = random.Random(seed)
    members: dict[str, list[int]] = {}
    for index, stratum in enumerate(strata):
        members.setdefault(stratum, []).append(index)
    # Each stratum is spread evenly over 0 to 1, so any start of the merged order is in proportion.
    places = []
    for indices in members.values():
        rng.shuffle(indices)
        offset = rng.random()
        places += [((rank + offset) / len(indices), index) for rank, index in enumerate(indices)]
    return [items[index] for index in sorted(index for _, index in sorted(places)[:limit])]
