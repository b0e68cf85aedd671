"""A run's one line of progress, and its jobs' warnings as they come."""

import contextlib
import logging
import os
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TextIO

from tqdm import tqdm

from probegrid.cli.forecast import Forecast, Work
from probegrid.jobs.events import read_events
from probegrid.jobs.stage import RESULTS, Stage

_SECONDS_BETWEEN_DRAWINGS = 0.5
# Where a line cannot be redrawn, there is one for each tenth of the work, or after a long silence.
_STEPS, _LEAST_SECONDS, _MOST_SECONDS = 10, 5, 600
_MOST_WARNINGS = 6


class Display:
    """Shows the jobs' progress on `screen` until it is closed. Any thread may call it."""

    def __init__(self, screen: TextIO, jobs: Mapping[int, Stage]) -> None:
        self.warnings: list[str] = []
        self._screen, self._forecast = screen, Forecast(jobs, time.monotonic())
        self._redraws = screen.isatty() and os.environ.get("TERM") != "dumb"
        self._bar = tqdm(
            total=1,
            file=screen,
            disable=not self._redraws,
            leave=False,
            dynamic_ncols=self._redraws and os.get_terminal_size(screen.fileno()).columns > 0,
            ncols=80,
            nrows=24,
            bar_format="|{bar:20}| {desc}",
        )
        self._logs: dict[int, Path] = {}  # Of the jobs that are running.
        self._failed: set[int] = set()
        self._step, self._printed, self._since = -1, time.monotonic() - _LEAST_SECONDS, time.time()
        self._lock, self._closed = threading.RLock(), threading.Event()
        threading.Thread(target=self._follow, daemon=True).start()

    def start(self, number: int, threads: int, log: Path) -> None:
        """Notes that a job has started, or started again."""
        with self._lock:
            self._forecast.work[number], self._logs[number] = Work(threads, time.monotonic()), log
            self._failed.discard(number)
            if self._step < 0:
                self._draw()

    def finish(self, number: int, failed: bool = False) -> None:
        """Notes that a job has ended."""
        with self._lock:
            self._failed |= {number} if failed else set()
            if number in self._logs:
                self._read(number)
                self._forecast.advance(number, 1, time.monotonic())
                del self._logs[number]

    def say(self, lines: str) -> None:
        """Shows some lines above the progress."""
        with self._lock:
            self._write(lines)

    def warn(self, line: str) -> None:
        """Shows a warning above the progress, once. After a few, the rest stay in the logs."""
        with self._lock:
            if line not in self.warnings and len(self.warnings) < _MOST_WARNINGS:
                self.warnings.append(line)
                self._write(f"{line}\n")

    def close(self) -> None:
        """Takes the progress off the screen."""
        with self._lock:
            self._closed.set()
            self._bar.close()

    def _follow(self) -> None:
        while not self._closed.wait(_SECONDS_BETWEEN_DRAWINGS):
            with self._lock:
                for number in self._logs:
                    self._read(number)
                if not self._closed.is_set():
                    self._draw()

    def _read(self, number: int) -> None:
        events = read_events(self._logs[number], self._since - 1)
        for share in [event.done for event in events if event.done][-1:]:
            self._forecast.advance(number, share, time.monotonic())
        place = self._forecast.jobs[number].place
        names = [place[wildcard] for wildcard in ("study", "model") if wildcard in place]
        owner = "/".join([RESULTS, *names] if "study" in place else names or [RESULTS])
        for warning in (event.text for event in events if event.level == logging.WARNING):
            self.warn(f"Warning for {owner}: {warning}")

    def _draw(self) -> None:
        now, share = time.monotonic(), self._forecast.share()
        step, silence = int(share * _STEPS), now - self._printed
        due = (step > self._step and silence >= _LEAST_SECONDS) or silence >= _MOST_SECONDS
        if not ((self._redraws or due) and (stage := self._forecast.stage())):
            return
        left = self._forecast.seconds_left(now)
        parts = f"{int(100 * share):3}%", "" if left is None else f"{duration(left)} left", stage
        line = "  ".join(filter(None, parts))
        line += f"  ({len(self._failed)} failed)" if self._failed else ""
        self._step, self._printed = step, now
        if self._redraws:
            self._bar.n = share
            self._bar.set_description_str(line)
        else:
            self._write(f"{line}\n")

    def _write(self, text: str) -> None:
        with contextlib.suppress(OSError):  # A closed pipe is no reason to lose the run.
            self._bar.write(text, self._screen, end="")
            self._screen.flush()


def duration(seconds: float) -> str:
    """A time as roughly as it can be foretold.

    >>> [duration(seconds) for seconds in (0, 42, 100, 7500)]
    ['about 5 s', 'about 45 s', 'about 2 min', 'about 2 h 5 min']
    """
    if seconds < 85:
        return f"about {5 * int(seconds // 5 + 1)} s"
    hours, minutes = divmod(max(2, round(seconds / 60)), 60)
    return f"about {hours} h {minutes} min" if hours else f"about {minutes} min"
