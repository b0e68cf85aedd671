"""What parsing the Snakefile remembers between runs, so that it stays quick."""

import contextlib
import hashlib
import json
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from probegrid.errors import UserError

FOLDER = Path(".snakemake/probegrid")
# A file changed twice within one tick of a coarse clock would keep its times.
_SETTLED_SECONDS = 2


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def remembered(key: Any, compute: Callable[[], Any]) -> Any:
    """`compute()`, as JSON, kept under `key`. Failing to keep it costs only time."""
    path = FOLDER / "memo" / digest(key)
    with contextlib.suppress(OSError, ValueError):
        return json.loads(path.read_text(encoding="utf-8"))
    text = json.dumps(compute())
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(f".{os.getpid()}")
        draft.write_text(text, encoding="utf-8")
        draft.replace(path)
    return json.loads(text)


def file_hash(path: Path) -> str:
    """The SHA-256 of the content. The status-change time, which nobody can set, guards the memo."""

    def compute() -> str:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    try:
        status = path.stat()
        if time.time() - status.st_ctime < _SETTLED_SECONDS:
            return compute()
        times = status.st_mtime_ns, status.st_ctime_ns
        return remembered([str(path.absolute()), status.st_ino, status.st_size, times], compute)
    except OSError as error:
        raise UserError(
            f"{path} cannot be read: {error.strerror}. Check the path, "
            f"which is relative to {Path.cwd()}."
        ) from None


def files_hash(paths: Sequence[Path]) -> str:
    return digest({path.name: file_hash(path) for path in paths})
