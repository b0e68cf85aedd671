"""Text: from a file's bytes, in a cell, and as a list in a sentence."""

import gzip
import logging
import re
import unicodedata
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import chardet

from probegrid.errors import UserError

MAX_BYTES = 2_000_000_000

# What editors and spreadsheets save. Given every encoding to choose from, chardet takes a short
# Western European table for a rare one.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *(f"cp{page}" for page in (*range(1250, 1258), 850, 874, 932, 949)),
    *("iso8859-1", "mac-roman", "koi8-r", "gb18030", "big5hkscs"),
)
_LINE_END = re.compile(r"\r\r?\n|\r")  # Python's csv writes CRCRLF on Windows, unless told not to.
_MARKS = re.compile("^\ufeff+", re.MULTILINE)  # Files that were joined keep each byte-order mark.
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1b]")
_INVISIBLE = " \ufeff\u200b\u200e\u200f\u2060"
_NON_ASCII_WORD = re.compile(r"[A-Za-z]{0,20}[^\x00-\x7f]\w{0,20}")


def clean(cell: str) -> str:
    r"""A cell as a reader sees it: composed accents, single spaces, nothing around it.

    >>> clean(" cafe\u0301\u00a0 au\tlait\u200b")
    'café au lait'
    """
    return unicodedata.normalize("NFC", " ".join(cell.split()).strip(_INVISIBLE))


def tidy(cell: str) -> str:
    r"""A cell as `clean` gives it, but with its line breaks.

    >>> tidy(" A: Did you  pay? \r\nB:\n")
    'A: Did you pay?\nB:\n'
    """
    return "\n".join(map(clean, _LINE_END.sub("\n", cell).split("\n")))


@contextmanager
def open_bytes(path: Path) -> Iterator[gzip.GzipFile | BinaryIO]:
    """A file opened for reading, and unpacked on the way if it is gzipped."""
    try:
        with path.open("rb") as file:
            yield gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
    except FileNotFoundError:
        raise UserError(
            f"{path}: no such file. A relative path starts at the working directory, {Path.cwd()}."
        ) from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise UserError(f"{path}: the gzip file is damaged. Copy or pack it again.") from None
    except (OSError, ValueError) as error:
        raise UserError(f"{path}: cannot be read ({error}). Name a readable file.") from None


def read_bytes(path: Path, limit: int) -> bytes:
    """A file's content, unpacked if it is gzipped. It may hold `limit` bytes at most."""
    data = bytearray()
    with open_bytes(path) as file:
        # One read of `limit` bytes would reserve that much memory, however small the file.
        while len(data) <= limit and (block := file.read(1 << 20)):
            data += block
    if len(data) > limit:
        raise UserError(f"{path}: over the limit of {limit // 10**6:,} MB. Use a part of it.")
    return bytes(data)


def read_text(path: Path, encoding: str | None = None) -> str:
    """The text of a file, gzipped or not, as `decode` gives it."""
    return decode(read_bytes(path, MAX_BYTES), path, encoding)


def decode(data: bytes, path: Path, encoding: str | None = None) -> str:
    """The text in `data`, with Unix line ends. `path` is named in messages.

    The encoding is detected unless it is given. One that is not Unicode is logged as a warning,
    with words from the file that show whether it is right.
    """
    if encoding is None:
        guess = chardet.detect(
            data, include_encodings=_ENCODINGS, max_bytes=MAX_BYTES, prefer_superset=True
        )
        encoding = guess["encoding"] or "utf-8"
    fix = "Save the file as UTF-8, or name its encoding in the study, as in `encoding: cp1250`."
    try:
        text = data.decode(encoding)
    except LookupError:
        raise UserError(f"{path}: there is no encoding called {encoding!r}. {fix}") from None
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise UserError(f"{path}, line {line}: this is not {encoding} text. {fix}") from None
    text = _MARKS.sub("", _LINE_END.sub("\n", text))
    if found := _CONTROL.search(text):
        line = text.count("\n", 0, found.start()) + 1
        raise UserError(
            f"{path}, line {line}: this is not plain text (it holds the control character "
            f"{found[0]!r}). {fix}"
        )
    if not text.isascii() and not encoding.lower().startswith("utf"):
        words = list(dict.fromkeys(_NON_ASCII_WORD.findall(text)))
        shown = ", ".join(map(repr, words[:: len(words) // 4 + 1]))
        notice = f"{path} is not Unicode. It was read as {encoding}, which gives {shown}."
        logging.getLogger(__name__).warning("%s Is that wrong? %s", notice, fix)
    return text


def listing(parts: Sequence[str]) -> str:
    """The parts joined as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
