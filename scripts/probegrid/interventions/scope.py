"""The cells that a sweep covers, and the sites that each one edits. It needs no torch."""

from dataclasses import dataclass, field

from probegrid.config.registry import BY_HEAD
from probegrid.scores.tidy import RESIDUAL, Cell

# The members of a group of every token, as the engines name them.
EVERY_TOKEN = [""]


def head_name(layer: int, head: int) -> str:
    """The field's name for a head, which counts blocks from 0.

    >>> head_name(10, 9)
    'L9H9'
    """
    return f"L{layer - 1}H{head}"


def head_place(name: str) -> tuple[int, int]:
    """The layer that a named head writes, from 1, and its number in that layer."""
    block, _, head = name[1:].partition("H")
    return int(block) + 1, int(head)


@dataclass(frozen=True)
class Scope:
    """`regions` has the members of each region or group, and `heads` counts those of a layer."""

    regions: dict[str, list[str]]
    layers: list[int]
    components: list[str] = field(default_factory=lambda: [RESIDUAL])
    heads: int = 0
    window: int = 1

    def cells(self) -> list[Cell]:
        """Each region at each point. Only the residual stream has a layer 0."""
        return [
            Cell(region, layer, component, head)
            for layer in self.layers
            for component in (own for own in self.components if layer or own == RESIDUAL)
            for head in self._heads(component, layer)
            for region in self.regions
        ]

    def parts(self, cell: Cell) -> list[Cell]:
        """The single sites of a cell: its group's regions, in each layer of its window.

        Heads of different layers share only their number, so a head has no window.
        """
        lowest = max(cell.layer - (1 if cell.head else self.window) + 1, cell.component != RESIDUAL)
        return [
            cell._replace(region=region, layer=layer)
            for layer in range(lowest, cell.layer + 1)
            for region in self.regions[cell.region]
        ]

    def sites(self) -> list[Cell]:
        """The single sites of all the cells, each once."""
        return list(dict.fromkeys(part for cell in self.cells() for part in self.parts(cell)))

    def _heads(self, component: str, layer: int) -> list[str]:
        return [head_name(layer, n) for n in range(self.heads)] if component in BY_HEAD else [""]


@dataclass(frozen=True)
class Design:
    """The settings of a method that takes all layers at once. Each method fills in its own."""

    scope: Scope = field(default_factory=lambda: Scope({}, []))
    receivers: list[Cell] = field(default_factory=list)  # With none, a path ends at the output.
    circuits: dict[str, list[str]] = field(default_factory=dict)
    random: bool = False  # Random heads stand in for each circuit's.
    top: int = 0
