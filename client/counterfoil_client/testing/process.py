"""Runs `counterfoil test-server` on a port that is reserved for the whole session."""

import json
import os
import secrets
import select
import signal
import socket
import subprocess
import threading
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any

from counterfoil_client import exact_json
from counterfoil_client.call import Json
from counterfoil_client.errors import CounterfoilError, Refused

HOST = "127.0.0.1"
_LONGEST_START, _LONGEST_STOP = 60.0, 10.0
_LONGEST_REQUEST = 150.0  # The server gives up sooner, and says why.
_POLL = 0.02
_NO_TEST = (
    "Counterfoil was called outside a test that uses the fixture `counterfoil` or "
    "`counterfoil_server`. Add one of them to the test."
)
_DIED = "Counterfoil's test server ended with code {code}. The next test starts another."


class ServerFailed(CounterfoilError):
    """The test server could not be started, or has ended."""


class Process:
    """The address and the token are fixed at once, and the server is started when it is needed.

    While no server runs, a thread refuses each request with the reason. A closed port would make
    clients retry for 30 seconds, and another program could take it.
    """

    def __init__(self, definitions: Path, role: str, hosts: list[str]) -> None:
        self._listener = socket.create_server((HOST, 0))
        self._port = self._listener.getsockname()[1]
        self.url = f"http://{HOST}:{self._port}"
        self.token, self._admin_token = (f"cf_{secrets.token_urlsafe(32)}" for _ in range(2))
        tokens = {"token": self.token, "admin_token": self._admin_token}
        self._definitions, self._settings = definitions, {**tokens, "role": role, "hosts": hosts}
        self._child: subprocess.Popen[bytes] | None = None
        self._log: Path | None = None
        self._log_read = 0
        self._cannot_start: str | None = None
        self._is_closed, self._accepting = threading.Event(), threading.Lock()
        self._refuser = threading.Thread(target=self._refuse_while_down, daemon=True)
        self._refuser.start()

    @property
    def is_running(self) -> bool:
        return self._child is not None and self._child.poll() is None

    def start(self, command: list[str], folder: Path) -> None:
        """Start the server, with its log and its stores in `folder`. A failure is final."""
        if self._cannot_start is None:
            self._stop()
            try:
                self._spawn(command, folder)
                return
            except OSError as error:
                self._stop()
                said = self.read_log() or error
                self._cannot_start = f"`{command[0]} test-server` did not start.\n{said}"
        raise ServerFailed(self._cannot_start)

    def close(self) -> None:
        self._stop()
        self._is_closed.set()
        self._refuser.join()
        self._listener.close()

    def control(self, name: str, **body: Any) -> Json:
        return self.request("POST", f"/test-server/{name}", body)

    def request(self, method: str, path: str, body: Json | None = None) -> Json:
        """Send one request as an admin. It is never resent, since controls are not repeatable."""
        content = None if body is None else exact_json.dumps(body).encode()
        headers = {"Authorization": f"Bearer {self._admin_token}"}
        try:
            with closing(HTTPConnection(HOST, self._port, timeout=_LONGEST_REQUEST)) as conn:
                conn.request(method, path, content, headers | {"Content-Type": "application/json"})
                reply = conn.getresponse()
                document: Json = exact_json.loads(reply.read() or b"{}")
        except (OSError, HTTPException) as error:
            if self._child:
                with suppress(subprocess.TimeoutExpired):
                    self._child.wait(1)
            silent = f"Counterfoil's test server did not answer: {error}"
            raise ServerFailed(silent if self.is_running else self._why_down()) from None
        if reply.status >= 300:
            if not self.is_running:
                raise ServerFailed(self._why_down())
            raise Refused.of(reply.status, document)
        return document

    def skip_log(self) -> None:
        self._log_read = self._log.stat().st_size if self._log else 0

    def read_log(self) -> str:
        """Return what the server has logged since this or `skip_log` was last called."""
        if self._log is None:
            return ""
        with self._log.open("rb") as log:
            log.seek(self._log_read)
            added = log.read()
        self._log_read += len(added)
        return added.decode(errors="replace").rstrip()

    def _spawn(self, command: list[str], folder: Path) -> None:
        self._log, self._log_read = folder / "server.log", 0
        descriptor = self._listener.fileno()
        arguments = ["test-server", f"--config={self._definitions}", f"--socket={descriptor}"]
        with self._log.open("ab") as log, self._accepting:
            # The server ends when its input closes, as happens even if pytest is killed. Its own
            # session keeps Ctrl-C, as in a debugger, from ending it sooner.
            self._child = child = subprocess.Popen(
                [*command, *arguments],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env={**os.environ, "TMPDIR": str(folder)},
                pass_fds=[descriptor],
                start_new_session=True,
            )
        assert child.stdin is not None
        assert child.stdout is not None
        child.stdin.write(f"{json.dumps(self._settings)}\n".encode())
        while _is_readable(child.stdout.fileno(), _LONGEST_START):
            if (line := child.stdout.readline()) == b"ready\n":
                return
            if not line:
                with suppress(subprocess.TimeoutExpired):
                    child.wait(_LONGEST_STOP)  # Let it finish its message.
                raise OSError(f"It ended with code {child.returncode}, and said nothing.")
        raise OSError(f"It was not ready after {_LONGEST_START:g} s.")

    def _stop(self) -> None:
        if (child := self._child) is None:
            return
        with child:  # This closes its pipes, and waits for it.
            for number in (signal.SIGTERM, signal.SIGKILL):
                if child.poll() is None:
                    with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                        os.killpg(child.pid, number)
                        child.wait(_LONGEST_STOP)
        self._child = None

    def _why_down(self) -> str:
        child = self._child
        return _NO_TEST if child is None else _DIED.format(code=child.returncode)

    def _refuse_while_down(self) -> None:
        while not self._is_closed.wait(_POLL):
            with self._accepting, suppress(OSError):
                if not self.is_running and _is_readable(self._listener.fileno(), 0):
                    connection, address = self._listener.accept()
                    with connection:
                        _Refusal(connection, address, self)  # type: ignore[arg-type]


def _is_readable(descriptor: int, seconds: float) -> bool:
    poll = select.poll()  # `select.select` fails in a process with over 1,024 open files.
    poll.register(descriptor, select.POLLIN)
    return bool(poll.poll(seconds * 1000))


class _Refusal(BaseHTTPRequestHandler):
    server: Process  # type: ignore[assignment]
    timeout = 2

    def refuse(self) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = json.dumps({"code": "no_test", "detail": self.server._why_down()}).encode()
        self.send_response(409)
        self.send_header("Content-Type", "application/problem+json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_DELETE = refuse  # noqa: N815

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing, since the caller gets the reason."""
