"""The files of steering and of transfer, and the names in them."""

from collections.abc import Iterable

STEERING, GENERATIONS, TRANSFER = "steering.tsv", "generations.tsv", "transfer.tsv"
RANDOM, COST, WRONG_WAY = "steer_random", "cost", "wrong_way"
# The subset of a target's test items whose cue words its source has not trained on.
UNSEEN = "unseen"
NUMBERS = ("strength", "layer", "value", "low", "high", "n")


def reference(strengths: Iterable[float]) -> float:
    """Returns the strength at which cells are compared and claimed: the nearest to 1, but not 0."""
    return min(filter(None, strengths), key=lambda strength: (abs(strength - 1), strength))
