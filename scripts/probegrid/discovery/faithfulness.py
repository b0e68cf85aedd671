"""How much of the model's behaviour a circuit keeps, beside random circuits of its size."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress, count, takewhile
from typing import NamedTuple

import numpy as np
from torch import Tensor

from probegrid.discovery.ranking import Ranking
from probegrid.discovery.spaces import Means, Space
from probegrid.engines.gradients import Measure
from probegrid.interventions.sweep import in_rounds
from probegrid.scores.intervals import means_of
from probegrid.scores.searches import ENOUGH, Faithfulness
from probegrid.tokens.trials import Trial

# The shares of all units at which MIB measures (Mueller et al. 2025).
MIB_SHARES = np.array([0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100]) / 100
# Each random circuit is tested on its share of the pairs.
_DRAWS = 5
# So many sizes share the untouched passes, while the one that is enough is looked for.
_AT_ONCE, _FEWEST_SIZES = 3, 6


@dataclass(frozen=True)
class Judge:
    """Some trials, with the independent `units` [trial] among them."""

    space: Space
    trials: Sequence[Trial]
    units: np.ndarray
    measure: Measure
    # The circuits that have been run with the twin's values.
    _known: dict[bytes, np.ndarray] = field(default_factory=dict)

    def values(self, circuits: Sequence[np.ndarray], means: Means | None = None) -> np.ndarray:
        """Returns the metric [circuit, trial]. Equal circuits are run once."""
        known = {} if means else self._known
        names = [np.packbits(circuit).tobytes() for circuit in circuits]
        new = {name: c for name, c in zip(names, circuits, strict=True) if name not in known}

        def run(some: Sequence[Trial]) -> Tensor:
            return self.measure(self.space.outcomes(some, list(new.values()), means), some)

        known.update(zip(new, in_rounds(self.trials, run, 1) if new else (), strict=True))
        return np.array([known[name] for name in names])

    def part(self, chosen: np.ndarray) -> "Judge":
        """Returns the judge of the trials that are `chosen` [trial]."""
        trials = list(compress(self.trials, chosen))
        return Judge(self.space, trials, self.units[chosen], self.measure)

    @property
    def ends(self) -> list[np.ndarray]:
        """The empty circuit, and the whole model."""
        return [np.full(len(self.space.names), inside) for inside in (False, True)]


def usual_sizes(total: int) -> list[int]:
    """Returns sizes in steps of 1, 2 and 5, from a few units up to all.

    >>> usual_sizes(157), usual_sizes(32491)[:3]
    ([1, 2, 5, 10, 20, 50, 100, 157], [10, 20, 50])
    """
    series = (step * 10**power for power in count(total > 1000) for step in (1, 2, 5))
    return [*takewhile(total.__gt__, series), total]


class Choice(NamedTuple):
    """The chosen size, whether it was enough, and the sizes that are worth reporting."""

    size: int
    is_enough: bool
    sizes: list[int]


def choose_size(judge: Judge, ranking: Ranking, asked: Sequence[int]) -> Choice:
    """Returns the smallest size that is enough on the judge's trials, or else the largest."""
    order, sizes = ranking.order, list(asked) or usual_sizes(len(ranking.order))
    for start in range(0, len(sizes), _AT_ONCE):
        some = sizes[start : start + _AT_ONCE]
        circuits = [ranking.circuit(order[:size]) for size in some]
        empty, whole, *values = judge.values([*judge.ends, *circuits]).mean(1)
        for place, value in enumerate(values, start):
            if whole != empty and (value - empty) / (whole - empty) >= ENOUGH:
                return Choice(
                    sizes[place], True, list(asked) or sizes[: max(place + 2, _FEWEST_SIZES)]
                )
    return Choice(sizes[-1], False, sizes)


def curve(
    judge: Judge, ranking: Ranking, sizes: Sequence[int], means: Means | None, seed: int
) -> tuple[list[Faithfulness], float, float]:
    """Returns each size's row under one ablation, and the metric of the empty and whole circuit."""
    order = ranking.order
    circuits = [ranking.circuit(order[:size]) for size in sizes]
    empty, whole, *values = judge.values([*judge.ends, *circuits], means)
    gap = means_of(np.column_stack([whole - empty] * len(sizes)), judge.units)
    kept = means_of(np.column_stack(values) - empty[:, None], judge.units).over(gap, (0, 1))
    drawn = np.zeros((len(sizes), len(empty)))
    for chosen, random in _random_circuits(judge, ranking, sizes, seed):
        drawn[:, chosen] = judge.part(chosen).values(random, means)
    with np.errstate(invalid="ignore", divide="ignore"):
        chance = (drawn - empty).mean(1) / gap.value
    name, counts = "mean" if means else "twin", (int(circuit.sum()) for circuit in circuits)
    columns = np.column_stack([np.mean(values, 1), kept, chance]).tolist()
    rows = [
        Faithfulness._make([size, count, name, *numbers])
        for size, count, numbers in zip(sizes, counts, columns, strict=True)
    ]
    return rows, float(empty.mean()), float(whole.mean())


def areas(rows: Sequence[Faithfulness]) -> dict[str, float]:
    """Returns CPR and CMD, given the rows at `MIB_SHARES`."""
    kept = np.array([row.faithfulness for row in rows])
    curves = {"CPR": kept, "CMD": np.abs(1 - kept)}
    return {name: float(np.trapezoid(values, MIB_SHARES)) for name, values in curves.items()}


def _random_circuits(
    judge: Judge, ranking: Ranking, sizes: Sequence[int], seed: int
) -> Iterator[tuple[np.ndarray, list[np.ndarray]]]:
    rng = np.random.default_rng(seed)
    draw = np.unique(judge.units, return_inverse=True)[1] % _DRAWS
    for number in np.unique(draw):
        order = rng.permutation(len(judge.space.names))
        yield draw == number, [ranking.circuit(order[:size]) for size in sizes]
