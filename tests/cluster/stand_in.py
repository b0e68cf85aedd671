"""A stand-in for a GPU. Its tensors stay on the CPU, but say otherwise and refuse to mix.

It shows where tensors are placed, and nothing of a GPU's kernels, rounding or memory.
"""

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

GPU = torch.device("cuda:0")
_PROPERTIES = {"device": GPU, "is_cuda": True, "is_cpu": False}
# Their result lies with their first tensor, wherever the others are.
_CROSSING = {"copy_", "__set__", "grad", "expand_as", "view_as", "reshape_as", "tensor_split"}
_INDEXING = {"__getitem__", "__setitem__", "index_put", "index_put_"}


class StandIn(TorchFunctionMode):
    """A tensor is on the GPU if its storage is marked so, and therefore its views are too."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        args, kwargs, name = [*args], dict(kwargs or {}), func.__name__
        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, Tensor)]
        if name in ("device", "_parse_to"):
            return func(*args, **kwargs)
        on_gpu = any(map(_is_on_gpu, tensors))
        if on_gpu and name == "__get__" and func.__self__.__name__ in _PROPERTIES:
            return _PROPERTIES[func.__self__.__name__]
        assert not (on_gpu and name in ("numpy", "__array__")), "numpy cannot read a GPU's tensor"
        if moves := _destination(name, args, kwargs):
            on_gpu = moves == "cuda"
        elif name in _INDEXING:
            on_gpu = _is_on_gpu(args[0])
            indices = [each for each in tree_leaves(args[1]) if isinstance(each, Tensor)]
            assert on_gpu or not any(map(_is_on_gpu, indices)), "two devices in an index"
            if any(index.dim() for index in indices):
                _require_one_device(name, [args[0], *args[2:3]])
        elif name in _CROSSING:
            on_gpu = _is_on_gpu(tensors[-(name == "grad")])
        else:
            _require_one_device(name, tensors)
        result = func(*args, **kwargs)
        if moves and tensors and _is_on_gpu(tensors[0]) != on_gpu:
            result = result.clone()
        for each in tree_leaves(result) if on_gpu else ():
            if isinstance(each, Tensor):
                each.untyped_storage().on_gpu = True
        return result


def _is_on_gpu(tensor):
    return getattr(tensor.untyped_storage(), "on_gpu", False)


def _require_one_device(name, values):
    """The CPU's scalars go with either."""
    tensors = [each for each in values if isinstance(each, Tensor)]
    if any(map(_is_on_gpu, tensors)):
        assert all(_is_on_gpu(each) for each in tensors if each.dim()), f"two devices in {name}"


def _destination(name, args, kwargs):
    """The type of the device that a call names, if any. The call is changed to name the CPU."""
    if name == "to" and args[1:] and isinstance(args[1], Tensor):
        return "cuda" if _is_on_gpu(args[1]) else "cpu"
    if name == "to" and args[1:] and isinstance(args[1], str | torch.device):
        asked, args[1] = args[1], "cpu"
    elif (asked := kwargs.get("device")) is not None and str(asked) != "meta":
        kwargs["device"] = "cpu"
    return "cpu" if name == "cpu" else asked and torch.device(asked).type
