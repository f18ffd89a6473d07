"""An HTTP proxy on loopback that loses, delays or garbles what a case names."""

import http.client
import json
import math
import re
import threading
import time
from contextlib import closing
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_KINDS = {
    "start": "POST /api/v1/runs",
    "get": "GET /api/v1/runs/[^/]*",
    "signal": "POST /api/v1/runs/[^/]*/signals/[^/]*",
    "ask": "PUT /api/v1/guards/[^/]+",
    "report": "PUT /api/v1/guards/[^/]+/report",
    "overrun": "POST /api/v1/guards/[^/]+/overruns",
}


@dataclass
class Sent:
    kind: str
    path: str
    headers: dict
    body: bytes
    status: int | None = None  # The server's, once the request has reached it.
    answer: bytes = b"null"


@dataclass
class Fault:
    """What happens to requests of the kind `on`. README.md describes the fields."""

    on: str
    times: float = 1
    lose: str | None = None
    delay: float = 0
    intercept: dict | None = None
    replace: dict | None = None
    change: dict | None = None
    is_used: bool = False


class FaultyProxy(ThreadingHTTPServer):
    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.target, self.url = port, f"http://127.0.0.1:{self.server_port}"
        self.sent, self.faults = [], []
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def add(self, times=1, **fields):
        self.faults.append(Fault(times=math.inf if times == "always" else times, **fields))

    def fault_for(self, sent):
        with self._lock:
            self.sent.append(sent)
            for fault in self.faults:
                if fault.on == sent.kind and fault.times > 0:
                    fault.times, fault.is_used = fault.times - 1, True
                    return fault
        return Fault(sent.kind)

    def handle_error(self, request, address):
        pass  # A client may hang up at any time.

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def respond(self):
        line = f"{self.command} {self.path}"
        kind = next((name for name, form in _KINDS.items() if re.fullmatch(form, line)), line)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        sent = Sent(kind, self.path, {name.lower(): v for name, v in self.headers.items()}, body)
        fault = self.server.fault_for(sent)
        self.close_connection = bool(fault.lose)
        if fault.intercept:
            self._reply(**fault.intercept)
        elif fault.lose != "request":
            content = self._forward(sent)
            time.sleep(fault.delay)
            if fault.change:
                content = json.dumps(_merged(json.loads(content), fault.change)).encode()
            if fault.lose != "reply":
                reply = fault.replace or {"status": sent.status, "body": content}
                self._reply(**reply, is_cut=fault.lose == "half of the reply")

    do_GET = do_POST = do_PUT = respond  # noqa: N815

    def _forward(self, sent):
        with closing(http.client.HTTPConnection("127.0.0.1", self.server.target)) as conn:
            conn.request(self.command, self.path, sent.body or None, sent.headers)
            reply = conn.getresponse()
            sent.answer, sent.status = reply.read(), reply.status
        return sent.answer

    def _reply(self, status, body="", location=None, is_cut=False):
        if not isinstance(body, bytes):
            body = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        if location:
            self.send_header("Location", self.server.url + location)
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if is_cut else body)

    def log_message(self, *_):
        pass


def _merged(document, changes):
    """Apply a JSON merge patch, in which null removes a field."""
    if not isinstance(changes, dict):
        return changes
    merged = document | {name: _merged(document.get(name), new) for name, new in changes.items()}
    return {name: value for name, value in merged.items() if changes.get(name, ...) is not None}
