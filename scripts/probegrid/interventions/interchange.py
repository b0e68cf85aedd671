"""Interchange (Geiger et al. 2021): the state is replaced with the twin's."""

from torch import Tensor

from probegrid.interventions.patching import Edit, Tokens
from probegrid.interventions.site import Site


def interchange(site: Site) -> dict[str, Edit]:
    return dict.fromkeys(site.regions, take_twin)


def take_twin(tokens: Tokens) -> Tensor:
    return tokens.twin_states
