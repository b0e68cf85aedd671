"""What each result was made from. A record is kept for every output, in the results folder."""

import contextlib
import hashlib
import json
import logging
import platform
import shlex
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import starmap
from pathlib import Path
from typing import NamedTuple

from probegrid.devices import LEASE
from probegrid.errors import UserError
from probegrid.jobs.hashes import file_hash, sha256, stamp, write_whole
from probegrid.jobs.stage import RESULTS, File, Stage

_PACKAGES = (
    "concept_erasure", "h5py", "lemminflect", "matplotlib", "numpy", "openpyxl", "pandas",
    "probegrid", "scipy", "sklearn", "tokenizers", "torch", "transformers", "wordfreq",
)  # fmt: skip


class Record(NamedTuple):
    """A file's key, the key of each of its inputs by path, and the packages' versions behind it.

    An upgrade reruns nothing, so one table may rest on several versions of a package.
    """

    key: str
    inputs: dict[str, str]
    packages: dict[str, list[str]]
    basis: str = ""
    devices: Sequence[str] = ()  # Those on which a model ran for it.
    warnings: Sequence[str] = ()  # Those of its job, and of every job above.
    sha256: str = ""  # Of the file, as its job left it.

    def fits(self, checksum: str) -> bool:
        """Whether a file with that SHA-256 is the one recorded. With none, it cannot be judged."""
        return self.sha256 in ("", checksum)


def read_record(path: Path, results: Path = Path(RESULTS)) -> Record | None:
    """The record of a path such as `results/scores.tsv`, if the folder `results` has one."""
    return _read(results / _place(path))


