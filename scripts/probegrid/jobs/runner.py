"""Runs one job from a rule's command line, so that no output is ever left half-written."""

import argparse
import errno
import importlib
import json
import logging
import os
import resource
import shutil
import sys
import threading
import time
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from probegrid.errors import UserError
from probegrid.jobs.job import Job

_FULL_DISK = ("No space left on device", "Disk quota exceeded", "File too large")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spec", type=json.loads)
    parser.add_argument("--log", type=Path, required=True)
    parser.add_argument("--inputs", type=Path, nargs="*", default=[])
    parser.add_argument("--outputs", type=Path, nargs="+", required=True)
    arguments = parser.parse_args()
    spec, outputs = arguments.spec, arguments.outputs
    _start_logging(spec["title"], arguments.log)
    _follow_owner()
    scratch = outputs[0].with_name(f".{outputs[0].name}.partial")
    drafts = [scratch / f"{index}-{path.name}" for index, path in enumerate(outputs)]
    inputs = _by_role(spec["inputs"], arguments.inputs)
    job = Job(
        spec["title"],
        spec["key"],
        spec["settings"],
        inputs,
        _by_role(spec["outputs"], drafts),
        scratch,
    )
    try:
        start = time.perf_counter()
        _claim(scratch, job.key)
        run = importlib.import_module(spec["module"]).run
        imported = time.perf_counter()
        run(job)
        for draft, path in zip(drafts, outputs, strict=True):
            draft.replace(path)
        shutil.rmtree(scratch)
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        _report(error, scratch)
        sys.exit(1)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1024 if sys.platform == "darwin" else 1
    )
    usage = {"imports_s": imported - start, "work_s": time.perf_counter() - imported}
    logging.getLogger("usage").debug(json.dumps(usage | {"peak_mib": peak / 1024}))
    # Tearing down torch takes up to a second, and everything has been written.
    logging.shutdown()
    os._exit(0)


def _by_role(counts: Sequence[tuple[str, int]], paths: Sequence[Path]) -> dict[str, list[Path]]:
    remaining = iter(paths)
    return {role: list(islice(remaining, count)) for role, count in counts}


def _claim(scratch: Path, key: str) -> None:
    """Partial progress is kept only if it was made under the same key."""
    if not (scratch / key).exists():
        shutil.rmtree(scratch, ignore_errors=True)
        scratch.mkdir(parents=True)
        (scratch / key).touch()


def _report(error: Exception, scratch: Path) -> None:
    shutil.rmtree(scratch, ignore_errors=True)
    causes = [error, error.__context__]
    full = any(getattr(cause, "errno", None) == errno.ENOSPC for cause in causes)
    if isinstance(error, UserError):
        logging.error("%s", error)
    elif full or any(sign in str(cause) for sign in _FULL_DISK for cause in causes):
        logging.error(
            "the disk that holds %s is full, and this job kept nothing. "
            "Free some space and run again.",
            scratch.parent,
        )
    else:
        logging.exception("%s: %s", type(error).__name__, error)


def _start_logging(title: str, log: Path) -> None:
    screen, file = logging.StreamHandler(), logging.FileHandler(log, "w", encoding="utf-8")
    screen.setLevel(logging.INFO)
    layout = "%(levelname)s " + title.replace("%", "%%") + ": %(message)s"
    logging.basicConfig(level=logging.INFO, format=layout, handlers=[screen, file])
    logging.raiseExceptions = False  # A full disk stops the log too.
    logging.getLogger("usage").setLevel(logging.DEBUG)
    for chatty in ("httpx", "httpx2", "fontTools", "matplotlib"):
        logging.getLogger(chatty).setLevel(logging.ERROR)


def _follow_owner() -> None:
    """Ends the job if its Snakemake is killed, or it would race the run that resumes."""
    owner = int(os.environ.get("PROBEGRID_OWNER", 0))

    def follow() -> None:
        while True:
            try:
                os.kill(owner, 0)
            except ProcessLookupError:
                os._exit(1)
            time.sleep(0.2)

    if owner:
        threading.Thread(target=follow, daemon=True).start()
