"""The corpora that a study can name, and where their files come from."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import yaml

from probegrid.errors import UserError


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
