"""Linear maps, each on another library's matrix product. All take and give float32 rows."""

import math
import os
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from probegrid.usage import CLOCK


def _tanh_gelu(x: Tensor) -> Tensor:
    """On the CPU tanh is slow, and (1 + tanh z) / 2 is the sigmoid of 2z."""
    if x.requires_grad or not x.is_cpu or x.dtype != torch.float32:
        return F.gelu(x, approximate="tanh")
    slope = (8 / math.pi) ** 0.5
    return x.new_tensor(slope).addcmul(x, x, value=0.044715 * slope).mul_(x).sigmoid_().mul_(x)


# By transformers' name: the function, and oneDNN's name and algorithm for it.
_TANH_GELU = (_tanh_gelu, "gelu", "tanh")
ACTIVATIONS: dict[str, tuple[Callable[[Tensor], Tensor], str, str]] = {
    "none": (lambda x: x, "none", ""),
    "gelu": (F.gelu, "gelu", "none"),
    "gelu_new": _TANH_GELU,
    "gelu_pytorch_tanh": _TANH_GELU,
    "relu": (F.relu, "relu", ""),
    "silu": (F.silu, "swish", ""),
}
# The row count that weights are packed for, and after which they are. They then serve any count.
_TYPICAL_ROWS = 1024


def set_up_libraries() -> None:
    """Makes float32 mean float32, and bounds the kernels that are kept, before any product.

    By default cuDNN's convolutions round to TF32. So do matrix products under
    TORCH_ALLOW_TF32_CUBLAS_OVERRIDE, which NVIDIA's containers set, or after a caller's choice.
    """
    os.environ.update(NVIDIA_TF32_OVERRIDE="0", ONEDNN_DEFAULT_FPMATH_MODE="STRICT")
    # Where torch has this setting, each backend falls back on it.
    torch.backends.fp32_precision = "ieee"  # type: ignore[attr-defined]
    torch.set_float32_matmul_precision("highest")
    torch.backends.cudnn.allow_tf32 = False
    # torch and oneDNN each keep the kernels of 1,024 shapes, and every new row count is a shape.
    # That grows a long job by hundreds of MiB. A batch needs under 32, and making one takes 2 ms.
    for limit in ("LRU_CACHE_CAPACITY", "ONEDNN_PRIMITIVE_CACHE_CAPACITY"):
        os.environ.setdefault(limit, "32")


class Product:
    """activation(x Wᵀ + b) + residual. This one is portable, and the one with gradients."""

    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> None:
        self.dtype = dtype
        self.weight = self._laid_out(weight.to(dtype))
        self.bias = bias

    def __call__(
        self, x: Tensor, activation: str = "none", residual: Tensor | None = None
    ) -> Tensor:
        exact, plain = self.dtype == torch.float32, activation == "none"
        if exact and plain and residual is not None:
            return self._onto(residual, x)
        # Pythia's queries and keys are nearly all bias, and would lose the rest if rounded with it.
        late = plain and not exact
        bias = None if late or self.bias is None else self.bias.to(self.dtype)
        y = self._product(x.to(self.dtype), bias, activation)
        y = y + self.bias if late and self.bias is not None else y.float()
        return y if residual is None else y.add_(residual)

    def last_outputs(self, x: Tensor, first: int) -> Tensor:
        """Returns x Wᵀ + b from the output `first` on."""
        bias = None if self.bias is None else self.bias[first:]
        return Product(self.weight[first:], bias, self.dtype)(x)

    def pack(self) -> None:
        """Rearranges the weight for the quickest product, which changes no result."""

    @staticmethod
    def unpacked(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        """x Wᵀ + b on a weight as it is, for when a packed copy would cost too much memory."""
        return F.linear(x, weight, bias)

    def _onto(self, residual: Tensor, x: Tensor) -> Tensor:
        """The product is summed onto the residual and the bias, which saves a pass over them."""
        if self.bias is None:
            return torch.addmm(residual, x, self.weight.T)
        return (residual + self.bias).addmm_(x, self.weight.T)

    def _laid_out(self, weight: Tensor) -> Tensor:
        return weight.contiguous()

    def _product(self, x: Tensor, bias: Tensor | None, activation: str) -> Tensor:
        return ACTIVATIONS[activation][0](F.linear(x, self.weight, bias))


class OneDnnProduct(Product):
    """The bias, the activation and the residual are fused into the product.

    Packing a weight costs as much as it saves in ten products or more, so a short job packs none.
    """

    _rows = 0  # Multiplied so far.

    def __call__(
        self, x: Tensor, activation: str = "none", residual: Tensor | None = None
    ) -> Tensor:
        self._rows += len(x)
        if self._rows >= _TYPICAL_ROWS:
            self.pack()
        return super().__call__(x, activation, residual)

    def last_outputs(self, x: Tensor, first: int) -> Tensor:
        return self(x)[:, first:]  # A packed weight cannot be cut.

    def pack(self) -> None:
        if not self.weight.is_mkldnn:
            with CLOCK.aside():
                self.weight = torch.ops.mkldnn._reorder_linear_weight(self.weight, _TYPICAL_ROWS)

    @staticmethod
    def unpacked(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")

    def _onto(self, residual: Tensor, x: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise.binary(x, residual, self.weight, self.bias, "add")

    def _laid_out(self, weight: Tensor) -> Tensor:
        return weight if weight.T.is_contiguous() else weight.contiguous()  # GPT-2 stores Wᵀ.

    def _product(self, x: Tensor, bias: Tensor | None, activation: str) -> Tensor:
        _, name, algorithm = ACTIVATIONS[activation]
        return torch.ops.mkldnn._linear_pointwise(x, self.weight, bias, name, [], algorithm)


PRODUCTS: dict[str, type[Product]] = {"portable": Product, "onednn": OneDnnProduct}
