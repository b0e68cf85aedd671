"""The files of a search, which its figures and findings read without torch."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter

# The faithfulness that the chosen circuit must reach.
ENOUGH = 0.85
UNITS, FAITHFULNESS, CIRCUIT = "units.tsv", "faithfulness.tsv", "circuit.tsv"
GRAPH, VALUES, SUMMARY = "graph.json", "values.tsv", "summary.json"
NUMBERS = ("score", "low", "high", "stability", "exact", "exact_low", "exact_high")


class Faithfulness(NamedTuple):
    """A row of `faithfulness.tsv`."""

    size: int
    kept: int
    ablation: str
    value: float
    faithfulness: float
    low: float
    high: float
    random: float


@dataclass(frozen=True)
class Summary:
    """`summary.json`. `whole` and `empty` are the metric with every unit kept, and with none."""

    over: str
    metric: str
    units: int
    size: int  # That of the chosen circuit,
    kept: int  # and what is left of it after pruning.
    is_enough: bool
    held_out: bool
    chosen_on: int  # Items.
    tested_on: int
    whole: float
    empty: float
    areas: dict[str, float]  # CPR and CMD, with `sizes: mib`.
    unexplained: dict[str, float]  # Each dictionary's share of the variance.

    @classmethod
    def load(cls, path: Path) -> "Summary":
        """Reads the file."""
        return TypeAdapter(cls).validate_json(path.read_bytes())


def label(unit: str, receiver: str) -> str:
    """Returns how a sentence, a figure or the column `head` names a unit.

    >>> label("L9H1", "MLP9"), label("MLP9N123", "")
    ('L9H1→MLP9', 'MLP9N123')
    """
    return f"{unit}→{receiver}" if receiver else unit
