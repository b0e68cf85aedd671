"""The parts of a batch on a CPU's cores side by side, in place of each product across them all."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from itertools import pairwise
from threading import Barrier
from typing import TypeVar

import torch

from probegrid.usage import CLOCK

T = TypeVar("T")
# Python runs one thread at a time, so more would wait for it. Each may have several cores.
_MOST_WORKERS = 4
# With fewer, a product spends its time reading the weights, which every worker would do again.
_LEAST_TOKENS = 384


class Crew:
    """Workers that share some `threads`.

    A product on all cores ends with its slowest, and the steps between products use only one.
    Workers meet only at the end of a batch.
    """

    def __init__(self, threads: int = 1) -> None:
        self._threads = threads
        self.size = max(n for n in range(1, _MOST_WORKERS + 1) if threads % n == 0)

    def parts(self, span: slice, tokens: int) -> list[slice]:
        """Returns a part for each worker, or the span whole if it is too small to share evenly.

        Each of its items has so many `tokens`.

        >>> [(part.start, part.stop) for part in Crew(2).parts(slice(3, 12), 100)]
        [(3, 7), (7, 12)]
        """
        each, over = divmod(span.stop - span.start, self.size)
        if each * tokens < _LEAST_TOKENS or (over and each < 4):
            return [span]
        edges = (span.start + each * n + over * n // self.size for n in range(self.size + 1))
        return [slice(*ends) for ends in pairwise(edges)]

    def run(self, works: Sequence[Callable[[], T]]) -> list[T]:
        """Returns each work's result. None is still running when an error is raised."""
        inference, gradients = torch.is_inference_mode_enabled(), torch.is_grad_enabled()

        def timed(work: Callable[[], T]) -> tuple[T, float]:
            before = CLOCK.seconds
            # Torch's modes and the clock belong to the thread.
            with torch.inference_mode(inference), torch.set_grad_enabled(gradients):
                with CLOCK.mathematics():
                    result = work()
                return result, CLOCK.seconds - before

        with CLOCK.aside():
            futures = [_workers(self.size, self._threads).submit(timed, work) for work in works]
            wait(futures)
        done = [future.result() for future in futures]
        CLOCK.add(sum(seconds for _, seconds in done) / self.size)
        return [result for result, _ in done]


@cache
def _workers(size: int, threads: int) -> ThreadPoolExecutor:
    pool, everyone, usual = ThreadPoolExecutor(size), Barrier(size), torch.get_num_threads()

    def start(_: int) -> None:
        torch.get_num_threads()  # A thread's first call takes the process's number, not its own.
        torch.set_num_threads(threads // size)
        everyone.wait()

    list(pool.map(start, range(size)))
    torch.set_num_threads(usual)  # The workers have also set the number for threads to come.
    return pool
