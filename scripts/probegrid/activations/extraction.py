"""One streamed pass through the model that fills every layer's cache."""

import os
import shutil
import time
import zlib
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import safer
import torch

from probegrid.activations.cache import writing_caches
from probegrid.activations.earlier import Earlier
from probegrid.engines.engine import Engine
from probegrid.engines.leads import Lead
from probegrid.errors import UserError
from probegrid.sites import Site
from probegrid.tokens.items import Items
from probegrid.tokens.layout import Layout
from probegrid.usage import CLOCK, Progress

SECONDS_BETWEEN_SAVES = 30
_BYTES_AT_ONCE = 2**23


def fill_caches(
    engine: Engine,
    layout: Layout,
    items: Items,
    paths: Sequence[Path],
    width: int,
    dtype: str,
    origin: Mapping[str, str],
    journal: Path,
    sites: Sequence[Site] = (),
    earlier: Earlier | None = None,
) -> None:
    """Writes a cache a layer, labelled with `origin`. A killed call resumes from `journal`.

    They hold the residual stream, or else the `sites`: one component of every block. The model
    reads only the sentences that the `earlier` caches lack.
    """
    saves = _sound_saves(journal, paths, layout)
    start, resume = max(saves, default=0), bool(saves)
    if not resume:
        for path in (journal, *paths):
            path.unlink(missing_ok=True)
        needed = len(paths) * len(layout.item) * width * np.dtype(dtype).itemsize
        if earlier and needed > shutil.disk_usage(journal.parent).free:
            earlier.discard()
        check_disk(journal.parent, needed)
    progress, saved = Progress(len(layout.bounds) - 1, "sentences", start), time.monotonic()
    first = sites[0].layer if sites else 0
    with writing_caches(paths, layout, items, width, dtype, origin, resume, first) as layers:
        whole = earlier.copy(layout, layers, resume) if earlier else None
        for done in CLOCK.steps(extract(engine, layout, layers, start, sites, whole)):
            progress.update(done)
            if time.monotonic() - saved > SECONDS_BETWEEN_SAVES:
                for layer in layers:
                    layer.file.flush()
                    os.fsync(layer.file.id.get_vfd_handle())
                sentences = range(max(saves, default=0), done)
                saves[done] = [_checksum(layer.file, layout, sentences) for layer in layers]
                with safer.open(journal, "wb", temp_file=True) as file:
                    np.savez(file, done=[*saves], checksums=[*saves.values()])
                saved = time.monotonic()
        # Closing changes the files' headers, which a kill could leave half done.
        journal.unlink(missing_ok=True)


def _sound_saves(journal: Path, paths: Sequence[Path], layout: Layout) -> dict[int, list[int]]:
    """The sentences that were done at each save, with each file's checksum of those that it added.

    It is empty if there is no journal, or if a file no longer holds what was saved.
    """
    if not journal.exists():
        return {}
    with np.load(journal) as saved:
        saves = dict(zip(saved["done"].tolist(), saved["checksums"].tolist(), strict=True))
    stretches = [range(*ends) for ends in pairwise([0, *saves])]
    try:
        for path, expected in zip(paths, zip(*saves.values(), strict=True), strict=True):
            with h5py.File(path, "r", locking=False) as file:
                if tuple(_checksum(file, layout, each) for each in stretches) != expected:
                    return {}
    except (OSError, RuntimeError, KeyError, ValueError, TypeError):  # As h5py reports damage.
        return {}
    return saves


