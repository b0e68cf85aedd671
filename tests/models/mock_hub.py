"""A Hugging Face hub on this machine, with one repository, that can be told to fail."""

import hashlib
import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

NAME = "some/model"


class Hub(ThreadingHTTPServer):
    """`commits` has each commit's files. `fault(method, name)` may give a status, or "cut"."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.commits, self.sent, self.gated = {}, [], False
        self.branches = {}
        self.fault = lambda method, name: None

    def push(self, folder):
        """Make the folder's files the newest commit, and return it."""
        self.main = f"{len(self.commits) + 1:x}" * 40
        self.commits[self.main] = {path.name: path.read_bytes() for path in folder.iterdir()}
        return self.main


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server, self.path.partition("?")[0]
        listing = path.startswith("/api/models/")
        repository, _, rest = path.partition("/tree/" if listing else "/resolve/")
        revision, _, name = rest.partition("/")
        if not repository.endswith(f"/{NAME}"):
            return self.reply(404, {"X-Error-Code": "RepoNotFound"})
        if hub.gated:
            return self.reply(403, {"X-Error-Code": "GatedRepo"})
        if isinstance(fault := hub.fault(self.command, name or "listing"), int):
            return self.reply(fault, {})
        commit = (hub.branches | {"main": hub.main}).get(revision, revision)
        if (files := hub.commits.get(commit)) is None:
            return self.reply(404, {"X-Error-Code": "RevisionNotFound"})
        if listing:
            rows = [
                {"type": "file", "path": n, "size": len(b), "oid": "0"} for n, b in files.items()
            ]
            return self.reply(200, {}, json.dumps(rows).encode())
        if name not in files:
            return self.reply(404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
        if self.command == "GET":
            hub.sent.append(name)
        headers = {"X-Repo-Commit": commit, "ETag": hashlib.sha1(files[name]).hexdigest()}
        return self.reply(200, headers, files[name], cut=fault == "cut")

    do_HEAD = do_GET

    def reply(self, status, headers, body=b"", cut=False):
        self.send_response(status)
        for key, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(key, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[: 10 if cut else None])

    def log_message(self, *arguments):
        pass
