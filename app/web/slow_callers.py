"""A gunicorn worker in which a slow caller delays nobody else, and is timed out.

gunicorn's threaded worker reads and writes with no timeout, on the few threads that also run the
application. Here each connection has a thread, and the `threads` setting limits only how many of
them run the application at once.
"""

import errno
import json
import select
import socket
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

from gunicorn import util
from gunicorn.http.errors import LimitRequestLine
from gunicorn.workers.gthread import ThreadWorker
from werkzeug.exceptions import ClientDisconnected, RequestTimeout

_SLOWEST = 1024  # Bytes a second.
_DAY = 86_400  # `poll` refuses much longer times.
_NEXT_REQUEST_WITHIN = 0.25
_MOST_UNSENT = 128 * 1024


class _Caller(socket.socket):
    """A connection that waits for its caller for a limited time.

    Waiting uses up the time, and bytes that move earn it back. So it runs out for a caller that
    trickles, as well as for one that stops.
    """

    def __init__(self, accepted: socket.socket, patience: float) -> None:
        super().__init__(fileno=accepted.detach())
        super().setblocking(False)
        self._patience = self.time_left = patience
        self._slots: threading.Semaphore | None = None  # Set while it holds one of them.
        self._deadline: float | None = None
        self._head: bytes | None = None  # A response's head, while it waits for the body.
        if hasattr(socket, "TCP_NOTSENT_LOWAT"):
            # Otherwise megabytes of an export are produced for a caller that reads none of it.
            self.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, _MOST_UNSENT)

    def setblocking(self, flag: bool) -> None:
        """Stay non-blocking, since `recv` and `sendall` do the waiting."""

    def settimeout(self, seconds: float | None) -> None:
        """Note gunicorn's own limit. It sets one after every request, and seldom has to wait.

        The limit is for all the waits together, or each byte that trickles in would renew it.
        """
        self._deadline = time.monotonic() + seconds if seconds else None

    def hold_head(self) -> None:
        """Send the coming head of a response together with what follows it."""
        self._head = b""

    def send_head(self) -> None:
        head, self._head = self._head, None
        if head:
            self.sendall(head)

    def recv(self, size: int, flags: int = 0) -> bytes:
        while True:
            try:
                data = super().recv(size, flags)
            except BlockingIOError:
                self._wait(select.POLLIN)
                continue
            if self._slots and not data:
                raise ClientDisconnected  # Or the part that arrived would pass for the whole body.
            self._earn(len(data))
            return data

    def sendall(self, data: Any, flags: int = 0) -> None:
        if self._head == b"":
            self._head = data
            return
        if self._head and len(data) < _MOST_UNSENT:
            data, self._head = self._head + data, None
        self.send_head()
        rest = memoryview(data)
        while rest:
            try:
                sent = self.send(rest, flags)
            except BlockingIOError:
                self._wait(select.POLLOUT)
                continue
            self._earn(sent)
            rest = rest[sent:]

    def is_ready(self, seconds: float, event: int = select.POLLIN) -> bool:
        poll = select.poll()
        poll.register(self, event)
        return bool(poll.poll(min(seconds, _DAY) * 1000))

    @contextmanager
    def holding_one_of(self, slots: threading.Semaphore) -> Iterator[None]:
        with slots:
            self._slots = slots
            try:
                yield
            finally:
                self._slots = None

    @contextmanager
    def without_slot(self) -> Iterator[None]:
        """Let another request run while this one waits."""
        if self._slots:
            self._slots.release()
        try:
            yield
        finally:
            if self._slots:
                self._slots.acquire()

    def _earn(self, moved: int) -> None:
        self.time_left = min(self._patience, self.time_left + moved / _SLOWEST)

    def _wait(self, event: int) -> None:
        if self._deadline:
            if (left := self._deadline - time.monotonic()) <= 0 or not self.is_ready(left, event):
                raise TimeoutError
            return
        with self.without_slot():
            began = time.monotonic()
            is_ready = self.time_left > 0 and self.is_ready(self.time_left, event)
            self.time_left -= time.monotonic() - began
        if is_ready:
            return
        if self._slots:
            raise RequestTimeout("The request's body stopped arriving, or arrived too slowly.")
        # gunicorn closes the connection on this error, and logs no traceback.
        raise ConnectionResetError(errno.ECONNRESET, "The caller is too slow.")


def _has_next_request(conn: Any) -> bool:
    is_pipelined = conn.parser.unreader.buf.getvalue()  # It was read along with the last one.
    return bool(is_pipelined or conn.sock.is_ready(_NEXT_REQUEST_WITHIN))


class Worker(ThreadWorker):  # type: ignore[misc]
    nr_conns: int
    wsgi: Any

    def get_thread_pool(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self.cfg.worker_connections)  # It starts threads on demand.

    def load_wsgi(self) -> None:
        from app.api.context import WITHOUT_SLOT

        super().load_wsgi()
        inner, slots = self.wsgi, threading.Semaphore(self.cfg.threads)

        def limited(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
            caller = environ["gunicorn.socket"]
            environ[WITHOUT_SLOT] = caller.without_slot
            with caller.holding_one_of(slots):
                body: Iterable[bytes] = inner(environ, start_response)
            caller.hold_head()
            return body

        self.wsgi = limited

    def handle(self, conn: Any) -> Any:
        if not isinstance(conn.sock, _Caller):
            conn.sock = _Caller(conn.sock, self.app.patience)
            # gunicorn's own wait for a first byte opens a second file for each connection.
            conn.wait_for_data = conn.sock.is_ready
        while True:
            conn.sock.time_left = self.app.patience
            is_kept = super().handle(conn)
            # A caller's next request stays on this thread. Passing the connection to the
            # thread that accepts, and back, takes as long as parsing a request.
            if not (is_kept is True and self.alive and _has_next_request(conn)):
                break
        if not is_kept:
            # This waits up to 2 s for the caller. gunicorn would do it on the thread that accepts.
            util.close_graceful(conn.sock)
        return is_kept

    def handle_request(self, req: Any, conn: Any) -> Any:
        try:
            is_kept = super().handle_request(req, conn)
        except BaseException:
            with suppress(OSError):
                conn.sock.send_head()  # Or gunicorn's own error page would be held as a head.
            raise
        conn.sock.send_head()  # If the response has no body. A failure ends the connection.
        return is_kept

    def handle_error(self, req: Any, client: socket.socket, addr: Any, exc: Exception) -> None:
        """Refuse a URL that is too long with a problem document. gunicorn would send HTML."""
        from app.api.problems import MEDIA_TYPE, Problem

        if not isinstance(exc, LimitRequestLine):
            super().handle_error(req, client, addr, exc)
            return
        detail = f"The method and the URL are limited to {self.cfg.limit_request_line:,} bytes."
        body = json.dumps(Problem(414, "url_too_long", detail).document())
        head = f"Connection: close\r\nContent-Type: {MEDIA_TYPE}\r\nContent-Length: {len(body)}"
        with suppress(OSError):
            client.sendall(f"HTTP/1.1 414 URI Too Long\r\n{head}\r\n\r\n{body}".encode())

    def finish_request(self, conn: Any, handled: Future[Any]) -> None:
        if conn.sock.fileno() < 0:
            self.nr_conns -= 1
        else:
            super().finish_request(conn, handled)
