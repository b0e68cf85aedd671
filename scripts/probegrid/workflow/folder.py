"""The results folder around a run: locking it, tidying it, and saying what it holds at the end."""

import json
import logging
import os
import sys
import tempfile
from collections.abc import Collection, Iterable
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from probegrid.devices import is_held
from probegrid.errors import UserError, full_disk, is_full
from probegrid.jobs.events import SUFFIX, read_events
from probegrid.jobs.hashes import FOLDER
from probegrid.jobs.records import is_current, is_damaged, read_record, shelve, write_planned
from probegrid.jobs.stage import RESULTS, File, Stage
from probegrid.models.commits import record_commits
from probegrid.stages.runs import commits_of
from probegrid.workflow.plan import Plan

_OUTDATED = Path(RESULTS, "_outdated")
_REPORT = Path(RESULTS, "report.html")
_TABLES = ".tsv", ".xlsx"
_BINARY = ".h5", ".npz"
_SECTIONS = "section.json", "behaviour.json", "reading.json"
_MOST_CAUSES, _MOST_FINDINGS = 10, 8


def lock(jobs: Iterable[Stage]) -> list[BaseFileLock]:
    """Locks each study and model that the jobs write to, for as long as the result is kept.

    The system drops a lock when its process ends, however it ends, so nobody ever clears one.
    """
    return lock_owners({owner_of(job) for job in jobs})


def owner_of(job: Stage) -> str:
    """The name of the lock on the job's results, such as `study agreement`."""
    return next((f"{w} {job.place[w]}" for w in ("study", "model") if w in job.place), "summary")


def is_locked(owner: str) -> bool:
    """Whether a run has that lock."""
    path = FOLDER / "locks" / owner
    return path.exists() and is_held(FileLock(path))


def lock_owners(owners: Iterable[str]) -> list[BaseFileLock]:
    """Takes the locks with these names, such as `study agreement`, or says who has one."""
    locks: list[BaseFileLock] = []
    for owner in sorted(owners):
        locks.append(FileLock(FOLDER / "locks" / owner, blocking=False, thread_local=False))
        try:
            locks[-1].acquire()
        except Timeout:
            raise UserError(
                f"another run is making the results of the {owner} in {Path.cwd()}. "
                "Let it end, or work in another folder."
            ) from None
    return locks


def wanted(plan: Plan) -> list[File]:
    """Every final file. Others may be absent, but none is left damaged, and no cache stale."""
    present = (file for file in plan.files.values() if file.path.exists())
    faulty = (
        f for f in present if (not is_current(f) if f.path.suffix == ".h5" else is_damaged(f))
    )
    return [*plan.finals, *faulty]


def record_plan(plan: Plan, held: Iterable[Stage]) -> None:
    """Makes this the plan that results are judged by, but for those that another run is making.

    It is called only once the run can no longer be refused. The run has the locks of `held`.
    """
    owners = {owner_of(job) for job in plan.jobs.values()}
    busy = set(filter(is_locked, owners - set(map(owner_of, held))))
    files = [file for file in plan.files.values() if owner_of(file.maker) not in busy]
    write_planned(files, plan.input_hashes())
    record_commits(commits_of(plan.runs))


def prepare(plan: Plan, due: Collection[Stage], anew: bool = False) -> None:
    """Clears the way for the jobs, and keeps what they can reuse unless they start `anew`."""
    _set_aside(plan)
    _set_damaged_aside(due)
    for job in (job for job in due if job.reuses):
        shelve(job, anew)


def _set_aside(plan: Plan) -> None:
    """Moves the tables and figures that the config no longer asks for to `results/_outdated`.

    It looks only beside this config's own results, since other studies may be another config's.
    """
    folders = {file.path.parent for file in plan.finals}
    folders |= {folder / "figures" for folder in folders}
    found = sorted(
        path for folder in folders for path in folder.glob("*.*") if path not in plan.files
    )
    moved = [path for path in found if read_record(path) and path.resolve() not in plan.user_files]
    for path in moved:
        _move_aside(path)
    if moved:
        count = f"{len(moved)} of the results, such as {moved[0]}"
        _say(f"The config no longer makes {count}. They are now in {_OUTDATED}.")


