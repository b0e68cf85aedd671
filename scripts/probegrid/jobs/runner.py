"""Runs one job from a rule's command line, so that no output is ever left half-written.

The line is `SPEC --log LOG --inputs PATHS --outputs PATHS`. It is cut by the counts in the spec,
since a user's file may have any name, even that of an option.
"""

import errno
import importlib
import json
import logging
import os
import shutil
import sys
import threading
import time
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from probegrid.clock import CLOCK
from probegrid.errors import UserError
from probegrid.jobs import packages
from probegrid.jobs.job import Job
from probegrid.memory import peak_mib

_FULL_DISK = ("No space left on device", "Disk quota exceeded", "File too large")
# Only these run on the submitting host. Any other job may be on a node with no network.
_ONLINE = ("probegrid.jobs.download", "probegrid.jobs.fetch_model")


def main() -> None:
    spec, (_, log, _, *paths) = json.loads(sys.argv[1]), map(Path, sys.argv[2:])
    cut = sum(count for _, count in spec["inputs"])
    inputs, outputs = paths[:cut], paths[cut + 1 :]
    _start_logging(spec["title"], log)
    _follow_owner()
    if spec["module"] not in _ONLINE:
        os.environ["HF_HUB_OFFLINE"] = "1"
    scratch = outputs[0].with_name(f".{outputs[0].name}.partial")
    drafts = [scratch / f"{index}-{path.name}" for index, path in enumerate(outputs)]
    job = Job(
        spec["key"],
        spec["settings"],
        _by_role(spec["inputs"], inputs),
        _by_role(spec["outputs"], drafts),
        scratch,
    )
    try:
        start = time.perf_counter()
        _claim(scratch, job.key)
        run = importlib.import_module(spec["module"]).run
        imported = time.perf_counter()
        run(job)
        packages.remember(inputs, outputs)
        for draft, path in zip(drafts, outputs, strict=True):
            draft.replace(path)
        shutil.rmtree(scratch)
    except KeyboardInterrupt:
        sys.exit(130)
    except Exception as error:
        _report(error, scratch)
        sys.exit(1)
    _log_usage(imported - start, time.perf_counter() - imported)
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


def _log_usage(imports: float, work: float) -> None:
    # Snakemake sets this variable to the job's share of the cores.
    threads = os.environ.get("OMP_NUM_THREADS", "")
    usage = {
        "imports_s": imports,
        "work_s": work,
        "mathematics_s": CLOCK.seconds,
        "threads": int(threads) if threads.isdigit() else 1,
        "peak_mib": peak_mib(),
    }
    logging.getLogger("usage").debug(json.dumps(usage))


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
