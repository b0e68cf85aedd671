"""What a job uses: how much of its time is mathematics, how much is left, and its memory."""

import ctypes
import logging
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from pathlib import Path

_SECONDS_BETWEEN_REPORTS = 15
_PHASE = ContextVar("phase", default=(0.0, 1.0))


@contextmanager
def captured_warnings(shown: bool = True) -> Iterator[list[str]]:
    """A list that is given each warning on stimuli or results that is logged inside the block."""
    warnings: list[str] = []

    def keep(record: logging.LogRecord) -> bool:
        # An engine warns of the machine, and its results are the same.
        if record.levelno == logging.WARNING and Path(record.pathname).parent.name != "engines":
            warnings.extend({record.getMessage()} - {*warnings})
            return shown
        return True

    logging.root.addFilter(keep)
    try:
        yield warnings
    finally:
        logging.root.removeFilter(keep)


class Clock:
    """Counts the `seconds` of mathematics, as opposed to loading, reading and writing."""

    def __init__(self) -> None:
        self.seconds, self._running, self._since = 0.0, False, 0.0

    def mathematics(self) -> AbstractContextManager[None]:
        """Counts the time inside the block."""
        return self._set(running=True)

    def aside(self) -> AbstractContextManager[None]:
        """Stops the count, for loading and writing in the midst of the mathematics."""
        return self._set(running=False)

    def steps(self, steps: Iterator[int]) -> Iterator[int]:
        """Yields the steps, counting the time that makes them but not the time between them."""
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
        """Notes how many are done, and logs it with the time left if a line is due."""
        now = time.monotonic()
        if now - self._last >= _SECONDS_BETWEEN_REPORTS and self._first < done < self._total:
            self._last = now
            left = round((now - self._start) / (done - self._first) * (self._total - done))
            counts = f"{done:,} of {self._total:,} {self._unit}"
            start, stop = _PHASE.get()
            share = {"done": start + (stop - start) * done / self._total}
            logging.info("%s, about %d:%02d left", counts, *divmod(left, 60), extra=share)


@contextmanager
def phase(index: int, costs: Sequence[float]) -> Iterator[None]:
    """Within it, a `Progress` tells of one of a job's phases, which have these relative costs."""
    start, stop = (sum(costs[:end]) / sum(costs) for end in (index, index + 1))
    token = _PHASE.set((start, stop))
    logging.info("phase %d of %d", index + 1, len(costs), extra={"done": start})
    try:
        yield
    finally:
        _PHASE.reset(token)


def keep_freed_memory() -> None:
    """Stops glibc from returning each large array's pages, which every batch would fault in."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "mallopt"):
        trim_threshold, mmap_threshold = -1, -3
        libc.mallopt(trim_threshold, 2**28)
        libc.mallopt(mmap_threshold, 2**25)


def peak_mib() -> float:
    """The most memory that this process has held, in MiB."""
    if sys.platform == "linux":  # There `ru_maxrss` starts at the peak of the parent process.
        return int(Path("/proc/self/status").read_bytes().split(b"VmHWM:")[1].split()[0]) / 2**10
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
