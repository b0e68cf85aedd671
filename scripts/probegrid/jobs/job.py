"""What a job is given."""

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any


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
