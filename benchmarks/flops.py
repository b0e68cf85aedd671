"""The matrix products that some code executes, and the best rate of this machine at them."""

import contextlib
import re
import timeit
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from probegrid.engines.calibration import measure_rates
from probegrid.engines.products import PRODUCTS

# Each operator, and which of its arguments is the left factor.
_LEFT = {"addmm": 1, "addmm_": 1, "baddbmm": 1} | dict.fromkeys(
    ("mm", "bmm", "matmul", "linear", "_linear_pointwise", "_mkl_linear"), 0
)
_LOOKS_LIKE_A_PRODUCT = re.compile(r"mm_?$|mv_?$|linear(?!_weight)|einsum|conv")
# Rows, inputs and outputs.
_SHAPES = ((1536, 768, 3072), (1536, 3072, 768), (4096, 768, 2304), (2048, 2048, 2048))


class ProductCounter(TorchDispatchMode):
    """Counts two operations for each multiply-add of a matrix product, attention's included."""

    flops = 0

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        result, name = func(*args, **kwargs or {}), func.overloadpacket.__name__
        if name in _LEFT:
            self.flops += 2 * result.numel() * args[_LEFT[name]].shape[-1]
        elif "scaled_dot_product" in name:
            self.flops += 4 * args[0].numel() * args[1].shape[-2]
        elif _LOOKS_LIKE_A_PRODUCT.search(name):
            raise NotImplementedError(f"{func} is not counted. Add it to {__file__}.")
        return result


def product_rates() -> dict[str, float]:
    """FLOP/s in float32: the calibration's rate of each product, and its best on plain ones."""
    rates = measure_rates("float32")
    for name, product in PRODUCTS.items():
        for rows, inputs, outputs in _SHAPES:
            with contextlib.suppress(RuntimeError, AttributeError):  # Not in this build of torch.
                linear = product(torch.randn(outputs, inputs), None, torch.float32)
                linear.pack()
                run = partial(linear, torch.randn(rows, inputs))
                seconds = min(timeit.repeat(run, number=1, repeat=5))
                rates[f"{name} {rows}×{inputs}×{outputs}"] = 2 * rows * inputs * outputs / seconds
    return rates
