"""What an engine is asked to do: edits at sites, applied together as treatments."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from probegrid.tokens.trials import MASK, Side, Trial

# `attention` and `mlp` are what a sublayer adds to the residual stream, and `head` is what goes
# into the output projection. `query` and `key` are as attention compares them: normalised and
# rotated. Heads that share a key and a value each have a copy. A token's `pattern` is the weights
# with which it attends, and its `score` is added to the target's attention to it, before softmax.
Component = Literal[
    "residual", "attention", "mlp", "head", "query", "key", "value", "pattern", "score"
]
OF_HEADS = ("head", "query", "key", "value", "pattern", "score")
# The region of every token that the model reads, special ones too. No column can have this name.
ALL = ""


@dataclass(frozen=True)
class Point:
    """A place in the model. The residual stream's layer 0 is the first block's input.

    A block's components have the layer that it writes, from 1. With no `head`, a component of
    heads is those of all the block's heads, side by side.
    """

    layer: int
    component: Component = "residual"
    head: int | None = None

    @property
    def whole(self) -> "Point":
        """The same component, of all heads."""
        return Point(self.layer, self.component)

    @property
    def start(self) -> int:
        """The highest layer of the residual stream from which this point can be computed."""
        return self.layer - (self.component != "residual")


@dataclass(frozen=True)
class Site:
    """A point and the tokens of one region, or of `ALL`."""

    point: Point
    region: str


@dataclass(frozen=True)
class Tokens:
    """A site's values [token, width] and labels [token], beside those of the untouched twins.

    Each token also has its item, its position, and the number of `slots` that the answer takes in
    its sentence.
    """

    states: Tensor
    twin_states: Tensor
    labels: Tensor
    twin_labels: Tensor
    items: Tensor
    positions: Tensor
    slots: Tensor

    def __getitem__(self, rows: Tensor) -> "Tokens":
        return Tokens(**{name: values[rows] for name, values in vars(self).items()})


# Returns the site's new values [token, width]. Each token's depend on that token's alone.
Edit = Callable[[Tokens], Tensor]
# Returns the sentence that stands as a trial's twin.
Donor = Callable[[Trial], Side]
# The receivers of a path that goes straight to the logits.
OUTPUT: tuple[Point, ...] = ()


def own_twin(trial: Trial) -> Side:
    """Returns the trial's twin: the usual donor."""
    return trial.twin


@dataclass(frozen=True)
class Patch:
    """An edit at a site. With no `donor` no twin is run, and an item stands as its own.

    With `receivers` it is the sender of a path (Wang et al. 2023): all other heads keep their
    values, and only what then arrives at those queries, keys or values, or at `OUTPUT`, is patched.
    """

    site: Site
    edit: Edit
    donor: Donor | None = own_twin
    receivers: tuple[Point, ...] | None = None

    def aligned(self, trial: Trial, slots: int = 1) -> tuple[list[int], list[int]]:
        """Returns the positions to edit, and the donor's for each. None where they cannot meet."""
        other = self.donor(trial) if self.donor else trial.own
        pair = trial if other is trial.twin else Trial(trial.item, trial.own, other)
        if self.site.region != ALL and self.site.point.component != "pattern":
            return pair.aligned(self.site.region, slots)
        own, twin = _parts(pair.own, slots), _parts(pair.twin, slots)
        if own != twin and self.site.point.component == "pattern":
            return [], []  # Its weights would fall on other words.
        if self.site.region != ALL:
            return pair.aligned(self.site.region, slots)
        met: dict[int, int] = {}
        for here, there in zip(own, twin, strict=True):
            last = slice(0 if len(here) == len(there) else -1, None)
            met.update(zip(here[last], there[last], strict=False))
        return sorted(met), [met[position] for position in sorted(met)]


# The patches of one forward pass. Each edit is given what the patches below it have brought about,
# and those at one point apply in order. They all have the same `receivers`.
Treatment = tuple[Patch, ...]


def cut_attention(layer: int, region: str, head: int | None = None) -> Patch:
    """Returns a patch by which the target cannot attend to the region (Lasri et al. 2022).

    The other weights are normalised again. A head that is left with none gives zero.
    """
    return Patch(Site(Point(layer, "score", head), region), _forbid, donor=None)


def _forbid(tokens: Tokens) -> Tensor:
    return torch.full_like(tokens.states, -torch.inf)


def _parts(side: Side, slots: int) -> list[list[int]]:
    """The positions in the context of each region, and then those in none."""
    length, target = len(side.context(slots)), len(side.before)
    # In a masked model, the mask stands for the target's own column.
    names = [n for n, own in side.regions.items() if side.mask is None or target not in own]
    parts = [side.positions(name, slots) for name in names + [MASK] * (side.mask is not None)]
    return [*parts, sorted(set(range(length)).difference(*parts))]
