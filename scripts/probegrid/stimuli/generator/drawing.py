"""Random draws from a grammar, without replacement."""

import random
from collections.abc import Iterator

from probegrid.stimuli.generator.fillers import Filler, Grammar


def draw(
    grammar: Grammar, start: str, last: str | None, rng: random.Random
) -> Iterator[dict[str, Filler] | None]:
    """Every way to fill the slots, once each, with None for a try that met a dead end.

    Slots are filled outward from `start`, each uniformly among the fillers that fit so far.
    Ways that differ only in the slot `last` count as one. Used-up branches are remembered, so a
    small grammar ends and a vast one is never listed.
    """
    order = sorted(_outward(grammar, start), key=lambda slot: slot == last)
    fillers = [grammar.fillers[slot] for slot in order]
    # For each slot: its feature, the place of an earlier slot, and that slot's feature.
    checks = [
        [
            (one.feature, order.index(two.slot), two.feature)
            for link in grammar.links
            for one, two in ((link.own, link.other), (link.other, link.own))
            if one.slot == slot and two.slot in order[:place]
        ]
        for place, slot in enumerate(order)
    ]
    fitting: dict[tuple[object, ...], list[int]] = {}
    unused: dict[tuple[int, ...], list[int]] = {}

    def options(path: tuple[int, ...]) -> list[int]:
        if path in unused:
            return unused[path]
        place = len(path)
        needs = [(own, fillers[at][path[at]][0].features[f]) for own, at, f in checks[place]]
        key = (place, *needs)
        if key not in fitting:
            fitting[key] = [
                index
                for index, filler in enumerate(fillers[place])
                if all(any(v in values for v in filler[0].features[own]) for own, values in needs)
            ]
        return fitting[key]

    while options(()):
        path: tuple[int, ...] = ()
        while len(path) < len(order) and (choices := options(path)):
            path += (rng.choice(choices),)
        if len(path) == len(order):
            yield {slot: fillers[place][path[place]] for place, slot in enumerate(order)}
            path = path[:-1] if last else path
        else:
            yield None
        while path:
            path, used = path[:-1], path[-1]
            unused[path] = [index for index in options(path) if index != used]
            if unused[path]:
                break


def _outward(grammar: Grammar, start: str) -> list[str]:
    """Each slot after one that it is linked to, where there is one, so that dead ends are rare."""
    order = [start]
    while rest := [slot for slot in grammar.fillers if slot not in order]:
        ends = [{link.own.slot, link.other.slot} for link in grammar.links]
        linked = [s for s in rest if any(s in pair and pair.intersection(order) for pair in ends)]
        order.append((linked or rest)[0])
    return order
