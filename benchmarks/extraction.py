"""Extraction against a plain `output_hidden_states` loop that writes the same rows to HDF5.

Both get the same token ids, sorted by length. Loading the model and one warm-up are not timed.
They take turns, and each one's fastest round counts.
"""

import argparse
import tempfile
import time
from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import torch
import transformers
from torch.nn.utils.rnn import pad_sequence

from benchmarks.reporting import at_least, at_most, print_table, print_targets, save
from benchmarks.workspace import FOLDER, Workspace, template_study
from probegrid.activations.cache import writing_caches
from probegrid.activations.extraction import extract
from probegrid.engines.choice import Choice
from probegrid.tokens.items import Items
from probegrid.tokens.layout import Layout

_MODELS = ("distilbert/distilbert-base-cased", "google-bert/bert-base-cased")
_SIZES = (16, 32, 64, 128, 256)


def plain_loop(model: Any, layout: Layout, paths: Sequence[Path], size: int, count: int) -> float:
    """The seconds that the first `count` sentences take. Each row of a pairs study is one token."""
    began = time.perf_counter()
    sentences = torch.from_numpy(layout.ids).long().split(np.diff(layout.bounds).tolist())[:count]
    shape = (len(layout.item), model.config.hidden_size)
    with ExitStack() as stack, torch.inference_mode():
        files = [stack.enter_context(h5py.File(path, "w")) for path in paths]
        datasets = [file.create_dataset("states", shape, "float32") for file in files]
        for start in range(0, count, size):
            batch = list(sentences[start : start + size])
            ids = pad_sequence(batch, batch_first=True)
            mask = pad_sequence([torch.ones_like(own) for own in batch], batch_first=True)
            layers = model(ids, attention_mask=mask, output_hidden_states=True).hidden_states
            for run in layout.runs().values():
                edges = np.searchsorted(layout.sentence[run], [start, start + len(batch)])
                rows = slice(*(run.start + edges))
                for dataset, states in zip(datasets, layers, strict=True):
                    dataset[rows] = states.numpy()[
                        layout.sentence[rows] - start, layout.start[rows]
                    ]
    return time.perf_counter() - began


def ours(files: dict[str, Path], layout: Layout, paths: Sequence[Path], width: int) -> float:
    engine = Choice.load(files["engine"]).start(device="cpu")
    items = Items.load(files["items"])
    discarded = np.empty((len(layout.item), width), np.float32)
    next(extract(engine, layout, [discarded] * len(paths)))  # The warm-up.
    began = time.perf_counter()
    with writing_caches(paths, layout, items, width, "float32", {}) as layers:
        deque(extract(engine, layout, layers), maxlen=0)
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=_MODELS, default=_MODELS[0])
    parser.add_argument("--pairs", type=int, default=1000, help="a fifth of them are test pairs")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    test = arguments.pairs // 5
    workspace = Workspace(arguments.model, template_study("extraction", 4 * test, test))
    card = workspace.run.card
    files = workspace.engine_and_tokens()
    layout = Layout.load(files["layout"])
    count = len(layout.bounds) - 1
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    model = transformers.AutoModel.from_pretrained(card.checkpoint.folder()).eval()
    with tempfile.TemporaryDirectory(dir=FOLDER) as folder:
        trial, theirs, own = (
            [Path(folder, f"{name}{layer}.h5") for layer in range(card.blocks + 1)]
            for name in ("trial", "plain", "ours")
        )
        few = min(count, max(_SIZES))
        plain_loop(model, layout, trial, few, few)
        size = min(_SIZES, key=lambda size: plain_loop(model, layout, trial, size, few))
        plain_times, our_times = [], []
        for _ in range(arguments.rounds):
            plain_times.append(plain_loop(model, layout, theirs, size, count))
            our_times.append(ours(files, layout, own, card.width))
        difference = float(np.max([_difference(*paths) for paths in zip(theirs, own, strict=True)]))
    seconds = {f"plain loop, batch {size}": plain_times, "ours": our_times}
    save("extraction", {"sentences": count, "seconds": seconds, "difference": difference})
    title = f"{card.name}: {count:,} sentences, {len(layout.item):,} rows a layer"
    rows = [(name, min(taken), max(taken), count / min(taken)) for name, taken in seconds.items()]
    print_table(title, ("Contestant", "Fastest round, s", "Slowest round, s", "Sentences/s"), rows)
    print_targets(
        [
            at_least("against the plain loop", min(plain_times) / min(our_times), 1.2),
            at_most("largest difference in a state", difference, 1e-3, ""),
        ]
    )


def _difference(one: Path, other: Path) -> float:
    with h5py.File(one) as first, h5py.File(other) as second:
        return float(np.abs(first["states"][:] - second["states"][:]).max())


if __name__ == "__main__":
    main()