def _checksum(file: h5py.File, layout: Layout, sentences: range) -> int:
    """A CRC-32 of some sentences' states. With the first sentence, also of the rest of the file."""
    states, checksum = file["states"], 0
    if sentences.start == 0:
        attributes = {name: np.asarray(value).tolist() for name, value in file.attrs.items()}
        checksum = zlib.crc32(ascii(attributes).encode())
        for name in sorted(file.keys() - {"states"}):
            checksum = zlib.crc32(file[name][:].tobytes(), checksum)
    step = max(1, _BYTES_AT_ONCE // (states.shape[1] * states.dtype.itemsize))
    for run in layout.runs().values():
        first, stop = run.start + layout.sentence[run].searchsorted(
            [sentences.start, sentences.stop]
        )
        for row in range(first, stop, step):
            checksum = zlib.crc32(states[row : min(row + step, stop)], checksum)
    return checksum


def check_disk(folder: Path, needed: int) -> None:
    """Refuses to go on unless the folder's disk has `needed` bytes free."""
    free = shutil.disk_usage(folder).free
    if needed > free:
        raise UserError(
            f"The caches in {folder} need {needed / 1e9:.2f} GB, and {free / 1e9:.2f} GB are free. "
            "Free some space, lower `size`, or set `cache_dtype: float16`, which needs half."
        )


def extract(
    engine: Engine,
    layout: Layout,
    layers: Sequence[Any],
    start: int = 0,
    sites: Sequence[Site] = (),
    whole: np.ndarray | None = None,
) -> Iterator[int]:
    """Fills `layers`, an array [row, width] each. Yields how many sentences are done.

    It leaves out the first `start` sentences, and those in the mask `whole`.
    """
    runs, lengths = layout.runs().values(), np.diff(layout.bounds)
    due = np.arange(start, len(lengths))
    due = due if whole is None else due[~whole[start:]]
    # The tokens that all sentences begin with are computed once.
    lead = engine.lead(layout.common_start()) if engine.takes_leads and len(due) else None
    skipped = len(lead.ids) if lead else 0

    def computed(
        ids: torch.Tensor, wanted: torch.Tensor | None, after: Lead | None
    ) -> Iterator[torch.Tensor]:
        if sites:
            return map(engine.values(ids, sites, after).__getitem__, sites)
        return engine.states(ids, wanted, after)

    with torch.inference_mode():
        shared = [x[0] for x in computed(engine.indices([lead.ids]), None, None)] if lead else []

    @torch.inference_mode()
    def work(batch: slice) -> None:
        sentences = due[batch]
        ids = layout.ids[layout.bounds[sentences, None] + np.arange(lengths[sentences[0]])]
        stretches = np.split(sentences, 1 + np.flatnonzero(np.diff(sentences) > 1))
        edges = [
            run.start + np.searchsorted(layout.sentence[run], [stretch[0], stretch[-1] + 1])
            for run in runs
            for stretch in stretches
        ]
        rows = np.concatenate([np.arange(*edge) for edge in edges])
        counts = layout.stop[rows] - layout.start[rows]
        offsets = np.cumsum(counts) - counts
        positions = np.repeat(layout.start[rows] - offsets, counts) + np.arange(counts.sum())
        ids = ids[:, skipped:]
        firsts = np.repeat(sentences.searchsorted(layout.sentence[rows]), counts) * ids.shape[1]
        # The lead's tokens come first, and then each sentence's others.
        tokens = engine.indices(positions + firsts * (positions >= skipped))
        wanted = torch.zeros(skipped + ids.size, dtype=torch.bool, device=engine.device)
        wanted[tokens] = True
        bags, passes = (
            engine.indices(offsets),
            computed(engine.indices(ids), wanted[skipped:].view(ids.shape), lead),
        )
        for index, (states, layer) in enumerate(zip(passes, layers, strict=True)):
            table = (
                torch.cat([shared[index], states.flatten(0, 1)])
                if skipped
                else states.flatten(0, 1)
            )
            kept = torch.nn.functional.embedding_bag(tokens, table, bags)
            on_host = kept.cpu().numpy()
            with CLOCK.aside():
                _write(layer, edges, on_host)

    # A row that is only copied from the lead weighs an eighth of a token that is computed.
    copied = int((layout.start < skipped).sum()) // (8 * len(lengths))
    for batch, _ in engine.batches((lengths[due] - skipped + copied).tolist(), work):
        yield int(due[batch.stop - 1]) + 1


def _write(layer: Any, edges: Sequence[np.ndarray], states: np.ndarray) -> None:
    if not np.abs(states).max() <= np.finfo(layer.dtype).max:
        raise UserError(
            f"The model's states are not finite in {layer.dtype}. "
            "Set `cache_dtype: float32` and `precision: float32`."
        )
    states = states.astype(layer.dtype, copy=False)
    for first, stop in edges:
        if first < stop:
            layer[first:stop], states = states[: stop - first], states[stop - first :]
