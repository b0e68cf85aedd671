"""Reading one layer's HDF5 cache, once it has proved to be the right one."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np

from probegrid.clock import CLOCK
from probegrid.errors import UserError

FORMAT = "probegrid activations"
FORMAT_VERSION = 1


class Cache:
    def __init__(self, file: h5py.File) -> None:
        self.file = file
        self._states = file["states"]

    def states(self, rows: slice) -> np.ndarray:
        """[row, width] in float32, however they are stored."""
        with CLOCK.aside():
            return self._states.astype(np.float32)[rows]

    def run(self, region: str) -> slice:
        """The region's rows."""
        index = list(self.file.attrs["regions"]).index(region)
        return slice(*self.file.attrs["region_bounds"][index : index + 2])

    def items(self, region: str) -> np.ndarray:
        """The item of each of the region's rows."""
        return self.file["item"][self.run(region)]

    @property
    def regions(self) -> list[str]:
        return [name for name in self.file.attrs["regions"] if name]


@contextmanager
def open_cache(path: Path, layer: int | None = None, key: str | None = None) -> Iterator[Cache]:
    """With `layer` and `key`, the file must be that layer of that very extraction."""

    def refuse(fault: str) -> UserError:
        name = shlex.quote(str(path))
        return UserError(
            f"{path} {fault}, so it was not read. Rebuild it with `rm {name} && make`, "
            "or with the command that you ran in place of `make`."
        )

    try:
        # Cluster file systems often refuse locks, and the file has had its only writer.
        file = h5py.File(path, "r", locking=False)
    except OSError:
        fault = "is truncated, or is no HDF5 file" if path.exists() else "is missing"
        raise refuse(fault) from None
    with file:
        attributes = file.attrs
        if str(attributes.get("format")) != FORMAT or "states" not in file:
            raise refuse("is not a whole activation cache")
        if attributes["format_version"] > FORMAT_VERSION:
            raise refuse("was written by a later version of probegrid")
        if layer not in (None, attributes["layer"]) or key not in (None, attributes["key"]):
            raise refuse(
                f"belongs to another extraction (layer {attributes['layer']} of "
                f"{attributes['model']}, stimuli {attributes['stimuli_sha256'][:12]})"
            )
        yield Cache(file)
