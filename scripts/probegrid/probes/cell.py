"""A cell's examples, read from its layer's cache and cut into the splits."""

from dataclasses import dataclass

import numpy as np

from probegrid.activations.cache import Cache
from probegrid.config.schema import Linear, Mlp
from probegrid.errors import UserError
from probegrid.probes.metrics import shuffled_labels
from probegrid.probes.probe import Examples, Task, read_examples
from probegrid.stimuli.records import SPLITS
from probegrid.tokens.items import Items
from probegrid.usage import keep_freed_memory


@dataclass(frozen=True)
class Cell:
    """`fewest` is the number of training examples in the region that has fewest.

    A region that most items leave empty sets that number for itself alone.
    """

    items: Items
    task: Task
    test: Examples
    fewest: int


def read_cell(
    cache: Cache, items: Items, region: str, options: Linear | Mlp, seed: int, shuffled: bool
) -> Cell:
    """One region's examples, with the items' labels or, if `shuffled`, a permutation of them."""
    keep_freed_memory()
    labels = shuffled_labels(items, seed) if shuffled else np.array(items.label)
    run, of_row = cache.run(region), cache.items(region)
    read = (read_examples(cache.states, run, of_row, items.in_split(split)) for split in SPLITS)
    train, dev, test = (Examples(states, labels[item], item) for states, item in read)
    if len(train) < 2 or not len(test):
        raise UserError(
            f"{region} is empty in nearly all of the {'test' if len(train) > 1 else 'train'} "
            "split, so it cannot be probed. Leave it out of `regions`, or put a `_` before the "
            "column's name."
        )
    training = items.in_split("train")
    counts = [int(training[cache.items(other)].sum()) for other in cache.regions]
    usual = [count for count in counts if 2 * count >= training.sum()]
    task = Task(train, dev, len(items.labels), options, seed)
    return Cell(items, task, test, min([len(train), *usual]))
