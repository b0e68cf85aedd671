"""Clearing Snakemake's lock after a kill, but only if its owner is known to be dead."""

import atexit
import contextlib
import json
import os
import shutil
import socket
from pathlib import Path

import psutil

from probegrid.workflow.memo import FOLDER

_LOCKS, _OWNERS = Path(".snakemake/locks"), FOLDER / "owners"


def take_over() -> None:
    """Signs this process in, before Snakemake locks the folder. A clean exit signs it out."""
    with contextlib.suppress(OSError):  # A read-only folder can still be asked for a dry run.
        _OWNERS.mkdir(parents=True, exist_ok=True)
        own = _OWNERS / f"{socket.gethostname()}-{os.getpid()}.json"
        started = psutil.Process().create_time() - psutil.boot_time()
        own.with_suffix(".new").write_text(json.dumps([socket.gethostname(), os.getpid(), started]))
        own.with_suffix(".new").replace(own)
        atexit.register(own.absolute().unlink, missing_ok=True)
        others = {path: _is_alive(path) for path in _OWNERS.glob("*.json") if path != own}
        if others and all(alive is False for alive in others.values()):
            shutil.rmtree(_LOCKS, ignore_errors=True)
        if not any(_LOCKS.glob("*")):
            for path, alive in others.items():
                if not alive:
                    path.unlink(missing_ok=True)


def _is_alive(record: Path) -> bool | None:
    """None for a process on another host, which cannot be seen from here."""
    try:
        host, pid, started = json.loads(record.read_text())
        if host != socket.gethostname():
            return None
        process = psutil.Process(pid)
        same = abs(process.create_time() - psutil.boot_time() - started) < 2
        return same and process.status() != psutil.STATUS_ZOMBIE
    except (FileNotFoundError, ValueError, psutil.NoSuchProcess):
        return False
