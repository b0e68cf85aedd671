import gzip

import pytest

from probegrid.errors import UserError
from probegrid.text import read_bytes, read_text

TEXT = "Größe\tl’été\n„Müller“\t5 €\n"


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_every_way_of_saving_gives_the_text(tmp_path, pack, encoding, ending):
    path = tmp_path / "file"
    path.write_bytes(pack(TEXT.replace("\n", ending).encode(encoding)))
    assert read_text(path) == TEXT


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"\x89PNG\r\n\x1a\n\x00\x01", "not plain text"),
        ("a\nмальчик".encode("cp1251"), "line 2: the encoding"),
        ("a café".encode("mac-roman"), "Save the file as UTF-8"),
        ("a café here".encode("cp850"), "Save the file as UTF-8"),
        ("były".encode("cp1250"), "Save the file as UTF-8"),
        ("café\n".encode() + "café".encode("cp1252"), "Save the file as UTF-8"),
        (TEXT.encode("utf-16")[:-1], "starts as UTF-16"),
        (gzip.compress(b"word " * 99, mtime=0)[:-9], "damaged"),
    ],
)
def test_what_would_be_misread_is_refused(tmp_path, data, message):
    path = tmp_path / "file"
    path.write_bytes(data)
    with pytest.raises(UserError, match=message):
        read_text(path)


def test_missing_files_folders_and_large_files_are_named(tmp_path):
    with pytest.raises(UserError, match="no such file"):
        read_text(tmp_path / "absent")
    with pytest.raises(UserError, match="cannot be read"):
        read_text(tmp_path)
    (tmp_path / "large").write_bytes(gzip.compress(bytes(2_000_000)))
    with pytest.raises(UserError, match="limit of 1 MB"):
        read_bytes(tmp_path / "large", 1_000_000)
