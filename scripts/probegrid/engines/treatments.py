"""What an engine is asked to do: edits at sites, applied together as treatments."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from torch import Tensor

from probegrid.sites import ALL, RESIDUAL, Site
from probegrid.tokens.trials import MASK, Prompt, Trial

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Activations:
    """What an intervention is given: a site's `values` [token, width], and the untouched twins'.

    The other tensors are [token]. Labels are numbers, and `slots` is the number of masks that the
    answer takes in the token's sentence.
    """

    values: Tensor
    twin: Tensor
    labels: Tensor
    twin_labels: Tensor
    items: Tensor
    positions: Tensor
    slots: Tensor
    region: str = ALL
    layer: int = 0
    component: str = RESIDUAL
    unit: str = ""
    table: "Callable[[Tensor], pd.DataFrame] | None" = None  # Gives the rows of some items.

    @property
    def rows(self) -> "pd.DataFrame":
        """Each token's row of the study's table."""
        assert self.table is not None
        return self.table(self.items)

    def __getitem__(self, tokens: Tensor) -> "Activations":
        fields: dict[str, Any] = {
            name: value[tokens] if isinstance(value, Tensor) else value
            for name, value in vars(self).items()
        }
        return Activations(**fields)


# Returns the site's new values [token, width]. Each token's depend on that token's alone.
Edit = Callable[[Activations], Tensor]
# Returns the sentence that stands as a trial's twin.
Donor = Callable[[Trial], Prompt]
# The receivers of a path that goes straight to the logits.
OUTPUT: tuple[Site, ...] = ()


def own_twin(trial: Trial) -> Prompt:
    """Returns the trial's twin: the usual donor."""
    return trial.twin


@dataclass(frozen=True)
class Patch:
    """An edit at a site. With no `donor` no twin is run, and an item stands as its own.

    With `receivers` it is the sender of a path (Wang et al. 2023): all other heads keep their
    values, and only what then arrives at those queries, keys or values, or at `OUTPUT`, is patched.
    A `contrastive` edit changes nothing where the values are the twin's.
    """

    site: Site
    edit: Edit
    donor: Donor | None = own_twin
    receivers: tuple[Site, ...] | None = None
    contrastive: bool = False

    def aligned(self, trial: Trial, slots: int = 1) -> tuple[list[int], list[int]]:
        """Returns the positions to edit, and the donor's for each. None where they cannot meet."""
        other = self.donor(trial) if self.donor else trial.own
        pair = trial if other is trial.twin else Trial(trial.item, trial.own, other)
        if self.site.component == "pattern" and _parts(pair.own, slots) != _parts(pair.twin, slots):
            return [], []  # Its weights would fall on other words.
        region = self.site.region
        return all_aligned(pair, slots) if region == ALL else pair.aligned(region, slots)


def all_aligned(trial: Trial, slots: int = 1) -> tuple[list[int], list[int]]:
    """Returns every position that meets one of the twin's, and those."""
    met: dict[int, int] = {}
    for here, there in zip(_parts(trial.own, slots), _parts(trial.twin, slots), strict=True):
        last = slice(0 if len(here) == len(there) else -1, None)
        met.update(zip(here[last], there[last], strict=False))
    return sorted(met), [met[position] for position in sorted(met)]


# The patches of one forward pass. Each edit is given what the patches below it have brought about,
# and those at one site apply in order. They all have the same `receivers`.
Treatment = tuple[Patch, ...]


def _parts(side: Prompt, slots: int) -> list[list[int]]:
    """The positions in the context of each region, and then those in none."""
    length, target = len(side.context(slots)), len(side.before)
    # In a masked model, the mask stands for the target's own column.
    names = [n for n, places in side.regions.items() if side.mask is None or target not in places]
    parts = [side.positions(name, slots) for name in names + [MASK] * (side.mask is not None)]
    return [*parts, sorted(set(range(length)).difference(*parts))]
