"""The versions of the packages that each file was made with, handed down from job to job.

An upgrade reruns nothing, so one table may rest on several versions of a package.
"""

import contextlib
import hashlib
import json
import platform
import sys
from collections.abc import Iterable
from pathlib import Path

from probegrid.workflow.stages import RESULTS

_MODULES = (
    "concept_erasure", "h5py", "lemminflect", "matplotlib", "numpy", "openpyxl", "pandas",
    "probegrid", "scipy", "sklearn", "tokenizers", "torch", "transformers",
)  # fmt: skip


def used(inputs: Iterable[Path]) -> dict[str, list[str]]:
    """What this process has imported, and all that its inputs were made with."""
    found = {("python", platform.python_version())}
    found |= {(name, _version(name)) for name in _MODULES if name in sys.modules}
    for path in inputs:
        with contextlib.suppress(FileNotFoundError):  # No job made the user's own files.
            kept = json.loads(_record(path).read_text(encoding="utf-8"))
            found |= {(name, version) for name, own in kept.items() for version in own}
    versions: dict[str, list[str]] = {}
    for name, version in sorted(found):
        versions.setdefault(name, []).append(version)
    return versions


def remember(inputs: Iterable[Path], outputs: Iterable[Path]) -> None:
    text = json.dumps(used(inputs))
    for record in map(_record, outputs):
        record.parent.mkdir(parents=True, exist_ok=True)
        record.with_suffix(".new").write_text(text, encoding="utf-8")
        record.with_suffix(".new").replace(record)


def _version(module: str) -> str:
    if version := getattr(sys.modules[module], "__version__", None):
        return str(version)
    from importlib import metadata  # Slow to import, and seldom needed.

    return metadata.version(module)


def _record(path: Path) -> Path:
    return Path(RESULTS, "_packages", hashlib.sha256(bytes(path)).hexdigest()[:32])
