"""A destination on a real loopback socket, which misbehaves as each test tells it to."""

import contextlib
import json
import threading
import time
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit


@dataclass
class Received:
    method: str
    target: str
    headers: Message
    body: bytes
    at: float = field(default_factory=time.time)

    @property
    def path(self):
        return urlsplit(self.target).path

    @property
    def query(self):
        return parse_qs(urlsplit(self.target).query)

    @property
    def json(self):
        return json.loads(self.body)


def reply(status=201, body=b"", **headers):
    """Build a whole HTTP reply. `Retry_After` stands for Retry-After."""
    content = body if isinstance(body, bytes) else json.dumps(body).encode()
    lines = [f"HTTP/1.1 {status} Status", f"Content-Length: {len(content)}"]
    lines += [f"{name.replace('_', '-')}: {value}" for name, value in headers.items()]
    return "\r\n".join([*lines, "", ""]).encode() + content


def created(reference="x-1"):
    return reply(201, {"id": reference})


def named_by_key(request):
    return created(request.headers["Idempotency-Key"])


def hang_up(request):
    return None


def after(wait, answer):
    """Delay an answer for some seconds, or until a `threading.Event` is set."""

    def delayed(request):
        wait.wait(60) if isinstance(wait, threading.Event) else time.sleep(wait)
        return answer(request) if callable(answer) else answer

    return delayed


class Destination:
    def __init__(self, tls=None):
        self.received = []
        self._scripts = {}
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.destination = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def on(self, route, *answers):
        """Script a route such as "POST /orders". The answers are given in order; the last repeats.

        An answer is bytes, or a function of the request that returns bytes, None to hang up,
        or an iterator of chunks, after which the connection is closed.
        """
        self._scripts[route] = list(answers)

    def got(self, route):
        return [each for each in self.received if f"{each.method} {each.path}" == route]

    def keys(self, route):
        return sorted(each.headers["Idempotency-Key"] for each in self.got(route))

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, request):
        with self._lock:
            self.received.append(request)
            script = self._scripts.get(f"{request.method} {request.path}", [reply(404)])
            answer = script.pop(0) if len(script) > 1 else script[0]
        return answer(request) if callable(answer) else answer


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request, address):
        """Clients hang up on purpose here."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def respond(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = self.server.destination._answer(
            Received(self.command, self.path, self.headers, body)
        )
        self.close_connection = not isinstance(answer, bytes)
        with contextlib.suppress(OSError):
            for chunk in [answer] if isinstance(answer, bytes) else answer or ():
                self.wfile.write(chunk)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_CONNECT = respond  # noqa: N815

    def log_message(self, *_):
        pass
