"""The record of the commit that each hub model's name stood for when it was first run."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import safer

from probegrid.errors import UserError
from probegrid.models.hub import newest_commit
from probegrid.models.source import is_folder

COMMITS = Path("results/commits.json")
_COMMIT = re.compile("[0-9a-f]{40}")


def moving_name(source: str, revision: str | None) -> str | None:
    """A model's name in the record. A folder or a commit cannot move, and has none.

    >>> moving_name("some/model", None), moving_name("some/model", "a" * 40)
    ('some/model@main', None)
    """
    fixed = is_folder(source) or _COMMIT.fullmatch(revision or "")
    return None if fixed else f"{source}@{revision or 'main'}"


def read_commits() -> dict[str, str]:
    """Each recorded commit, by `moving_name`."""
    try:
        commits = dict(json.loads(COMMITS.read_bytes()))
        if all(map(_COMMIT.fullmatch, commits.values())):
            return commits
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (ValueError, TypeError):
        pass
    raise UserError(
        f'{COMMITS} is damaged: it should hold entries such as "gpt2@main": "<40 hex digits>". '
        "Mend it, or delete it to take the commits in the hub's cache."
    )


def recorded_revision(source: str, revision: str | None) -> str | None:
    """The commit that is recorded for the model, or else `revision` as it is."""
    name = moving_name(source, revision)
    return read_commits().get(name, revision) if name else revision


def record_commits(commits: Mapping[str, str]) -> None:
    """Add to the record, which keeps the models of other configs."""
    known = read_commits()
    if (merged := {**known, **commits}) != known:
        draft = COMMITS.with_name(f".{COMMITS.name}.partial")
        with safer.open(COMMITS, "w", temp_file=draft, make_parents=True) as file:
            file.write(json.dumps(merged, indent=2, sort_keys=True) + "\n")


def update_commits(models: Iterable[tuple[str, str | None]]) -> Iterator[str]:
    """Record the hub's newest commit of each source and revision, and say what became of each."""
    for source, revision in dict.fromkeys(models):
        if (name := moving_name(source, revision)) is None:
            yield f"{source} is a folder or has a commit as its `revision`, and stays as it is."
            continue
        old, new = read_commits().get(name), newest_commit(source, revision)
        record_commits({name: new})
        if old == new:
            yield f"{name} is at the newest commit already, {new[:12]}."
        else:
            moved = f" It was {old[:12]}, so the next run redoes its results." if old else ""
            yield f"{name} is now commit {new[:12]}.{moved}"
