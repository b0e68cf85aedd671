"""The cells that a sweep covers, and the sites that each one edits. It needs no torch."""

from dataclasses import dataclass, field
from typing import Any

from probegrid.sites import ALL, RESIDUAL, Site

# The members of a group of every token.
EVERY_TOKEN = [ALL]


@dataclass(frozen=True)
class Scope:
    """`regions` has the members of each region or group, and `units` counts a component's."""

    regions: dict[str, list[str]]
    layers: list[int]
    components: list[str] = field(default_factory=lambda: [RESIDUAL])
    units: dict[str, int] = field(default_factory=dict)
    window: int = 1
    named: list[Site] = field(default_factory=list)  # Single units, besides the `components`.

    def cells(self) -> list[Site]:
        """Each region in each layer, component and unit. Only the residual stream has a layer 0."""
        sites = [
            Site.at(layer, component, number)
            for layer in self.layers
            for component in self.components
            if layer or component == RESIDUAL
            for number in (range(self.units[component]) if component in self.units else [None])
        ]
        sites += [site for site in self.named if site.layer in self.layers]
        return [s._replace(region=region) for s in dict.fromkeys(sites) for region in self.regions]

    def parts(self, cell: Site) -> list[Site]:
        """The single sites of a cell: its group's regions, in each layer of its window.

        Units of different layers share only their number, so a unit has no window.
        """
        lowest = max(cell.layer - (1 if cell.unit else self.window) + 1, cell.component != RESIDUAL)
        return [
            cell._replace(region=region, layer=layer)
            for layer in range(lowest, cell.layer + 1)
            for region in self.regions[cell.region]
        ]

    def sites(self) -> list[Site]:
        """The single sites of all the cells, each once."""
        return list(dict.fromkeys(part for cell in self.cells() for part in self.parts(cell)))


@dataclass(frozen=True)
class Design:
    """A method's cells in one run, with those of the other settings that the method has."""

    scope: Scope = field(default_factory=lambda: Scope({}, []))
    receivers: list[Site] = field(default_factory=list)  # With none, a path ends at the output.
    settings: dict[str, Any] = field(default_factory=dict)  # As JSON.
    uses: list[str] = field(default_factory=list)  # Probes, and methods that fit a direction.
    passes: float = field(default=4, compare=False)  # Of each item, if it takes all layers at once.
    claims: int | None = field(default=None, compare=False)  # If not one for each cell.
