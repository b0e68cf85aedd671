"""A blueprint's tensors on a device, each loaded and packed when it is first used."""

import torch
import torch.nn.functional as F
from torch import Tensor

from probegrid.clock import CLOCK
from probegrid.engines.blueprint import Blueprint
from probegrid.engines.products import Linear


class Weights:
    def __init__(
        self, blueprint: Blueprint, product: type[Linear], dtype: torch.dtype, device: torch.device
    ) -> None:
        self.shape = blueprint.shape
        self._stored, self._names = blueprint.tensors, set(blueprint.tensors)
        self._product, self._dtype, self._device = product, dtype, device
        self._tensors: dict[str, Tensor] = {}
        self._linears: dict[str, Linear] = {}

    def has(self, name: str) -> bool:
        return name in self._names

    def tensor(self, name: str) -> Tensor:
        if name not in self._tensors:
            with CLOCK.aside():
                self._tensors[name] = self._stored[name].to(self._device)
        return self._tensors[name]

    def linear(self, name: str) -> Linear:
        if name not in self._linears:
            with CLOCK.aside():
                weight = self._stored[f"{name}.weight"].to(self._device)
                self._linears[name] = self._product(weight, self._bias(name), self._dtype)
        return self._linears[name]

    def norm(self, name: str, x: Tensor) -> Tensor:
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
        return self.tensor(f"{name}.bias") if self.has(f"{name}.bias") else None
