"""What the probe jobs share: reading a cell's examples, and writing its scores."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from probegrid.activations.cache import open_cache
from probegrid.errors import UserError
from probegrid.jobs.job import Job
from probegrid.memory import keep_freed_memory
from probegrid.probes.metrics import Row, shuffled_labels
from probegrid.probes.probe import Examples, Task, read_examples
from probegrid.scores.tidy import Score, write_scores
from probegrid.stimuli.records import SPLITS
from probegrid.tokens.items import Items


@dataclass(frozen=True)
class Cell:
    """`fewest` is the number of training examples in the region that has fewest.

    A region that most items leave empty sets that number for itself alone.
    """

    items: Items
    task: Task
    test: Examples
    fewest: int


def read_cell(job: Job) -> Cell:
    keep_freed_memory()
    settings, items = job.settings, Items.load(job.input("items"))
    region, seed = settings["region"], settings["seed"]
    labels = shuffled_labels(items, seed) if settings["shuffle_labels"] else np.array(items.label)
    splits = {}
    with open_cache(job.input("cache"), settings["layer"], settings["cache_key"]) as cache:
        run, of_row = cache.run(region), cache.items(region)
        for split in SPLITS:
            states, item = read_examples(cache.states, run, of_row, items.in_split(split))
            splits[split] = Examples(states, labels[item], item)
        training = items.in_split("train")
        counts = [int(training[cache.items(other)].sum()) for other in cache.regions]
    for split, least in (("train", 2), ("test", 1)):
        if len(splits[split]) < least:
            raise UserError(
                f"{region} is empty in nearly all of the {split} split, so it cannot be probed. "
                "Leave it out of `regions`, or put a `_` before the column's name."
            )
    task = Task(splits["train"], splits["dev"], len(items.labels), settings["options"], seed)
    usual = [count for count in counts if 2 * count >= training.sum()]
    return Cell(items, task, splits["test"], min([len(task.train), *usual]))


def write_cell(job: Job, rows: Iterable[Row]) -> None:
    cell = [job.settings[key] for key in ("method", "region", "layer")]
    write_scores(job.output("scores"), (Score._make([*cell, *row]) for row in rows))
