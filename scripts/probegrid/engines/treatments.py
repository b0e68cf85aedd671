"""What an engine is asked to do: edits at sites, applied together as treatments."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from torch import Tensor


@dataclass(frozen=True)
class Point:
    """A place in the model. The residual stream's layer 0 is the first block's input."""

    layer: int
    component: Literal["residual"] = "residual"
    head: int | None = None


@dataclass(frozen=True)
class Site:
    """A point and the tokens of one region."""

    point: Point
    region: str


@dataclass(frozen=True)
class Tokens:
    """A site's values [token, width] and labels [token], beside those of the untouched twins.

    `items` [token] gives each token's item.
    """

    states: Tensor
    twin_states: Tensor
    labels: Tensor
    twin_labels: Tensor
    items: Tensor

    def __getitem__(self, rows: Tensor) -> "Tokens":
        return Tokens(**{name: values[rows] for name, values in vars(self).items()})


# Returns the site's new values [token, width].
Edit = Callable[[Tokens], Tensor]


@dataclass(frozen=True)
class Patch:
    """An edit at a site."""

    site: Site
    edit: Edit


# The patches of one forward pass. Each edit is given what the patches below it have brought about.
Treatment = tuple[Patch, ...]
