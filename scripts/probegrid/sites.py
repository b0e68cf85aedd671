"""Places in a model. The config, the engines and the tables all use these, which need no torch."""

import re
from typing import NamedTuple

RESIDUAL, SCORE, MLP_SIDES, CIRCUIT = "residual", "score", "mlp_sides", "circuit"
# The region of every token that the model reads, special ones too. No column can have this name.
ALL = ""
# The layer of a circuit, which has none.
NO_LAYER = -1


class Component(NamedTuple):
    """A part of a block. If it has units, they lie side by side in its values."""

    title: str  # As the methods paragraph names it.
    probed: bool = False
    unit: str = ""  # How a unit is named. Blocks and units count from 0.
    counted_by: str = ""  # The attribute of a `ModelCard` that has the units of one block.
    single: bool = False  # Each unit is one value.


_HEADS = "L{block}H{number}", "heads"
COMPONENTS = {
    RESIDUAL: Component("residual stream", True),
    # What a sublayer adds to the residual stream.
    "attention": Component("attention sublayers", True),
    "mlp": Component("MLPs", True),
    # What goes into the output projection.
    "head": Component("heads' outputs", True, *_HEADS),
    # As attention compares them: normalised and rotated. Heads that share a key or a value each
    # have a copy.
    "query": Component("queries", False, *_HEADS),
    "key": Component("keys", False, *_HEADS),
    "value": Component("values", False, *_HEADS),
    # The weights with which a token attends.
    "pattern": Component("attention patterns", False, *_HEADS),
    # What goes into the MLP's last matrix.
    "neuron": Component("neurons", False, "MLP{block}N{number}", "sizes.mlp_width", True),
    # For a transcoder, side by side: the MLP's input before and after its norm's weights, and its
    # output. No config names it.
    MLP_SIDES: Component("MLPs' inputs and outputs"),
    # What is added to the target's attention to a token, before softmax. No config names it.
    SCORE: Component("attention scores", False, *_HEADS),
}
IN_ATTENTION = ("query", "key", "value", "pattern", SCORE)
LISTED = tuple(name for name in COMPONENTS if name not in (SCORE, MLP_SIDES))
PROBED = tuple(name for name in LISTED if COMPONENTS[name].probed)
BY_UNIT = tuple(name for name in LISTED if COMPONENTS[name].unit)
# The name of a head, an MLP or a neuron.
UNIT = re.compile(r"L{0}H{0}|MLP{0}(N{0})?".format("(0|[1-9][0-9]*)"))
_NUMBERS = re.compile(r"-?\d+")


class Site(NamedTuple):
    """The tokens of a region, in one component of one layer, and perhaps in one unit of that.

    The residual stream's layer 0 is the first block's input, and a block's components have the
    layer that it writes. In a table's cell, `region` may also name a group or a circuit.
    """

    region: str
    layer: int
    component: str = RESIDUAL
    unit: str = ""  # Such as L9H6. With none, the site has all units side by side.

    @classmethod
    def at(
        cls, layer: int, component: str = RESIDUAL, number: int | None = None, region: str = ALL
    ) -> "Site":
        """Returns a site whose unit is given by its number in the block.

        >>> Site.at(10, "head", 6)
        Site(region='', layer=10, component='head', unit='L9H6')
        """
        if number is None:
            return cls(region, layer, component)
        if not (name := COMPONENTS[component].unit):
            raise ValueError(f"The component {component} has no units.")
        return cls(region, layer, component, name.format(block=layer - 1, number=number))

    @classmethod
    def named(cls, name: str) -> "Site":
        """Returns the site of a head, an MLP or a neuron, at every token.

        >>> [Site.named(name)[1:] for name in ("L9H6", "MLP9", "MLP9N1")]
        [(10, 'head', 'L9H6'), (10, 'mlp', ''), (10, 'neuron', 'MLP9N1')]
        """
        block, *number = map(int, _NUMBERS.findall(name))
        component = "head" if name.startswith("L") else "neuron" if number else "mlp"
        return cls.at(block + 1, component, next(iter(number), None))

    @property
    def name(self) -> str:
        """The name of a unit or an MLP."""
        return self.unit or f"MLP{self.layer - 1}"

    @property
    def depth(self) -> int:
        """Orders the sites as they are computed: a block's attention, its MLP, the stream."""
        return (
            3 * self.layer
            - 2
            + (self.component in ("mlp", "neuron", MLP_SIDES))
            + 2 * (self.start == self.layer)
        )

    @property
    def number(self) -> int | None:
        """The unit's number in its block."""
        return place_of(self.unit)[1] if self.unit else None

    @property
    def whole(self) -> "Site":
        """The same component and layer, at every token and in all units."""
        return Site(ALL, self.layer, self.component)

    @property
    def start(self) -> int:
        """The highest layer of the residual stream from which this site can be computed."""
        return self.layer - (self.component != RESIDUAL)


def place_of(unit: str) -> tuple[int, int]:
    """Returns the layer that a named unit writes, from 1, and its number in that block.

    >>> place_of("L9H6")
    (10, 6)
    """
    block, number = map(int, _NUMBERS.findall(unit))
    return block + 1, number