def _read(place: Path) -> Record | None:
    try:
        return Record(*json.loads(place.read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def is_current(file: File) -> bool:
    """Whether the file was last made under the key that is planned for it, and is not damaged."""
    record = read_record(file.path)
    return record is not None and record.key == file.key and not _differs(file.path, record)


def is_damaged(file: File, since: float = 0) -> bool:
    """Whether the file would be up to date, but no longer has the bytes that its job wrote.

    A failing disk changes bytes and no file time, so only a reading `since` that time counts.
    """
    record = read_record(file.path)
    return record is not None and record.key == file.key and _differs(file.path, record, since)


def _differs(path: Path, record: Record, since: float = 0) -> bool:
    return path.is_file() and not record.fits(file_hash(path, since))


def damage(path: Path) -> str:
    """How a message on a damaged file begins."""
    return f"{path} is damaged or was edited: it lacks the checksum that it was written with."


def write_records(job: Stage, warnings: Sequence[str] = ()) -> None:
    """Records each draft of a job that has just run in this process."""
    files = [file for files in job.inputs.values() for file in files]
    inputs, packages = {file.path.as_posix(): file.key for file in files}, versions(files)
    took = [str(LEASE.placement)] if LEASE.placement else []
    if job.reuses and (earlier := earlier_record(job)):
        packages |= {
            n: sorted({*used, *packages.get(n, [])}) for n, used in earlier.packages.items()
        }
        took += earlier.devices
    basis, used = job.basis if job.reuses else "", sorted({*took, *devices(files)})
    warnings = list(dict.fromkeys([*recorded_warnings(files), *warnings]))
    for output in job.outputs:
        # A file that is keyed by its content may outlive the cause of a warning.
        kept = warnings if output.key == job.key else []
        checksum = sha256(draft) if (draft := job.draft(output)).exists() else ""
        record = json.dumps(Record(output.key, inputs, packages, basis, used, kept, checksum))
        write_whole(RESULTS / _place(output.path), record.encode())


def recorded_warnings(files: Iterable[File]) -> list[str]:
    """What the jobs behind these files warned of, each warning once."""
    records = filter(None, (read_record(file.path) for file in files))
    return list(dict.fromkeys(text for record in records for text in record.warnings))


def shelve(job: Stage, anew: bool = False) -> None:
    """Keeps a job's outputs as its `earlier` ones, if only the stimuli have made them stale.

    Snakemake deletes them before the job starts. With `anew`, nothing is kept.
    """
    record, files = read_record(job.outputs[0].path), [f for f in job.outputs if f.path.exists()]
    if files or anew or not (job.shelf / job.basis).exists():  # Or else the job was cut off.
        shutil.rmtree(job.shelf, ignore_errors=True)
    if files and not anew and record and record.key != job.key and record.basis == job.basis:
        with contextlib.suppress(OSError):  # Not every file system has hard links.
            write_whole(job.shelf / job.basis / "record", json.dumps(record).encode())
            for file in files:
                if (made := read_record(file.path)) and made.key == record.key:
                    job.earlier(file).hardlink_to(file.path)


def discard_damaged(job: Stage) -> None:
    """Deletes the job's `earlier` outputs that fail their records, which stand until it ends."""
    for file in (file for file in job.outputs if job.earlier(file).exists()):
        record = read_record(file.path)
        if not (record and record.sha256 == sha256(job.earlier(file))):
            logging.info("The last %s is damaged, so nothing is taken from it.", file.path)
            job.earlier(file).unlink()


def earlier_record(job: Stage) -> Record | None:
    """The record of the job's `earlier` outputs, if it has any."""
    return _read(job.shelf / job.basis / "record")


def write_planned(files: Iterable[File], hashes: Mapping[str, Mapping[str, str]]) -> None:
    """Keeps the keys that this run plans, and its inputs' hashes, for `check_record`.

    Each study has a file of its own, since several configs may share a results folder.
    """
    keys: dict[str, dict[str, str]] = {}
    for file in files:
        keys.setdefault(file.path.parts[1], {})[file.path.as_posix()] = file.key
    for owner, owned in keys.items():
        write_whole(
            RESULTS / _place(Path(owner)), json.dumps([owned, hashes.get(owner, {})]).encode()
        )


def check_record(path: Path, results: Path) -> None:
    """Raises if the file is damaged, or made from other settings than the last run planned.

    A file that the config no longer makes is judged by the files that it was made from. One with
    no record, as 0.1.0 left them, cannot be judged.
    """
    shown, planned = results / path.relative_to(RESULTS), results / _place(Path(path.parts[1]))
    record, command = read_record(path, results), f"probegrid run {shlex.quote(path.as_posix())}"
    unreadable = UserError(
        f"{shown} cannot be checked, since its record in {planned.parent} is damaged. "
        f"Run `{command}` to make both again."
    )
    if record is None and (results / _place(path)).exists():
        raise unreadable
    if record and not record.fits(_checksum(shown)):
        raise UserError(f"{damage(shown)} Run `{command}` to make it again.")
    if not planned.exists():
        return
    try:
        keys, hashes = json.loads(planned.read_bytes())
    except (ValueError, TypeError):
        raise unreadable from None

    def holds(name: str, key: str) -> bool:
        if name in keys:
            return keys[name] == key
        recorded = read_record(Path(name), results)
        return recorded is None or (
            recorded.key == key and all(starmap(holds, recorded.inputs.items()))
        )

    listed = path.as_posix() in keys
    if record and not holds(path.as_posix(), record.key):
        fix = "Run" if listed else "Put its region, layer and method back in the config, and run"
        raise UserError(
            f"{shown} is stale: the stimuli, settings or code have changed since it was made. "
            f"{fix} `{command}` to make it again."
        )
    if not (record and listed):
        cause = "the config no longer makes it" if record else "it has no record of its inputs"
        logging.warning("%s may come from earlier settings: %s.", shown, cause)
    for name, known in hashes.items():
        if (source := results.parent / name).is_file() and sha256(source) != known:
            logging.warning("%s has changed since the last run, so %s may be stale.", name, shown)


def _checksum(path: Path) -> str:
    """A process reads a large file once, however many of its cells it loads."""
    stamped = stamp(path)
    return _stamped_checksum(path.absolute(), stamped) if stamped else sha256(path)


@cache
def _stamped_checksum(path: Path, stamped: tuple[int, ...]) -> str:
    return sha256(path)


def versions(inputs: Iterable[File]) -> dict[str, list[str]]:
    """The versions of the packages that this process has imported, and that made `inputs`."""
    found = {"python": {platform.python_version()}}
    found |= {name: {_version(name)} for name in _PACKAGES if name in sys.modules}
    for record in filter(None, (read_record(file.path) for file in inputs)):
        for name, used in record.packages.items():
            found.setdefault(name, set()).update(used)
    return {name: sorted(found[name]) for name in sorted(found)}


def devices(files: Iterable[File]) -> list[str]:
    """The devices on which a model ran, for these files or for any that they were made from."""
    records = filter(None, (read_record(file.path) for file in files))
    return sorted({device for record in records for device in record.devices})


def _version(module: str) -> str:
    if version := getattr(sys.modules[module], "__version__", None):
        return str(version)
    from importlib import metadata  # Slow to import, and seldom needed.

    return metadata.version(module)


def _place(path: Path) -> Path:
    return Path("_records", hashlib.sha256(path.as_posix().encode()).hexdigest()[:32])
