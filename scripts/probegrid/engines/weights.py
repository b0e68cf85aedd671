"""A blueprint's tensors, ready for the tuned engine's arithmetic."""

import torch
import torch.nn.functional as F
from torch import Tensor

from probegrid.engines.blueprint import Blueprint
from probegrid.engines.products import Linear
from probegrid.usage import CLOCK


class Weights:
    """A blueprint's tensors on a device, each loaded and packed when it is first used.

    They are made outside inference mode, so that a later pass can take gradients through them.
    """

    def __init__(
        self, blueprint: Blueprint, product: type[Linear], dtype: torch.dtype, device: torch.device
    ) -> None:
        self.shape = blueprint.shape
        self._stored, self.names = blueprint.tensors, set(blueprint.tensors)
        self._product, self._dtype, self._device = product, dtype, device
        self._tensors: dict[str, Tensor] = {}
        self._linears: dict[str, Linear] = {}

    def tensor(self, name: str) -> Tensor:
        """Returns the tensor of that name, in float32."""
        if name not in self._tensors:
            with CLOCK.aside(), torch.inference_mode(False):
                self._tensors[name] = self._stored[name].to(self._device)
        return self._tensors[name]

    def linear(self, name: str) -> Linear:
        """Returns the linear map of that name."""
        if name not in self._linears:
            with CLOCK.aside(), torch.inference_mode(False):
                weight = self._stored[f"{name}.weight"].to(self._device)
                self._linears[name] = self._product(weight, self._bias(name), self._dtype)
        return self._linears[name]

    def norm(self, name: str, x: Tensor) -> Tensor:
        """Applies the normalisation of that name to x [row, width]."""
        weight = self.tensor(f"{name}.weight")
        if self.shape.rms_norm:
            return F.rms_norm(x, weight.shape, weight, self.shape.eps)
        return F.layer_norm(x, weight.shape, weight, self._bias(name), self.shape.eps)

    def rotate(self, x: Tensor) -> Tensor:
        """Rotary positions (Su et al. 2021) on x [sentence, head, token, head width]."""
        angles = torch.arange(x.shape[-2], device=x.device)[:, None] * self.tensor("rotary")
        cos, sin = angles.cos(), angles.sin()
        a, b = x.chunk(2, dim=-1)
        return torch.cat([a * cos - b * sin, b * cos + a * sin], dim=-1)

    def _bias(self, name: str) -> Tensor | None:
        return self.tensor(f"{name}.bias") if f"{name}.bias" in self.names else None
