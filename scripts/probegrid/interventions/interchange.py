"""Interchange (Geiger et al. 2021): the state is replaced with the twin's."""

from collections.abc import Sequence

from torch import Tensor

from probegrid.engines.treatments import Edit, Site, Tokens
from probegrid.interventions.sweep import Training


def interchange(sites: Sequence[Site], training: Training) -> list[Edit]:
    """Returns the same edit for every site: it learns nothing."""
    return [take_twin] * len(sites)


def take_twin(tokens: Tokens) -> Tensor:
    """Returns the twins' states [token, width]."""
    return tokens.twin_states
