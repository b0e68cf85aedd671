"""Writing a model's caches, one HDF5 file a layer."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import h5py
import numpy as np

from probegrid.activations.cache import FORMAT, FORMAT_VERSION
from probegrid.errors import UserError
from probegrid.tokens.items import Items
from probegrid.tokens.layout import Layout


def check_disk(folder: Path, needed: int) -> None:
    free = shutil.disk_usage(folder).free
    if needed > free:
        raise UserError(
            f"The caches in {folder} need {needed / 1e9:.2f} GB, and {free / 1e9:.2f} GB are free. "
            "Free some space, lower `size`, or set `cache_dtype: float16`, which needs half."
        )


@contextmanager
def writing_caches(
    paths: Sequence[Path],
    layout: Layout,
    items: Items,
    width: int,
    dtype: str,
    origin: Mapping[str, str],
    resume: bool = False,
) -> Iterator[list[h5py.Dataset]]:
    """Each layer's `states`, to be filled. A file names its format only once it is whole."""
    columns = {} if resume else _columns(layout, items)
    with ExitStack() as stack:
        mode = "r+" if resume else "w"
        files = [stack.enter_context(h5py.File(path, mode, locking=False)) for path in paths]
        for layer, file in enumerate([] if resume else files):
            file.attrs.update(origin, layer=layer, format_version=FORMAT_VERSION)
            runs = layout.runs()
            file.attrs["regions"] = list(runs)
            file.attrs["region_bounds"] = [0, *(run.stop for run in runs.values())]
            for name, column in columns.items():
                file.create_dataset(name, data=column, compression="gzip", compression_opts=1)
            # With its place fixed at once, writing states changes nothing else in the file.
            early = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
            early.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
            shape = (len(layout.item), width)
            file.create_dataset("states", shape, dtype, dcpl=early, fill_time="never")
            file.flush()
        yield [file["states"] for file in files]
        for file in files:
            file.attrs["format"] = FORMAT


def _columns(layout: Layout, items: Items) -> dict[str, np.ndarray]:
    def text(values: Sequence[str]) -> np.ndarray:
        encoded = np.array([value.encode() for value in values])
        return encoded.view(h5py.string_dtype("utf-8", encoded.itemsize))

    return {
        "stimulus": text(items.stimulus)[layout.item],
        "region": text(layout.regions.tolist())[layout.region],
        "token": layout.start,
        "tokens": layout.stop - layout.start,
        "item": layout.item,
        "label": text(items.labels)[np.array(items.label)[layout.item]],
        "split": text(items.split)[layout.item],
    }
