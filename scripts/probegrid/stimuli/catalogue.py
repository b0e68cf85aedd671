"""The corpora that a study can name, and where their files come from."""

import gzip
import hashlib
import uuid
import zlib
from dataclasses import dataclass
from functools import cache
from http.client import HTTPException
from importlib.resources import files
from pathlib import Path
from time import sleep
from typing import BinaryIO
from urllib.error import HTTPError, URLError
from urllib.request import urlopen

import yaml

from probegrid.errors import UserError

TIMEOUT_SECONDS = 30
PAUSES_SECONDS = (1, 3, 9)
_BLOCK = 1 << 20
# Other refusals of the 400s would only be repeated.
_PASSING_REFUSALS = (408, 429)


@dataclass(frozen=True)
class RemoteFile:
    """`path` is relative to a corpora folder. A hash that is not known is empty."""

    path: str
    url: str
    sha256: str = ""
    git_blob: str = ""


@dataclass(frozen=True)
class NamedCorpus:
    """`files` is keyed by role. `stand_in` labels the figures of a corpus that replaces another."""

    kind: str
    files: dict[str, RemoteFile]
    stand_in: str = ""


def named_corpus(name: str, kind: str) -> NamedCorpus:
    """The corpus `name`, which must suit a study of this kind.

    >>> named_corpus("senteval/tree_depth", "sentences").files["table"].path
    'senteval/tree_depth.txt'
    """
    catalogue = _catalogue()
    corpus = catalogue.get(name)
    if corpus and corpus.kind == kind:
        return corpus
    cause = (
        f"The corpus {name} is for `kind: {corpus.kind}`"
        if corpus
        else f"No corpus is named {name!r}"
    )
    choices = ", ".join(other for other in catalogue if catalogue[other].kind == kind)
    if not choices:
        raise UserError(f"{cause}, and `kind: {kind}` reads no corpus. Remove `corpus`.")
    raise UserError(
        f"{cause}. For `kind: {kind}`, choose one of {choices}; "
        "or give your own data as `files` or `table`."
    )


@cache
def _catalogue() -> dict[str, NamedCorpus]:
    entries = yaml.safe_load((files("probegrid") / "data/corpora.yaml").read_text("utf-8"))
    return {
        name: NamedCorpus(
            entry["kind"],
            {role: RemoteFile(**remote) for role, remote in entry["files"].items()},
            entry.get("stand_in", ""),
        )
        for name, entry in entries.items()
    }


def download(remote: RemoteFile, destination: Path, corpora_hint: str = "") -> None:
    """Write the whole, checked file to `destination`, or nothing.

    `corpora_hint` is the user's corpora folder, if there is one, for the message on failure.
    """
    partial = destination.with_name(f".{destination.name}.{uuid.uuid4().hex}.part")
    try:
        destination.parent.mkdir(parents=True, exist_ok=True)
        try:
            fault = _fetch_patiently(remote, partial)
            if not fault:
                partial.replace(destination)
                return
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(
            f"Cannot write {destination}: {error.strerror or error}. "
            "Check the folder's permissions and free space."
        ) from error
    place = f"{corpora_hint.rstrip('/') or '<corpora folder>'}/{remote.path}"
    setting = "" if corpora_hint else ", and name that folder as `corpora` in the config"
    raise UserError(
        f"Cannot download {remote.url}: {fault}. Fetch it another way, save it as {place}{setting}."
    )


def _fetch_patiently(remote: RemoteFile, partial: Path) -> str:
    """The last attempt's fault, or nothing once `partial` holds the right file."""
    for pause in (0, *PAUSES_SECONDS):
        sleep(pause)
        with partial.open("wb") as file:
            try:
                fault = _fetch(remote.url, file)
            except HTTPError as error:
                error.close()
                fault = f"the server answered {error.code} {error.reason}"
                if error.code < 500 and error.code not in _PASSING_REFUSALS:
                    break
            except URLError as error:
                fault = f"no connection ({error.reason})"
            except (OSError, HTTPException) as error:
                fault = f"the transfer broke off ({error})"
        if not (fault := fault or _damage(remote, partial)):
            break
    return fault


def _fetch(url: str, file: BinaryIO) -> str:
    with urlopen(url, timeout=TIMEOUT_SECONDS) as response:
        while block := response.read(_BLOCK):
            file.write(block)
        promised = response.headers.get("Content-Length", "")
    if promised.isdecimal() and file.tell() < int(promised):
        return f"the transfer broke off after {file.tell()} of {promised} bytes"
    return ""


def _damage(remote: RemoteFile, path: Path) -> str:
    blob_header = b"blob %d\0" % path.stat().st_size
    for name, expected, digest in (
        ("SHA-256", remote.sha256, hashlib.sha256()),
        ("git blob id", remote.git_blob, hashlib.sha1(blob_header, usedforsecurity=False)),
    ):
        if expected:
            with path.open("rb") as file:
                while block := file.read(_BLOCK):
                    digest.update(block)
            if digest.hexdigest() != expected:
                return f"its {name} is {digest.hexdigest()}, not {expected}"
    if remote.path.endswith(".gz") and not _is_whole_gzip(path):
        return "what came is not a whole gzip file"
    return ""


def _is_whole_gzip(path: Path) -> bool:
    try:
        with gzip.open(path) as file:
            while file.read(_BLOCK):
                pass
            return file.tell() > 0
    except (gzip.BadGzipFile, EOFError, zlib.error):
        return False
