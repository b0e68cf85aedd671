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
        (b"\x89PNG\r\n\x1a\n\x00\x01", "not utf-8 text"),
        (b"a word\n" * 99 + b"\x01", "line 100: this is not plain text"),
        ((TEXT * 9).encode("utf-16")[:-1], "(?i)line 18: this is not utf-16"),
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


@pytest.mark.parametrize(
    ("encoding", "sentence", "word"),
    [
        ("cp1250", "Chłopiec był w łóżku.", "Chłopiec"),
        ("cp1251", "Мальчик читает книгу.", "Мальчик"),
        ("cp1252", "El niño está aquí.", "niño"),
        ("cp1254", "Çocuk ağlıyor.", "Çocuk"),
        ("mac-roman", "Der Bär schläft.", "Bär"),
    ],
)
def test_other_encodings_are_read_with_a_notice(tmp_path, caplog, encoding, sentence, word):
    text = "pair;label;SENTENCE\n" + f"1;singular;{sentence}\n" * 4
    (path := tmp_path / "t.csv").write_bytes(text.encode(encoding))
    assert read_text(path) == text
    assert f"{path} is not Unicode" in caplog.text
    assert repr(word) in caplog.text


@pytest.mark.parametrize("text", ["plain +AGE- ~{", "# coding: cp1250\ncafé", "BM\tMZ", "é", ""])
def test_unicode_is_read_in_silence(tmp_path, caplog, text):
    (path := tmp_path / "t.csv").write_bytes(text.encode())
    assert (read_text(path), caplog.text) == (text, "")


def test_a_given_encoding_overrides_and_must_fit(tmp_path):
    (path := tmp_path / "t.csv").write_bytes("a\nšťáva".encode("iso8859-2"))
    assert read_text(path, "latin2") == "a\nšťáva"
    with pytest.raises(UserError, match="line 2: this is not utf-8 text"):
        read_text(path, "utf-8")
    with pytest.raises(UserError, match="no encoding called 'czech'"):
        read_text(path, "czech")
