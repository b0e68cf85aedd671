"""Numbers, lists and cells as they read in a sentence."""

from collections.abc import Iterable, Sequence
from itertools import groupby

METRIC_NAMES = {
    "accuracy": "accuracy",
    "v_information": "V-information (bits)",
    "codelength": "codelength (bits)",
    "selectivity": "selectivity",
    "nmi": "NMI",
    "error_share": "error share",
    "surprisal_change": "surprisal change (bits)",
}


def number(value: float, digits: int = 2) -> str:
    """
    >>> number(-0.001), number(-0.5), number(1234.5)
    ('0.00', '−0.50', '1,234')
    """
    return f"{value:z,.{digits if abs(value) < 100 else 0}f}".replace("-", "−")


def estimate(value: float, low: float, high: float, digits: int = 2) -> str:
    return f"{number(value, digits)} [{number(low, digits)}, {number(high, digits)}]"


def listing(parts: Sequence[str]) -> str:
    """
    >>> listing(["a", "b", "c"])
    'a, b and c'
    """
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def layer_runs(layers: Sequence[int]) -> str:
    """A run never spans a layer that was not measured.

    >>> layer_runs([0, 1, 2, 6]), layer_runs([3])
    ('layers 0–2, 6', 'layer 3')
    """
    runs = []
    for _, group in groupby(enumerate(sorted(layers)), key=lambda both: both[1] - both[0]):
        first, *rest = (layer for _, layer in group)
        runs.append(f"{first}–{rest[-1]}" if rest else str(first))
    return f"{'layers' if len(layers) > 1 else 'layer'} {', '.join(runs)}"


def places(cells: Iterable[tuple[str, int]]) -> str:
    """Regions with the same layers are named together.

    >>> places([("A", 0), ("B", 1), ("C", 0)])
    'A and C (layer 0); B (layer 1)'
    """
    layers: dict[str, list[int]] = {}
    for region, layer in cells:
        layers.setdefault(region, []).append(layer)
    regions: dict[str, list[str]] = {}
    for region, own in layers.items():
        regions.setdefault(layer_runs(own), []).append(region)
    return "; ".join(f"{listing(own)} ({runs})" for runs, own in regions.items())
