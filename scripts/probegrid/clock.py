"""How much of a job's time is mathematics, as opposed to loading, reading and writing."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager


class Clock:
    def __init__(self) -> None:
        self.seconds, self._running, self._since = 0.0, False, 0.0

    def mathematics(self) -> AbstractContextManager[None]:
        return self._set(running=True)

    def aside(self) -> AbstractContextManager[None]:
        """For loading and writing that happen in the midst of the mathematics."""
        return self._set(running=False)

    def steps(self, steps: Iterator[int]) -> Iterator[int]:
        """Making each step is mathematics, and what the caller does between them is not."""
        while True:
            with self.mathematics():
                step = next(steps, None)
            if step is None:
                return
            yield step

    @contextmanager
    def _set(self, running: bool) -> Iterator[None]:
        before = self._running
        self._switch(running)
        try:
            yield
        finally:
            self._switch(before)

    def _switch(self, running: bool) -> None:
        now = time.perf_counter()
        self.seconds += (now - self._since) * self._running
        self._running, self._since = running, now


CLOCK = Clock()
