"""A cell's examples, read from its layer's cache and cut into the splits."""

from dataclasses import dataclass, replace

import numpy as np

from probegrid.activations.cache import Cache
from probegrid.config.schema import Linear, Mlp
from probegrid.errors import UserError
from probegrid.probes.metrics import Judged, judge, shuffled_labels
from probegrid.probes.probe import Examples, Fit, Probe, Task, read_examples
from probegrid.stimuli.records import SPLITS
from probegrid.tokens.items import Items
from probegrid.usage import keep_freed_memory


@dataclass(frozen=True)
class Cell:
    """`fewest` is the number of training examples in the region that has fewest.

    A region that most items leave empty sets that number for itself alone. With folds, the training
    examples and the test examples are both all that there are.
    """

    items: Items
    task: Task
    test: Examples
    fewest: int

    def labelled(self, by_item: np.ndarray) -> "Cell":
        """The same cell with other labels, given as one for each of the study's items."""
        train, dev = (own.labelled(by_item) for own in (self.task.train, self.task.dev))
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
            others = self.items.for_fitting(fold)[self.test.item]
            task = replace(self.task, train=self.test[others])
            probes[fold] = fit(task)
            parts.append(vars(judge(probes[fold], task, self.test[~others])))
        joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        return whole, probes, Judged(**joined)


def read_cell(
    cache: Cache, items: Items, region: str, options: Linear | Mlp, seed: int, shuffled: bool
) -> Cell:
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
    task = Task(train, dev, len(items.labels), options, seed)
    return Cell(items, task, test, min([len(train), *usual]))
