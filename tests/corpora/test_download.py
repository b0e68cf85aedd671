import gzip
import hashlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from probegrid.errors import UserError
from probegrid.stimuli import catalogue as downloader
from probegrid.stimuli.catalogue import RemoteFile, download

BODY = b"hello\n"
SHA256 = hashlib.sha256(BODY).hexdigest()
GIT_BLOB = "ce013625030ba8dba906f756967f9e9ca394464a"
PACKED = gzip.compress(BODY)
WHOLE, CUT = (200, BODY, len(BODY)), (200, BODY[:3], len(BODY))


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        status, body, length = self.server.answers.pop(0)
        self.send_response(status)
        self.send_header("Content-Length", str(length))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    taken = []
    monkeypatch.setattr("time.sleep", taken.append)
    return taken


@pytest.fixture
def serve():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

        def url(*answers):
            server.answers = list(answers)
            return f"http://127.0.0.1:{server.server_port}/file"

        yield url
        server.shutdown()


def test_a_fault_is_retried_after_growing_pauses(serve, tmp_path, pauses):
    url = serve((500, b"", 0), CUT, WHOLE)
    download(RemoteFile("a/b.txt", url, SHA256, GIT_BLOB), tmp_path / "a/b.txt")
    assert [(p.name, p.read_bytes()) for p in (tmp_path / "a").iterdir()] == [("b.txt", BODY)]
    assert pauses == [1, 2]


def test_a_file_without_a_hash_replaces_an_old_one_and_is_no_error_page(serve, write):
    path = write("b.gz", "old")
    mode = path.stat().st_mode
    url = serve((200, PACKED[:-4], len(PACKED)), (200, b"", 0), WHOLE, (200, PACKED, len(PACKED)))
    download(RemoteFile("b.gz", url), path)
    assert (path.read_bytes(), path.stat().st_mode) == (PACKED, mode)


@pytest.mark.parametrize(
    ("answers", "hashes", "message"),
    [
        ([(404, b"", 0)] * 4, {}, "404"),
        ([CUT] * 4, {}, "3 bytes read"),
        ([WHOLE] * 4, {"sha256": "0" * 64}, f"got {SHA256}"),
        ([WHOLE] * 4, {"git_blob": "0" * 40}, f"git blob id is {GIT_BLOB}"),
    ],
)
def test_a_failure_leaves_nothing(serve, tmp_path, pauses, answers, hashes, message):
    with pytest.raises(UserError, match=f"{message}.* <corpora folder>/a/b.txt"):
        download(RemoteFile("a/b.txt", serve(*answers), **hashes), tmp_path / "b.txt")
    assert list(tmp_path.iterdir()) == []
    assert len(pauses) == len(answers) - 1


@pytest.mark.parametrize("listening", [False, True], ids=["refused", "silent"])
def test_no_answer_names_the_url_and_the_place(tmp_path, monkeypatch, listening):
    monkeypatch.setattr(downloader, "TIMEOUT_SECONDS", 0.05)
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listening:
            port.listen()
        url = f"http://127.0.0.1:{port.getsockname()[1]}/file"
        with pytest.raises(UserError, match=rf"{url}: .* save it as my/data/a/b\.txt\."):
            download(RemoteFile("a/b.txt", url), tmp_path / "b.txt", "my/data/")
    assert list(tmp_path.iterdir()) == []


def test_an_unwritable_place_is_named(serve, write):
    with pytest.raises(UserError, match=r"Not a directory: .*b\.txt"):
        download(RemoteFile("b.txt", serve(WHOLE)), write("file", "") / "b.txt")
