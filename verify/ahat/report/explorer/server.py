"""The explorer on loopback, where the input and the number of rounds can be changed.

Other sites can make a browser send requests here, and other users of the machine can connect. So every path begins
with a secret, Host and Origin must be this server's, and nothing is ever read from a file.
"""

import secrets
import threading
from contextlib import suppress
from dataclasses import replace
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from typing import Any, Literal

import msgspec
import psutil

from ahat.check.runner import Settings
from ahat.check.workers import Stopped, run_jobs
from ahat.errors import InputError, Undecided
from ahat.report.explorer import search
from ahat.report.explorer.case import Case
from ahat.report.explorer.page import page
from ahat.report.explorer.payload import payload

HOST = "127.0.0.1"
LARGEST_REQUEST = 4 << 20
SECONDS = 120.0  # for one run, or one length of a search


class Request(msgspec.Struct, forbid_unknown_fields=True):
    action: Literal["run", "another"]
    input: str = ""
    loops: str | None = None
    seen: list[str] = []  # the inputs that "another" is to pass over


class Explorer(ThreadingHTTPServer):
    def __init__(self, case: Case, settings: Settings, port: int = 0) -> None:
        self.case, self.page = case, page(case, served=True).encode()
        self.settings = settings
        self.root, self._busy = f"/{secrets.token_urlsafe(16)}/", threading.Lock()
        try:
            super().__init__((HOST, port), _Handler)
        except OSError as error:
            raise InputError(f"--port {port}: {error.strerror}; choose another, or 0 for any that is free") from None
        self.host = f"{HOST}:{self.server_address[1]}"
        self.url = f"http://{self.host}{self.root}"

    def server_bind(self) -> None:
        TCPServer.server_bind(self)  # HTTPServer would look its own name up

    def answer(self, request: Request) -> bytes:
        with self._busy:
            subject, loops = self.case.subject, (request.loops or "").strip() or None
            if request.action == "run":
                case = replace(self.case, word=subject.word(request.input), loops=loops, replay=None)
            elif subject.statement is None:
                raise InputError("no claim was given; start the explorer with one, such as --formula or --claim")
            elif found := search.counterexample(subject, self.settings, list(map(subject.word, request.seen)), loops):
                case = found
            else:
                raise InputError(f"there is no other counterexample at {search.searched(subject)}")
            return _apart(case, self.settings.timeout or SECONDS)


def _encoded(case: Case) -> bytes:
    try:
        return msgspec.json.encode(payload(case))
    except Undecided as error:
        raise InputError(str(error)) from None


class _Apart:
    """The payload's job. A worker that is forked inherits the case, so none is sent to it."""

    def __init__(self, case: Case) -> None:
        self.case = case

    def __call__(self, _: None) -> bytes:
        return _encoded(self.case)

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        case = replace(self.case, subject=replace(self.case.subject, derivations={}))
        return cloudpickle.loads, (cloudpickle.dumps(lambda _, case=case: _encoded(case)),)


def _apart(case: Case, seconds: float) -> bytes:
    """In a process of its own, so that a run that is too long can be stopped."""
    memory = psutil.virtual_memory().total // 2
    ((_, outcome),) = filter(None, run_jobs(_Apart(case), [(None, seconds)], 1, memory))
    if isinstance(outcome, Stopped):
        raise InputError(f"internal error: {outcome.reason}" if outcome.kind == "bug" else outcome.reason)
    return outcome


class _Handler(BaseHTTPRequestHandler):
    server: Explorer
    timeout = 30

    def _is_ours(self, path: str) -> bool:
        server = self.server
        own = self.headers.get("Host") == server.host
        if not own or self.headers.get("Origin") not in (None, f"http://{server.host}"):
            self._send(HTTPStatus.FORBIDDEN, b"This server answers only its own page.")
        elif not secrets.compare_digest(self.path.encode(), (server.root + path).encode()):
            self._send(HTTPStatus.NOT_FOUND, b"Open the address that `ahat explore` printed.")
        else:
            return True
        return False

    def do_GET(self) -> None:
        if self._is_ours(""):
            self._send(HTTPStatus.OK, self.server.page, "text/html")

    def do_POST(self) -> None:
        if not self._is_ours("case"):
            return
        length = self.headers.get("Content-Length", "")
        if not (length.isascii() and length.isdigit() and len(length) < 12 and int(length) <= LARGEST_REQUEST):
            self._send(HTTPStatus.BAD_REQUEST, f"a request has a length of up to {LARGEST_REQUEST:,} bytes".encode())
            return
        try:
            request = msgspec.json.decode(self.rfile.read(int(length)), type=Request)
            self._send(HTTPStatus.OK, self.server.answer(request), "application/json")
        except (msgspec.DecodeError, UnicodeError, InputError, Undecided) as error:
            self._send(HTTPStatus.BAD_REQUEST, str(error).encode(errors="backslashreplace"))

    def _send(self, status: HTTPStatus, body: bytes, kind: str = "text/plain") -> None:
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        self.send_header("X-Content-Type-Options", "nosniff")
        self.send_header("Content-Security-Policy", "frame-ancestors 'none'")
        self.end_headers()
        with suppress(ConnectionError):  # the page was closed
            self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass
