"""Reflection over a linear probe's boundary (Hanna et al. 2023)."""

from __future__ import annotations

from typing import TYPE_CHECKING

from probegrid.methods.interface import intervention

if TYPE_CHECKING:
    from torch import Tensor

    from probegrid.engines.treatments import Activations


@intervention(fit=lambda train: train.probe, probe="linear", direction="probe", cites=["hanna2023"])
def reflection(site: Activations, probe: tuple[Tensor, Tensor]) -> Tensor:
    """Reflection mirrors the state in the linear probe's boundary.

    Returns z − 2 (w·z + b) w / ‖w‖², for the boundary (w, b) between the twins' labels. Where the
    probe has no such boundary, z stays.
    """
    z, (weights, biases) = site.values, probe
    w = weights[site.labels] - weights[site.twin_labels]
    b = biases[site.labels] - biases[site.twin_labels]
    steps = ((w * z).sum(-1) + b) / (w * w).sum(-1)
    return z - 2 * steps.nan_to_num(0, 0, 0)[:, None] * w
