"""A weight map's tensors, ready for the tuned engine: all held, or one block's at a time."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from probegrid.engines.lockstep import Lockstep
from probegrid.engines.products import ACTIVATIONS, Product
from probegrid.engines.weight_map import WeightMap
from probegrid.models.mapped import stored, tiled
from probegrid.usage import CLOCK

# From x, the name of an activation and perhaps a residual, to activation(x Wᵀ + b) + residual.
LinearMap = Callable[[Tensor, str, Tensor | None], Tensor]
# The linear maps of a block and of the head, in the order of a pass.
_MAPS = ("qkv", "mix", "up", "gate", "down", "dense", "out")


class Weights:
    """A weight map's tensors on a device, each loaded when it is first used.

    They are made outside inference mode, so that a later pass can take gradients through them.
    """

    def __init__(
        self,
        weight_map: WeightMap,
        product: type[Product],
        dtype: torch.dtype,
        device: torch.device,
        lockstep: Lockstep,
    ) -> None:
        self.shape, self._lockstep = weight_map.shape, lockstep
        self._stored, self.names = weight_map.tensors, set(weight_map.tensors)
        self._product, self._dtype, self._device = product, dtype, device
        self._tensors: dict[str, Tensor] = {}
        self._linears: dict[str, Product] = {}

    def tensor(self, name: str) -> Tensor:
        """Returns the tensor of that name, in float32."""
        if name not in self._tensors:
            with CLOCK.aside(), torch.inference_mode(False):
                # A copy, since a view would keep the whole file mapped.
                stored_tensor = self._read(name).to(self._device, torch.float32, copy=True)
                self._tensors[name] = stored_tensor.contiguous()
        return self._tensors[name]

    def rows(self, name: str, indices: Tensor) -> Tensor:
        """Returns some rows of a table in float32. The table stays in its file."""
        if name not in self._tensors:
            self._tensors[name] = self._read(name)
        return self._tensors[name][indices.cpu()].to(self._device, torch.float32)

    def linear(self, name: str) -> LinearMap:
        """Returns the linear map of that name."""
        return partial(self._apply, name)

    def last_outputs(self, name: str, x: Tensor, first: int) -> Tensor:
        """Returns a linear map's outputs [row, width] from the `first` on."""
        return self._loaded(name).last_outputs(x, first)

    def matrix(self, name: str) -> Tensor:
        """Returns a linear map's weight [out, in], in an engine with gradients."""
        product = self._loaded(name)
        assert type(product) is Product
        return product.weight

    def standardised(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Returns x [..., width] as a norm has it before its weights, and what it multiplied by."""
        x = x if self.shape.rms_norm else x - x.mean(-1, keepdim=True)
        factor = (x.square().mean(-1, keepdim=True) + self.shape.eps).rsqrt()
        return x * factor, factor

    def norm(self, name: str, x: Tensor) -> Tensor:
        """Applies the normalisation of that name to x [row, width], if the model has it.

        One that is narrower than x is applied to each head.
        """
        if f"{name}.weight" not in self.names:
            return x
        weight = self.tensor(f"{name}.weight")
        parts = x.unflatten(-1, (-1, len(weight)))
        if self.shape.rms_norm:
            return F.rms_norm(parts, weight.shape, weight, self.shape.eps).flatten(-2)
        return F.layer_norm(parts, weight.shape, weight, self._bias(name), self.shape.eps).flatten(
            -2
        )

    def rotate(self, name: str, x: Tensor, first: int = 0) -> Tensor:
        """Rotary positions (Su et al. 2021) on x [sentence, head, token, head width].

        `name` has the frequencies, which may turn only the first part of a head. The tokens'
        positions count from `first`.
        """
        positions = torch.arange(first, first + x.shape[-2], device=x.device)
        angles = positions[:, None] * self.tensor(name)
        cos, sin = angles.cos() * self.shape.rotary_scale, angles.sin() * self.shape.rotary_scale
        half = angles.shape[1]
        low, high = slice(half), slice(half, 2 * half)
        turned = x * F.pad(cos.repeat(1, 2), (0, x.shape[-1] - 2 * half), value=1)
        turned[..., low].addcmul_(x[..., high], sin, value=-1)
        turned[..., high].addcmul_(x[..., low], sin)
        return turned

    def _apply(self, name: str, x: Tensor, activation: str, residual: Tensor | None) -> Tensor:
        product, added = self._loaded(name), () if residual is None else (residual,)
        step = self._block_of(name), _MAPS.index(name.partition(".")[2]), len(added)
        return self._lockstep.joined(step, lambda x, *to: product(x, activation, *to), x, *added)

    def _loaded(self, name: str) -> Product:
        if name not in self._linears:
            with CLOCK.aside(), torch.inference_mode(False):
                weight, bias = self._read(f"{name}.weight").to(self._device), self._bias(name)
                self._linears[name] = self._product(weight, bias, self._dtype_of(name))
        return self._linears[name]

    def _block_of(self, name: str) -> int:
        return self.shape.blocks if name.startswith("head.") else int(name.partition(".")[0])

    def _dtype_of(self, name: str) -> torch.dtype:
        # Logits can lie near 1,000, where bfloat16 has steps of 4.
        return torch.float32 if name.startswith("head.") else self._dtype

    def _bias(self, name: str) -> Tensor | None:
        return self.tensor(f"{name}.bias") if f"{name}.bias" in self.names else None

    def _read(self, name: str) -> Tensor:
        return stored(self._stored[name])


class StreamedWeights(Weights):
    """Holds the matrices of one block, in the checkpoint's precision. The head counts as a block.

    On the CPU they are views of the files, which the system caches as far as it has room.
    """

    def __init__(
        self,
        weight_map: WeightMap,
        product: type[Product],
        dtype: torch.dtype,
        device: torch.device,
        lockstep: Lockstep,
    ) -> None:
        super().__init__(weight_map, product, dtype, device, lockstep)
        self._block, self._held = -1, dict[str, Tensor]()

    def tensor(self, name: str) -> Tensor:
        if not name.endswith("qkv.weight"):  # The one matrix that is used other than as a map.
            return super().tensor(name)
        self._lockstep.wait_for(self._block_of(name))
        return self._matrix(name).float()

    def last_outputs(self, name: str, x: Tensor, first: int) -> Tensor:
        return self._apply(name, x, "none", None)[:, first:]

    def matrix(self, name: str) -> Tensor:
        return self._matrix(f"{name}.weight").float()

    def _apply(self, name: str, x: Tensor, activation: str, residual: Tensor | None) -> Tensor:
        self._lockstep.wait_for(self._block_of(name))
        weight, bias = partial(self._matrix, f"{name}.weight"), self._bias(name)
        y = tiled(x.to(self._dtype_of(name)).contiguous(), weight, None, self._product.unpacked)
        y = ACTIVATIONS[activation][0](y.float() if bias is None else y + bias)
        return y if residual is None else y + residual

    def _matrix(self, name: str) -> Tensor:
        if (block := self._block_of(name)) != self._block:
            self._block, self._held = block, {}
        if name not in self._held:
            with torch.inference_mode(False):
                self._held[name] = self._read(name).to(self._device)
        return self._held[name]
