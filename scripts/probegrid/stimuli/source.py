"""The files that a study's stimuli are read from."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Source:
    """`corpus` names a corpus or a template, and is empty for the user's own files.

    `files` is keyed by role. A role that is a split's name gives the file's sentences that split.
    """

    corpus: str
    files: Mapping[str, Path]

    def __str__(self) -> str:
        return self.corpus or ", ".join(str(path) for path in self.files.values())
