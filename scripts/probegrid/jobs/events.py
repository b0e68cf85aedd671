"""What a running job tells its run: how far it is, its warnings, and why it failed.

They are JSON lines in a file beside the job's log, since the job may be on another host.
"""

import contextlib
import json
import logging
from pathlib import Path
from typing import NamedTuple

SUFFIX = ".events"


class Event(NamedTuple):
    """A record of a job's log. `done` is the share of its work, if the record tells that."""

    level: int
    text: str
    done: float | None
    job: str


class EventFile(logging.FileHandler):
    """Writes the events of the job with this title. A job with none leaves no file."""

    def __init__(self, log: Path, title: str) -> None:
        log.with_suffix(SUFFIX).unlink(missing_ok=True)
        super().__init__(log.with_suffix(SUFFIX), encoding="utf-8", delay=True)
        self._title = title
        self.addFilter(lambda record: record.levelno >= logging.WARNING or hasattr(record, "done"))

    def format(self, record: logging.LogRecord) -> str:
        done = getattr(record, "done", None)
        return json.dumps(Event(record.levelno, record.getMessage(), done, self._title))


def read_events(log: Path, since: float) -> list[Event]:
    """Returns the events beside a log, if any were written since that time."""
    events = []
    # The file may not be there yet, or its last line not yet whole.
    with contextlib.suppress(OSError, ValueError):
        if (path := log.with_suffix(SUFFIX)).stat().st_mtime >= since:
            for line in path.read_bytes().splitlines():
                events.append(Event(*json.loads(line)))
    return events