def _set_damaged_aside(jobs: Iterable[Stage]) -> None:
    """Names the damaged files that these jobs will replace, and keeps those that users can edit."""
    for path in (file.path for job in jobs for file in job.outputs if is_damaged(file)):
        kept = "" if path.suffix in _BINARY else f" The changed file is now {_move_aside(path)}."
        _say(f"{path} is damaged or was edited, so it is made again.{kept}")


def _move_aside(path: Path) -> Path:
    place = _OUTDATED / path.relative_to(RESULTS)
    place.parent.mkdir(parents=True, exist_ok=True)
    return path.replace(place)


def say_where(plan: Plan, targets: Collection[str]) -> None:
    """Repeats the warnings and points to the results, but to none that is stale."""
    present = [file for file in plan.finals if file.path.exists()]
    current = [file.path for file in present if is_current(file)]
    for path in (path for path in current if path.name == "warnings.txt"):
        for text in path.read_text(encoding="utf-8").splitlines():
            _say(f"Warning for {path.parent}: {text}")
    if named := [path for path in map(Path, sorted(targets)) if path in plan.files]:
        _say("Built:", *(f"  {path.absolute()}" for path in named))
    figures = [path for path in current if path.suffix == ".png"]
    stale = [file.path for file in present if not is_current(file)]
    # A folder is named only if nothing in it is stale.
    mixed = {path.parent for path in stale}
    if places := sorted({path if path.parent in mixed else path.parent for path in figures}):
        _say("The figures are in:", *(f"  {place.absolute()}" for place in places))
    for path in current:
        if path.parent == Path(RESULTS) and path.suffix in _TABLES and path not in named:
            _say(f"See also {path.absolute()}")
    if _REPORT in current:
        _say(f"The report is {_REPORT.absolute()}")
    if stale:
        first = min(stale, key=lambda path: len(path.parts))
        _say(
            f"The rest is stale: {len(stale)} files, such as {first}, come from earlier stimuli, "
            "settings or code. Run again with no target to bring them up to date."
        )


def findings(plan: Plan) -> list[str]:
    """Lines with the report's main findings for each study and model that is up to date."""
    files = [file for file in plan.files.values() if file.path.name in _SECTIONS]
    current = [file.path for file in files if file.path.exists() and is_current(file)]
    sections = [json.loads(path.read_bytes()) for path in current]
    sections = [
        section for section in sections if section["headlines"] and not section["untrained"]
    ]
    lines = []
    for section in sections[:_MOST_FINDINGS]:
        lines.append(f"{section['study']}, on {section['model']}: {section['note']}".rstrip())
        room = _MOST_FINDINGS // len(sections) or 1  # It goes to the later questions.
        lines += [f"  {text}" for text in section["headlines"][-room:]]
    if rest := sections[_MOST_FINDINGS:]:
        lines.append(f"The report has the findings of {len(rest)} more.")
    return lines


def say_why(since: float) -> None:
    """Repeats the failed jobs' causes, which may have scrolled away or be on another host."""
    causes = [
        f"A job's log is {file.with_suffix('.log')}\nError in {event.job}: {event.text.strip()}"
        for file in sorted(Path(RESULTS, "_logs").rglob(f"*{SUFFIX}"))
        for event in read_events(file, since)
        if event.level >= logging.ERROR
    ]
    if not causes and _has_no_room():
        causes = [f"Error: {full_disk(Path(RESULTS))}"]
    _say(*causes[:_MOST_CAUSES])


def _has_no_room() -> bool:
    """A full disk keeps a job from logging that it is full. Only a write shows a quota."""
    try:
        with tempfile.TemporaryFile(dir=RESULTS, buffering=0) as file:
            file.write(bytes(2**12))
            os.fsync(file.fileno())
    except OSError as error:
        return is_full(error)
    return False


def _say(*lines: str) -> None:
    sys.stderr.writelines(f"{line}\n" for line in lines)
