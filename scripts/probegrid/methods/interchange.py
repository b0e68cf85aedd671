"""Interchange (Geiger et al. 2021): the effect on which verdicts rest."""

from __future__ import annotations

from typing import TYPE_CHECKING

from probegrid.methods.interface import intervention

if TYPE_CHECKING:
    from torch import Tensor

    from probegrid.engines.treatments import Activations


@intervention(contrastive=True, decides=True, cites=["geiger2021", "hanna2023"])
def interchange(site: Activations) -> Tensor:
    """Interchange replaces one cell's state with that of the sentence's twin."""
    return site.twin
