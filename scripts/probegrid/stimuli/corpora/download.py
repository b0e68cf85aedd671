"""Fetching a named corpus's file: checked, retried and never left half-written."""

import gzip
import hashlib
import uuid
import zlib
from http.client import HTTPException
from pathlib import Path
from time import sleep
from typing import BinaryIO
from urllib.error import HTTPError, URLError
from urllib.request import urlopen

from probegrid.errors import UserError
from probegrid.stimuli.corpora.catalogue import RemoteFile

TIMEOUT_SECONDS = 30
PAUSES_SECONDS = (1, 3, 9)
_BLOCK = 1 << 20
# Other refusals of the 400s would only be repeated.
_PASSING_REFUSALS = (408, 429)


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
