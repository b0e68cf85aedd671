"""A job's time: how much of it is mathematics rather than loading, and how much is left."""

import logging
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

_SECONDS_BETWEEN_REPORTS = 15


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


class Progress:
    """Logs a line now and then, since the bars of parallel jobs would overwrite each other."""

    def __init__(self, total: int, unit: str, done: int = 0) -> None:
        self._total, self._unit, self._first = total, unit, done
        self._start = self._last = time.monotonic()

    def update(self, done: int) -> None:
        now = time.monotonic()
        if now - self._last >= _SECONDS_BETWEEN_REPORTS and self._first < done < self._total:
            self._last = now
            left = round((now - self._start) / (done - self._first) * (self._total - done))
            counts = f"{done:,} of {self._total:,} {self._unit}"
            logging.info("%s, about %d:%02d left", counts, *divmod(left, 60))
