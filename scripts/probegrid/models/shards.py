"""A checkpoint's own files of weights, from which single tensors are read in their own precision.

A `Recipe` says how one tensor follows from the stored ones. It is plain JSON, in one of two forms:
`{"file": …, "name": …}` for a stored tensor, and `{"op": …, "args": […]}` for one of torch's
operators on other recipes, with its `"kwargs"`, and the `"part"` to take if it has several results.
"""

import pickle
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from probegrid.errors import UserError
from probegrid.models.card import Checkpoint
from probegrid.models.folder import weight_files

Recipe = dict[str, Any]

# These only move values, so they run in the stored precision. The others run in float32.
MOVES = {
    "cat", "stack", "t", "transpose", "permute", "view", "_unsafe_view", "slice", "select",
    "split", "split_with_sizes", "unbind", "squeeze", "unsqueeze", "constant_pad_nd",
}  # fmt: skip
ARITHMETIC = {"add", "addmm", "mul", "div", "linalg_vector_norm"}


class Shards:
    """The weights of a checkpoint and, if it is an adapter, of its base model.

    Each tensor that is read maps its file anew, and so leaves the process's memory when it is
    dropped. A file that has changed since this was made is refused.
    """

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._source = checkpoint.source
        self._paths: dict[str, Path] = {}
        for own in filter(None, (checkpoint.base, checkpoint)):
            files = weight_files(own.folder())
            if not files or not all(path.exists() for path in files):
                raise UserError(
                    f"Model {own.source} is not in {own.folder()}. Download it again with "
                    "`probegrid run --forcerun fetch_model --until fetch_model`."
                )
            self._paths |= {path.name: path for path in files}
        self._stamps = {file: _stamp(path) for file, path in self._paths.items()}
        self._pickled: dict[str, dict[str, Tensor]] = {}

    def tensors(self, file: str) -> Iterator[tuple[str, Tensor]]:
        """Yields each tensor of a file with its name. No value is read until it is used."""
        with self._opened(file) as (names, tensor_of):
            yield from ((name, tensor_of(name)) for name in names())

    def read(self, recipe: Recipe) -> Tensor:
        """Returns the recipe's tensor, as a view of the file wherever that can be."""
        if "file" in recipe:
            with self._opened(recipe["file"]) as (_, tensor_of):
                return tensor_of(recipe["name"])
        op = recipe["op"]
        if op not in MOVES | ARITHMETIC:
            raise ValueError(f"A recipe cannot use {op!r}.")

        def value(argument: Any) -> Any:
            if isinstance(argument, dict):
                return self.read(argument) if op in MOVES else self.read(argument).float()
            return [*map(value, argument)] if isinstance(argument, list) else argument

        # What was a view when the recipe was made may need a copy in the file's own layout.
        function = getattr(torch.ops.aten, "reshape" if op.endswith("view") else op)
        with torch.autocast("cpu", enabled=False):
            result = function(*value(recipe["args"]), **recipe.get("kwargs", {}))
        return result[recipe["part"]] if "part" in recipe else result

    @contextmanager
    def _opened(self, file: str) -> Iterator[tuple[Any, Any]]:
        path = self._paths.get(file)
        if path is None or _stamp(path) != self._stamps[file]:
            raise UserError(f"{self._source} has changed since this run was planned. Run again.")
        try:
            if path.suffix == ".safetensors":
                with safe_open(path, "pt") as opened:
                    yield opened.keys, opened.get_tensor
                return
            if file not in self._pickled:  # Files from before torch 1.6 cannot be mapped.
                mapped = zipfile.is_zipfile(path)
                self._pickled[file] = torch.load(path, "cpu", weights_only=True, mmap=mapped)
        except (SafetensorError, pickle.UnpicklingError, EOFError, RuntimeError) as error:
            raise UserError(
                f"Model {self._source} cannot be loaded: {path} is damaged ({error}). "
                "Copy or download it again."
            ) from None
        yield self._pickled[file].keys, self._pickled[file].__getitem__


def _stamp(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_size, path.stat().st_mtime_ns) if path.exists() else None
