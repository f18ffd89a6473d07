"""Opens HTTP connections, directly or through a proxy, and keeps idle ones briefly for reuse."""

import asyncio
import base64
import functools
import ssl
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import cast
from urllib.parse import SplitResult, unquote, urlsplit

from app.adapters.auth.certificates import wait_for_verdict
from app.adapters.http.protocol import Incoming, written
from app.adapters.sockets import (
    Trust,
    distrust,
    end_by_reset,
    had_close_notify,
    unacknowledged,
    why_unreached,
)
from app.adapters.transport import Failed
from app.policy.model.enums import ErrorCode

# This is short, because a write sent just as the server closes the connection ends in doubt.
_KEEP_ALIVE = 0.9
_NEXT_ADDRESS_AFTER = 0.25
# A normal close keeps its local port in TIME_WAIT for a minute. Linux has about 28,000 such ports,
# which several workers may share.
_TIME_WAIT, _MOST_IN_TIME_WAIT = 60.0, 4000
_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True, eq=False)
class Route:
    """How an origin is reached. Connections are shared only between requests on the same route."""

    origin: SplitResult
    proxy: SplitResult | None
    ca_file: str | None
    headers: Mapping[str, str]
    is_relayed: bool  # The proxy reads and forwards the request. For TLS it only opens a tunnel.


@functools.lru_cache(maxsize=1024)
def route_to(origin: str, proxy: str | None, ca_file: str | None) -> Route:
    destination, through = urlsplit(origin), _proxy(proxy) if proxy else None
    headers = {"Host": destination.netloc.removesuffix(f":{_PORTS[destination.scheme]}")}
    is_relayed = through is not None and destination.scheme == "http"
    if through and is_relayed:
        headers |= _credentials(through)
    return Route(destination, through, ca_file, headers, is_relayed)


class Connection(asyncio.Protocol):
    idle_since = 0.0
    _awaited: tuple[Incoming, asyncio.Future[None]] | None = None
    _has_sent_all = False
    _tls: ssl.SSLObject | None = None
    _had_close_notify = False
    has_ended = False  # The other side will send nothing more.

    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()  # Asking for it takes a system call each time.
        self._layers: list[asyncio.Transport] = []  # The socket, and then each layer of TLS.

    @property
    def transport(self) -> asyncio.Transport:
        return self._layers[-1]

    @property
    def is_closing(self) -> bool:
        return any(layer.is_closing() for layer in self._layers)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._layers.append(cast("asyncio.Transport", transport))
        end_by_reset(transport)

    async def start_tls(self, trust: ssl.SSLContext, host: str | None) -> None:
        secured = await self.loop.start_tls(self.transport, self, trust, server_hostname=host)
        if secured is None:
            raise ConnectionResetError
        self._layers.append(secured)
        self._tls = secured.get_extra_info("ssl_object")

    def close(self) -> None:
        """Close normally, when nothing is left to send. Servers log a reset as an error."""
        end_by_reset(self._layers[0], resets=False)
        self.abort()

    def abort(self) -> None:
        self._layers[0].abort()

    def send(self, message: bytes, incoming: Incoming) -> asyncio.Future[None]:
        """Write the request, and return a future that completes when the whole reply has come."""
        done = self.loop.create_future()
        self._awaited, self._has_sent_all = (incoming, done), False
        self.transport.write(message)
        return done

    def has_sent_all(self) -> bool:
        """Return whether the other side has acknowledged every byte of the last request."""
        # A closed connection has dropped its buffers, so only what was seen earlier counts.
        if not (self._has_sent_all or self._layers[0].is_closing()):
            is_buffered = any(layer.get_write_buffer_size() for layer in self._layers)
            self._has_sent_all = not is_buffered and not unacknowledged(self._layers[0])
        return self._has_sent_all

    def data_received(self, data: bytes) -> None:
        self.has_sent_all()
        self._update_reply(lambda incoming: incoming.feed(data))

    def eof_received(self) -> bool:
        """Keep a plain connection open for the rest of a request. TLS has no half-closed state."""
        self.has_ended = True
        keeps_sending = not self.has_sent_all() and self._tls is None
        self._had_close_notify = self._tls is not None and had_close_notify(self._tls)
        if self._awaited:
            self._hang_up(is_orderly=True)
        return keeps_sending

    def connection_lost(self, exc: Exception | None) -> None:
        self._hang_up(is_orderly=exc is None and self.has_ended)

    def _hang_up(self, is_orderly: bool) -> None:
        is_tls = self._tls is not None
        self._update_reply(
            lambda incoming: incoming.hang_up(is_orderly, is_tls, self._had_close_notify)
        )

    def _update_reply(self, update: Callable[[Incoming], None]) -> None:
        if self._awaited is None or self._awaited[1].done():
            self.abort()  # Unrequested data must not be mistaken for the next reply.
            return
        incoming, done = self._awaited
        try:
            update(incoming)
        except Failed as failure:
            done.set_exception(failure)
            return
        if incoming.is_whole:
            self._awaited = None
            done.set_result(None)


