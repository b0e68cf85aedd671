"""From a file's bytes to text, however it was saved."""

import codecs
import gzip
import re
import unicodedata
import zlib
from pathlib import Path

from probegrid.errors import UserError

MAX_BYTES = 2_000_000_000

# UTF-32's little-endian mark starts with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1b]")
_INVISIBLE = " \ufeff\u200b\u200e\u200f\u2060"
# What other encodings look like when they are read as Windows-1252.
_NOT_WESTERN = re.compile(
    r"[À-ÿ]{4}|[\x80-\uffff]{6}"  # Cyrillic, Greek and East Asian scripts
    r"|[a-z][À-ÖØ-ÞŠŽŸ]|[A-Za-z][ˆ˜ƒ†‡‰„‚³¹¿£¤¥§¨¬¯±¶¸¼½¾][a-z]"  # Mac, DOS, Central European
    r"|[A-Za-z][‚„ƒˆ‰]"  # DOS again: signs that never end a word
    r"|[ÂÃ][\xa1-\xbf]|Ã[ŸŠŽ„–œ‰€]|â€"  # UTF-8, in a file that is not UTF-8 throughout
    r"|\ufffd"
)


def clean(cell: str) -> str:
    r"""A cell as a reader sees it: composed accents, single spaces, nothing around it.

    >>> clean(" cafe\u0301\u00a0 au\tlait\u200b")
    'café au lait'
    """
    return unicodedata.normalize("NFC", " ".join(cell.split()).strip(_INVISIBLE))


def read_text(path: Path) -> str:
    """The text of a file, gzipped or not, in UTF-8, UTF-16 or Windows-1252."""
    return decode(read_bytes(path, MAX_BYTES), path)


def read_bytes(path: Path, limit: int) -> bytes:
    """A file's content, unpacked if it is gzipped. It may hold `limit` bytes at most."""
    try:
        with path.open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
            data = bytearray()
            while len(data) <= limit and (block := stream.read(1 << 20)):
                data += block
    except FileNotFoundError:
        raise UserError(
            f"{path}: no such file. A relative path starts at the working directory, {Path.cwd()}."
        ) from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise UserError(f"{path}: the gzip file is damaged. Copy or pack it again.") from None
    except (OSError, ValueError) as error:
        raise UserError(f"{path}: cannot be read ({error}). Name a readable file.") from None
    if len(data) > limit:
        raise UserError(f"{path}: over the limit of {limit // 10**6:,} MB. Use a part of it.")
    return bytes(data)


def decode(data: bytes, path: Path) -> str:
    """The text that `data` holds, with Unix line ends. `path` is named in messages."""
    encoding = _declared_encoding(data)
    try:
        text = data.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        if encoding:
            line = data[: error.start].decode(encoding, "replace").count("\n") + 1
            raise UserError(
                f"{path}, line {line}: the file starts as {encoding.upper()} but does not go on "
                "so. Save it again as UTF-8."
            ) from None
        text, encoding = data.decode("cp1252", "replace"), "cp1252"
    # DOS programs end a file with Ctrl-Z, and a CRLF written in text mode becomes CRCRLF.
    text = text.lstrip("\ufeff").removesuffix("\x1a")
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    text = text.replace("\n\ufeff", "\n")  # Files that were joined end to end keep their marks.
    if found := _CONTROL.search(text):
        raise UserError(
            f"{path}, line {_line_of(found)}: this is not plain text (it holds the control "
            f"character {found[0]!r}). Save it as UTF-8 text."
        )
    if encoding == "cp1252" and (found := _NOT_WESTERN.search(text)):
        raise UserError(
            f"{path}, line {_line_of(found)}: the encoding is neither UTF-8 nor Windows-1252 "
            f"throughout (it reads as {found[0]!r}). Save the file as UTF-8."
        )
    return text


def _declared_encoding(data: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    # UTF-16 with no mark: the high byte of every Latin letter, space and separator is zero.
    even, odd = data[:4096:2].count(0), data[1:4096:2].count(0)
    if max(even, odd) > min(len(data), 4096) / 20 + 10 * min(even, odd):
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _line_of(found: re.Match[str]) -> int:
    return found.string.count("\n", 0, found.start()) + 1
