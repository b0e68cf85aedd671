"""Several batches on their way through a model together, so that a weight is read once for all."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

import torch
from greenlet import getcurrent, greenlet
from torch import Tensor

T = TypeVar("T")
# A block, and then whatever orders the steps within it.
Step = tuple[int, ...]


class _Wait(NamedTuple):
    step: Step
    product: Callable[..., Tensor] | None = None
    rows: Sequence[Tensor] = ()


class Lockstep:
    """Puts the blocks in the outer loop, around code that takes one batch through all of them.

    Each batch is a coroutine that pauses where it needs other weights. The lowest step that any
    batch waits for goes next. Only one batch computes at a time.
    """

    def __init__(self) -> None:
        self._waiting: dict[greenlet, _Wait] = {}
        self._step: Step = (-1,)
        self._alone = False

    def run(self, works: Sequence[Callable[[], T]]) -> list[T]:
        """Returns each work's result. Several run without gradients."""
        if len(works) == 1:
            return [works[0]()]
        tasks, results = [greenlet(work) for work in works], {}
        self._waiting = dict.fromkeys(tasks, _Wait((-1,)))
        # Torch's modes belong to the thread, so all the coroutines must be in the same one.
        with torch.inference_mode():
            try:
                while self._waiting:
                    self._step = min(wait.step for wait in self._waiting.values())
                    due = {t: wait for t, wait in self._waiting.items() if wait.step == self._step}
                    for task, given in zip(due, _multiplied([*due.values()]), strict=True):
                        results[task] = task.switch(*given)
                        if task.dead:
                            del self._waiting[task]
            finally:
                self._waiting = {}
                for task in tasks:
                    task.throw()
        return [results[task] for task in tasks]

    def wait_for(self, block: int) -> None:
        """Returns when it is that block's turn."""
        if (task := getcurrent()) in self._waiting and (block,) != self._step and task.parent:
            self._waiting[task] = _Wait((block,))
            task.parent.switch()

    def joined(self, step: Step, product: Callable[..., Tensor], *rows: Tensor) -> Tensor:
        """Returns `product(*rows)`, computed in one with all other batches' at that step."""
        task = getcurrent()
        if self._alone or len(self._waiting) < 2 or task not in self._waiting or not task.parent:
            return product(*rows)
        self._waiting[task] = _Wait(step, product, rows)
        return task.parent.switch()

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Joins no product meanwhile, so that other batches find shared work done."""
        self._alone = True
        try:
            yield
        finally:
            self._alone = False


def _multiplied(waits: Sequence[_Wait]) -> list[tuple[Tensor, ...]]:
    """What each batch that waits at one step goes on with."""
    if (product := waits[0].product) is None:
        return [()] * len(waits)
    rows = map(torch.cat, zip(*(wait.rows for wait in waits), strict=True))
    found = product(*(rows if waits[1:] else waits[0].rows))
    return [(part,) for part in found.split([len(wait.rows[0]) for wait in waits])]
