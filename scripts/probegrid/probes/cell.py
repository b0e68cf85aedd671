"""A cell's examples, read from its layer's cache and cut into the splits."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import safer

from probegrid.activations.cache import Cache
from probegrid.errors import UserError
from probegrid.probes.metrics import (
    Judged,
    Row,
    codelength_rows,
    held_out_rows,
    judge,
    online_code,
    shuffled_labels,
    shuffles,
    training_rows,
)
from probegrid.probes.probe import Examples, Fit, Probe, ProbeTraining, Store, read_examples
from probegrid.stimuli.records import SPLITS
from probegrid.tokens.items import Items
from probegrid.usage import CLOCK, Progress, keep_freed_memory


@dataclass(frozen=True)
class Dataset:
    """`fewest` is the number of training examples in the region that has fewest.

    A region that most items leave empty sets that number for itself alone. With folds, the training
    examples and the test examples are both all that there are.
    """

    items: Items
    task: ProbeTraining
    test: Examples
    fewest: int

    def labelled(self, by_item: np.ndarray) -> "Dataset":
        """The same cell with other labels, given as one for each of the study's items."""
        train, dev = (examples.labelled(by_item) for examples in (self.task.train, self.task.dev))
        task = replace(self.task, train=train, dev=dev)
        return replace(self, task=task, test=self.test.labelled(by_item))

    def probe(self, fit: Fit) -> tuple[Probe, dict[int, Probe], Judged]:
        """The probe of all training examples, each fold's probe, and the test examples' outcomes.

        With folds, an example is judged by its fold's probe, which is fitted on the other folds.
        """
        whole = fit(self.task)
        if not self.items.fold:
            return whole, {}, judge(whole, self.task, self.test)
        probes, parts = {}, []
        for fold in self.items.folds():
            task = replace(self.task, train=self.test[self.items.for_fitting(fold)[self.test.item]])
            held_out = self.test[np.array(self.items.fold)[self.test.item] == fold]
            probes[fold] = fit(task)
            parts.append(vars(judge(probes[fold], task, held_out)))
        joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return whole, probes, Judged(**joined)


def read_cell(
    cache: Cache, items: Items, region: str, options: object, seed: int, shuffled: bool
) -> Dataset:
    """One region's examples, with the items' labels or, if `shuffled`, a permutation of them."""
    keep_freed_memory()
    labels = shuffled_labels(items, seed) if shuffled else np.array(items.label)
    run, of_row = cache.run(region), cache.items(region)
    read = (read_examples(cache.states, run, of_row, items.in_split(split)) for split in SPLITS)
    train, dev, test = (Examples(states, labels[item], item) for states, item in read)
    train = test if items.fold else train
    fitted_on = (items.for_fitting(fold)[of_row].sum() for fold in items.folds())
    least = min(fitted_on, default=len(train))
    if least < 2 or not len(test):
        raise UserError(
            f"{region} is empty in nearly all of the {'test' if least > 1 else 'train'} "
            "split, so it cannot be probed. Leave it out of `regions`, or put a `_` before the "
            "column's name."
        )
    training = items.for_fitting()
    counts = [int(training[cache.items(other)].sum()) for other in cache.regions]
    usual = [count for count in counts if 2 * count >= training.sum()]
    task = ProbeTraining(train, dev, len(items.labels), options, seed)
    return Dataset(items, task, test, min([len(train), *usual]))


def fit_rows(cell: Dataset, fit: Fit, probe_file: Store, outcomes_file: Store) -> list[Row]:
    """Fits and saves the probes and their outcomes, and returns the rows of their scores."""
    with CLOCK.mathematics():
        probe, folds, judged = cell.probe(fit)
        rows = [*held_out_rows(judged, cell.items)]
        rows += training_rows(probe, cell.task, cell.items)
    probe.save(probe_file, folds, cell.items.labels)
    judged.save(outcomes_file)
    return rows


def code_rows(cell: Dataset, fit: Fit, count: int, journal: Path | None = None) -> list[Row]:
    """The rows of the online code over `count` shuffles. It resumes from a `journal`."""
    costs, start = np.zeros(len(cell.task.train)), 0
    if journal and journal.exists():
        with np.load(journal) as saved:
            costs, start = saved["costs"], int(saved["done"])
    progress = Progress(count, "shuffles", start)
    for done, order in enumerate(shuffles(cell.task, cell.fewest, count)[start:], start + 1):
        with CLOCK.mathematics():
            costs[order] += online_code(fit, cell.task, order) / count
        if journal:
            with safer.open(journal, "wb", temp_file=True) as file:
                np.savez(file, costs=costs, done=done)
            progress.update(done)
    with CLOCK.mathematics():
        return list(codelength_rows(costs, cell.task, cell.fewest, cell.items))
