"""Keeps connections to Counterfoil open between requests. Threads and forks never share one."""

import base64
import os
import ssl
import time
import urllib.request
import weakref
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

# A firewall may drop an idle connection without a word, and using it would cost a whole timeout.
_LONGEST_IDLE = 2.0
_MOST_IDLE = 32
_Idle = deque[tuple[HTTPConnection, int, float]]  # With the process that used each, and when.


class Connections:
    """Sends requests, through the environment's proxy if it names one. It follows no redirect."""

    def __init__(self, url: SplitResult) -> None:
        self._url, self._proxy = url, _proxy_for(url)
        is_secure = "https" in (url.scheme, self._proxy and self._proxy.scheme)
        self._context = ssl.create_default_context() if is_secure else None
        self._idle: _Idle = deque()
        weakref.finalize(self, _close, self._idle)

    def send(
        self, method: str, path: str, body: bytes | None, headers: Mapping[str, str], timeout: float
    ) -> tuple[int, bytes]:
        """Return the reply's status and body. The request must be safe to send twice."""
        target = f"{self._url.path}{path}"
        if self._proxy and self._url.scheme == "http":
            target = f"http://{self._url.netloc}{target}"
            headers = {**headers, **_credentials_of(self._proxy)}

        def exchange(conn: HTTPConnection) -> tuple[int, bytes]:
            try:
                _request_in_one_write(conn, method, target, body, headers)
                reply = conn.getresponse()
                content = reply.read()
            except BaseException:
                conn.close()  # Or the late reply could be taken for the next request's.
                raise
            self._keep(conn)
            return reply.status, content

        if kept := self._take():
            # The server may have closed it meanwhile, which says nothing about the server's health.
            with suppress(ConnectionError, HTTPException, ssl.SSLError):
                kept.sock.settimeout(timeout)
                return exchange(kept)
        return exchange(self._open(timeout))

    def close(self) -> None:
        _close(self._idle)

    def _open(self, timeout: float) -> HTTPConnection:
        host = (self._proxy or self._url).netloc.rpartition("@")[2]
        if self._context is None:
            return HTTPConnection(host, timeout=timeout)
        conn = HTTPSConnection(host, timeout=timeout, context=self._context)
        if self._proxy and self._url.scheme == "https":
            conn.set_tunnel(self._url.netloc, headers=_credentials_of(self._proxy))
        return conn

    def _take(self) -> HTTPConnection | None:
        # A deque needs no lock. A lock could be held by another thread at the moment of a fork.
        with suppress(IndexError):
            while True:
                conn, process, used_at = self._idle.pop()
                if process == os.getpid() and time.monotonic() - used_at < _LONGEST_IDLE:
                    return conn
                conn.close()
        return None

    def _keep(self, conn: HTTPConnection) -> None:
        if conn.sock and len(self._idle) < _MOST_IDLE:
            self._idle.append((conn, os.getpid(), time.monotonic()))
        else:
            conn.close()


def _request_in_one_write(conn: HTTPConnection, *request: Any) -> None:
    """`http.client` would send the head first, and the server would wake only to wait for more."""
    parts: list[bytes] = []
    vars(conn)["send"] = parts.append
    try:
        conn.request(*request)
    finally:
        del vars(conn)["send"]
    conn.send(b"".join(parts))


def _close(idle: _Idle) -> None:
    with suppress(IndexError):
        while True:
            idle.pop()[0].close()


def _proxy_for(url: SplitResult) -> SplitResult | None:
    proxy = urllib.request.getproxies().get(url.scheme)
    if not proxy or urllib.request.proxy_bypass(url.netloc):
        return None
    return urlsplit(proxy if "://" in proxy else f"http://{proxy}")


def _credentials_of(proxy: SplitResult) -> dict[str, str]:
    if not (proxy.username and proxy.password):
        return {}
    pair = f"{unquote(proxy.username)}:{unquote(proxy.password)}"
    return {"Proxy-Authorization": f"Basic {base64.b64encode(pair.encode()).decode()}"}
