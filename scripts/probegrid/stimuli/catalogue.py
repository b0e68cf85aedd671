"""The corpora that a study can name, and where their files come from."""

import hashlib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

import yaml

from probegrid.errors import UserError

TIMEOUT_SECONDS = 30
RETRIES = 3


@dataclass(frozen=True)
class RemoteFile:
    """A file to download. `path` is its place in a corpora folder; an unknown hash is empty."""

    path: str
    url: str
    sha256: str = ""
    git_blob: str = ""


@dataclass(frozen=True)
class NamedCorpus:
    """A corpus's files by role. `stand_in` labels the figures of one that replaces another."""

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
    import pooch  # Slow to import, and planning a run only reads the catalogue.

    def fetch(url: str, draft: str, store: pooch.Pooch) -> None:
        Path(draft).unlink()  # Pooch creates it for its owner alone, and labs share corpora.
        pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)(url, draft, store)
        _check_content(remote, Path(draft).read_bytes())

    name = destination.name
    hashes, urls = {name: remote.sha256 or None}, {name: remote.url}
    store = pooch.Pooch(destination.parent, "", hashes, urls, retry_if_failed=RETRIES)
    try:
        destination.unlink(missing_ok=True)  # Pooch would trust it, where the hash is unknown.
        store.fetch(name, downloader=fetch)
    except (OSError, ValueError) as error:
        place = f"{corpora_hint.rstrip('/') or '<corpora folder>'}/{remote.path}"
        setting = "" if corpora_hint else ", and name that folder as `corpora` in the config"
        raise UserError(
            f"Cannot download {remote.url}: {str(error).rstrip('.')}. "
            f"Fetch it another way, save it as {place}{setting}."
        ) from None


def _check_content(remote: RemoteFile, data: bytes) -> None:
    """Check a file whose SHA-256 is not known. A ValueError makes Pooch try again."""
    blob = hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()
    if remote.git_blob not in ("", blob):
        raise ValueError(f"its git blob id is {blob}, not {remote.git_blob}")
    if remote.path.endswith(".gz") and not data.startswith(b"\x1f\x8b"):
        raise ValueError("what came is not a gzip file")
