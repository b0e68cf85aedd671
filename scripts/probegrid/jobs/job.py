"""What a job is given."""

import logging
import pkgutil
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_SECONDS_BETWEEN_REPORTS = 15


@dataclass(frozen=True)
class Job:
    """Files come by role. Outputs are drafts, which take their real names if the job succeeds.

    `key` is a hash of all that the result depends on, and `scratch` a folder for partial
    progress, which outlives a killed job and is emptied when the key changes.
    """

    key: str
    settings: Mapping[str, Any]
    inputs: Mapping[str, list[Path]]
    outputs: Mapping[str, list[Path]]
    scratch: Path

    def input(self, role: str) -> Path:
        (path,) = self.inputs[role]
        return path

    def output(self, role: str) -> Path:
        (path,) = self.outputs[role]
        return path

    def code(self) -> Any:
        """The registered function that the job is to run."""
        return pkgutil.resolve_name(self.settings["code"])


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