class Pool:
    def __init__(self, folder: Path, client_cert: str | None = None) -> None:
        """A relative `ca_file` is resolved against `folder`."""
        self._trust = Trust(folder, "http/1.1", client_cert=client_cert)
        self._has_client_cert = client_cert is not None
        self._idle: defaultdict[Route, list[Connection]] = defaultdict(list)
        self._sweep: asyncio.TimerHandle | None = None
        self._closed_at: deque[float] = deque()

    def take(self, route: Route, now: float, may_reuse: bool) -> Connection | None:
        """Return an idle connection, or None if the caller has to open one."""
        idle = self._idle[route]
        if not may_reuse:
            if idle:  # The new connection replaces it, so that idle ones do not pile up.
                self.retire(idle.pop(0))
            return None
        while idle:
            connection = idle.pop()
            if now - connection.idle_since < _KEEP_ALIVE and not connection.is_closing:
                return connection
            self.retire(connection)
        return None

    def retire(self, connection: Connection) -> None:
        """Close a connection whose exchange is complete, by a reset if ports could run short."""
        now, closed_at = connection.loop.time(), self._closed_at
        while closed_at and closed_at[0] < now - _TIME_WAIT:
            closed_at.popleft()
        if len(closed_at) < _MOST_IN_TIME_WAIT:
            closed_at.append(now)
            connection.close()
        else:
            connection.abort()

    def give_back(self, route: Route, connection: Connection) -> None:
        connection.idle_since = connection.loop.time()
        self._idle[route].append(connection)
        self._sweep = self._sweep or connection.loop.call_later(_KEEP_ALIVE, self._close_expired)

    async def open(self, route: Route) -> Connection:
        """Open a connection. This sends the destination nothing but a TLS handshake."""
        first, where = (route.proxy, "proxy") if route.proxy else (route.origin, "destination")
        if "https" in (first.scheme, route.origin.scheme):
            self._trust.context(route.ca_file)  # A bad `ca_file` is reported before any outage.
        try:
            _, connection = await asyncio.get_running_loop().create_connection(
                Connection,
                first.hostname or "",
                _port(first),
                happy_eyeballs_delay=_NEXT_ADDRESS_AFTER,
            )
        except (OSError, UnicodeError) as error:
            raise _not_connected(error, where) from None
        try:
            if first.scheme == "https":
                await self._secure(connection, route, first, where)
            if route.proxy and not route.is_relayed:
                await self._tunnel(connection, route, route.proxy)
                await self._secure(connection, route, route.origin, "destination")
        except BaseException:
            connection.abort()
            raise
        return connection

    def close(self) -> None:
        if self._sweep:
            self._sweep.cancel()
        for idle in self._idle.values():
            while idle:
                idle.pop().close()

    async def _tunnel(self, connection: Connection, route: Route, proxy: SplitResult) -> None:
        destination, answer = route.origin, Incoming("CONNECT")
        target = (
            destination.netloc if destination.port else f"{destination.netloc}:{_port(destination)}"
        )
        request = written("CONNECT", target, {"Host": target}, _credentials(proxy), None)
        try:
            await connection.send(request, answer)
        except Failed:
            raise Failed(ErrorCode.CONNECTION_FAILED, "The proxy gave no answer.") from None
        if answer.status != 200:
            raise Failed(ErrorCode.CONNECTION_FAILED, f"The proxy answered {answer.status}.")

    async def _secure(
        self, connection: Connection, route: Route, peer: SplitResult, where: str
    ) -> None:
        began = asyncio.get_running_loop().time()
        try:
            await connection.start_tls(self._trust.context(route.ca_file), peer.hostname)
            if self._has_client_cert and where == "destination":
                await wait_for_verdict(connection.transport, lambda: connection.is_closing, began)
        except (OSError, UnicodeError) as error:
            raise _not_connected(error, where) from None

    def _close_expired(self) -> None:
        loop = asyncio.get_running_loop()
        for idle in self._idle.values():
            while idle and loop.time() - idle[0].idle_since >= _KEEP_ALIVE:
                self.retire(idle.pop(0))
        is_empty = not any(self._idle.values())
        self._sweep = None if is_empty else loop.call_later(_KEEP_ALIVE, self._close_expired)


def _proxy(url: str) -> SplitResult:
    try:
        parts = urlsplit(url)
        if parts.scheme in _PORTS and parts.hostname and parts.port != 0:
            return parts
    except ValueError:
        pass
    raise Failed(ErrorCode.CONNECTION_FAILED, "proxy: it is not an http:// or https:// URL.")


def _port(url: SplitResult) -> int:
    return url.port or _PORTS[url.scheme]


def _credentials(proxy: SplitResult) -> dict[str, str]:
    if proxy.username is None:
        return {}
    pair = f"{unquote(proxy.username)}:{unquote(proxy.password or '')}"
    return {"Proxy-Authorization": f"Basic {base64.b64encode(pair.encode()).decode()}"}


def _not_connected(error: Exception, where: str) -> Failed:
    if isinstance(error, ssl.SSLCertVerificationError):
        return Failed(ErrorCode.TLS_FAILED, distrust(error))
    if isinstance(error, ssl.SSLError):
        return Failed(ErrorCode.TLS_FAILED, "The TLS handshake failed.")
    cause = why_unreached(error) or "no connection was accepted"
    return Failed(ErrorCode.CONNECTION_FAILED, f"The {where} could not be reached ({cause}).")
