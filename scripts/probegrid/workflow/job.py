"""The process that runs one job: its spec and its log, and outputs that are whole or absent."""

import contextlib
import json
import logging
import os
import pkgutil
import shutil
import sys
import threading
import time
from pathlib import Path

import psutil
from pydantic import TypeAdapter

from probegrid.errors import FULL_DISK_STATUS, UserError, disk_fault, is_full
from probegrid.jobs.events import EventFile
from probegrid.jobs.hashes import FOLDER, is_whole_archive, write_whole
from probegrid.jobs.records import (
    damage,
    discard_damaged,
    is_damaged,
    read_record,
    write_records,
)
from probegrid.jobs.stage import Stage, once
from probegrid.usage import CLOCK, captured_warnings, peak_mib

_adapter = once(TypeAdapter)


def spec_path(job: Stage) -> Path:
    """The file in which a job is handed its fields."""
    return FOLDER / "specs" / f"{job.name}-{job.key}.json"


def write_spec(job: Stage) -> None:
    """Writes the job's fields as JSON. With the time in it, no two runs write the same bytes."""
    fields = _adapter(type(job)).dump_python(job, mode="json")
    spec = {"planned": time.time(), "key": job.key, "fields": fields}
    spec["basis"] = job.basis if job.reuses else ""
    write_whole(spec_path(job), json.dumps(spec).encode())


def read_spec(stage: type[Stage], path: Path) -> Stage:
    """The job that `write_spec` wrote, with the key that it was planned under."""
    spec = json.loads(path.read_bytes())
    job: Stage = _adapter(stage).validate_json(json.dumps(spec["fields"]))
    vars(job).update(key=spec["key"], basis=spec["basis"])
    return job


def execute(job: Stage, planned: float = 0) -> None:
    """Runs the job in this process, and gives its outputs their names and records.

    Each input is held to its checksum, by this job or by another since the run was `planned`.
    """
    if not (job.scratch / job.key).exists():  # Progress counts only under the same key.
        shutil.rmtree(job.scratch, ignore_errors=True)
        job.scratch.mkdir(parents=True)
        (job.scratch / job.key).touch()
    try:
        _check_inputs(job, planned)
        if job.reuses:
            discard_damaged(job)
        if not is_whole_archive(job.journal):
            job.journal.unlink(missing_ok=True)
        with captured_warnings() as warnings:
            job.run()
        _check_inputs(job, planned)
        for output in job.outputs:  # An old file must never stand beside a new record.
            output.path.unlink(missing_ok=True)
        write_records(job, warnings)
        for output in job.outputs:
            output.path.parent.mkdir(parents=True, exist_ok=True)
            job.draft(output).replace(output.path)
    except BaseException:
        if not job.journal.exists():
            shutil.rmtree(job.scratch, ignore_errors=True)
        raise
    shutil.rmtree(job.scratch)
    shutil.rmtree(job.shelf, ignore_errors=True)


def _check_inputs(job: Stage, planned: float) -> None:
    job.verify()
    for file in (file for files in job.inputs.values() for file in files):
        if is_damaged(file, since=planned):
            raise UserError(f"{damage(file.path)} Run the same command again, which remakes it.")
        if not (record := read_record(file.path)) or record.key != file.key:
            raise UserError(
                f"{file.path} is not the file that this run planned with: another run has made it "
                "from other settings. Let that run end, and run again."
            )


def main() -> None:
    """Runs `run_job.py MODULE:STAGE SPEC LOG`, and ends the process."""
    _follow_owner()
    os._exit(run_job(*sys.argv[1:]))  # Tearing down torch would take up to a second.


def run_job(name: str, spec: str, log: str) -> int:
    """Runs the job as the last thing that this process does, and returns its exit status."""
    start = time.perf_counter()
    job = read_spec(pkgutil.resolve_name(name), Path(spec))
    if not job.local:  # A node may have no network.
        os.environ["HF_HUB_OFFLINE"] = "1"
        if constants := sys.modules.get("huggingface_hub.constants"):  # It has read that already.
            vars(constants)["HF_HUB_OFFLINE"] = True
    try:
        _start_logging(job.title, Path(log))
        execute(job, planned=Path(spec).stat().st_mtime)
        # Snakemake sets this variable to the job's share of the cores.
        threads = os.environ.get("OMP_NUM_THREADS", "")
        usage = {"work_s": time.perf_counter() - start, "mathematics_s": CLOCK.seconds}
        usage |= {"threads": int(threads) if threads.isdigit() else 1, "peak_mib": peak_mib()}
        usage["cpu_s"] = time.process_time()
        logging.getLogger("usage").debug(json.dumps(usage))
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        _report(error)
        return FULL_DISK_STATUS if is_full(error) else 1
    finally:
        logging.shutdown()
        with contextlib.suppress(OSError):
            sys.stdout.flush()
    return 0


def _report(error: Exception) -> None:
    if message := str(error) if isinstance(error, UserError) else disk_fault(error):
        logging.error("%s", message)
    else:
        logging.exception("%s: %s", type(error).__name__, error)


def _start_logging(title: str, log: Path) -> None:
    screen, file = logging.StreamHandler(), logging.FileHandler(log, "w", encoding="utf-8")
    screen.setLevel(logging.INFO)
    layout = "%(levelname)s " + title.replace("%", "%%") + ": %(message)s"
    handlers: list[logging.Handler] = [screen, file, EventFile(log, title)]
    logging.basicConfig(level=logging.INFO, format=layout, handlers=handlers)
    logging.raiseExceptions = False  # A full disk stops the log too.
    logging.getLogger("usage").setLevel(logging.DEBUG)
    for chatty in ("httpx", "httpx2", "fontTools", "matplotlib"):
        logging.getLogger(chatty).setLevel(logging.ERROR)


def _follow_owner() -> None:
    """Ends the job if its Snakemake is killed, or it would race the run that resumes."""
    owner = int(os.environ.get("PROBEGRID_OWNER", 0))

    def follow() -> None:
        while psutil.pid_exists(owner):
            time.sleep(0.2)
        os._exit(1)

    if owner:
        threading.Thread(target=follow, daemon=True).start()
