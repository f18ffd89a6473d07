"""The real transport: one request on the wire, under one deadline for the whole exchange."""

import asyncio
import os
import ssl
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import aiohttp
from aiohttp.connector import Connection
from yarl import URL

from app.adapters.request import Request
from app.adapters.transport import MAX_REPLY_BYTES, WITHHELD, Failure, Gate, Reply
from app.policy.vocabulary import ErrorCode

# Short, since a write that meets a connection just as the server closes it ends in doubt.
_KEEP_ALIVE = 0.9
_STALL = 0.25


@dataclass
class _Exchange:
    gate: Gate
    deadline: float
    connected: bool = False
    response: aiohttp.ClientResponse | None = None


_CURRENT: ContextVar[_Exchange] = ContextVar("exchange")


class _Refused(Exception):
    def __init__(self, failure: Failure) -> None:
        self.failure = failure


class _GatedConnector(aiohttp.TCPConnector):
    """Every byte of a request leaves through a connection from here, so this is the one door."""

    async def connect(self, *arguments: Any, **options: Any) -> Connection:
        exchange = _CURRENT.get()
        if exchange.connected:
            # aiohttp would send a PUT or a DELETE again when the connection closes under it.
            detail = "The connection closed before a reply came."
            raise _Refused(Failure(ErrorCode.CONNECTION_LOST, detail))
        connection = await super().connect(*arguments, **options)
        exchange.connected = True
        if asyncio.get_running_loop().time() >= exchange.deadline or not exchange.gate.enter():
            connection.close()
            raise _Refused(WITHHELD)
        return connection


class Wire:
    def __init__(self, folder: Path) -> None:
        """A relative `ca_file` is found in `folder`."""
        self._folder = folder
        self._trust: dict[str, ssl.SSLContext] = {}
        self._session = aiohttp.ClientSession(
            connector=_GatedConnector(limit=0, keepalive_timeout=_KEEP_ALIVE),
            timeout=aiohttp.ClientTimeout(total=None),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"User-Agent": "counterfoil", "Accept-Encoding": "gzip, deflate"},
            max_field_size=65536,
        )

    async def close(self) -> None:
        await self._session.close()

    async def exchange(self, request: Request, timeout: float, gate: Gate) -> Reply | Failure:
        loop = asyncio.get_running_loop()
        exchange = _Exchange(gate, loop.time() + timeout)
        _CURRENT.set(exchange)
        try:
            async with asyncio.timeout(None) as limit:
                timer = loop.call_at(exchange.deadline, _expire, limit, exchange.deadline)
                try:
                    return await self._send(request, exchange)
                finally:
                    timer.cancel()
        except _Refused as refused:
            code, detail = refused.failure.code, refused.failure.detail
        except TimeoutError:
            missing = "No whole reply came" if gate.passed else "No connection was made"
            code, detail = ErrorCode.TIMED_OUT, f"{missing} within {timeout:g} s."
        except (aiohttp.ClientError, OSError) as error:
            code, detail = _classify(error, exchange)
        if response := exchange.response:
            return Failure(code, detail, response.status, response.headers)
        return Failure(code, detail)

    async def _send(self, request: Request, exchange: _Exchange) -> Reply:
        async with self._session.request(
            request.method,
            URL(request.url, encoded=True),
            headers=request.headers,
            data=None if request.body is None else request.body.encode(),
            allow_redirects=False,
            proxy=request.proxy or None,
            ssl=self._context(request.ca_file) if request.ca_file else True,
        ) as response:
            exchange.response = response
            body = bytearray()
            while chunk := await response.content.readany():
                body += chunk
                if len(body) > MAX_REPLY_BYTES:
                    response.close()
                    detail = "Reading stopped at the limit of 8 MiB."
                    raise _Refused(Failure(ErrorCode.REPLY_TOO_LARGE, detail))
            return Reply(response.status, response.headers, bytes(body))

    def _context(self, ca_file: str) -> ssl.SSLContext:
        if ca_file not in self._trust:
            try:
                self._trust[ca_file] = ssl.create_default_context(cafile=self._folder / ca_file)
            except OSError as error:
                detail = f"ca_file: {ca_file} cannot be used ({error.strerror})."
                raise _Refused(Failure(ErrorCode.TLS_FAILED, detail)) from None
        return self._trust[ca_file]


def _expire(limit: asyncio.Timeout, deadline: float) -> None:
    """If this process was stalled, a reply may be waiting unread: give it a moment."""
    now = asyncio.get_running_loop().time()
    limit.reschedule(now + _STALL if now - deadline > _STALL else now)


def _classify(error: Exception, exchange: _Exchange) -> tuple[ErrorCode, str]:
    # aiohttp's own messages quote the URL, which may hold a secret.
    match error:
        case aiohttp.ClientConnectorCertificateError():
            reason = getattr(error.certificate_error, "verify_message", "it is not trusted")
            return ErrorCode.TLS_FAILED, f"The certificate was not accepted: {reason}."
        case aiohttp.ClientSSLError():
            return ErrorCode.TLS_FAILED, "The TLS handshake failed."
        case aiohttp.ClientHttpProxyError():
            return ErrorCode.CONNECTION_FAILED, f"The proxy answered {error.status}."
        case aiohttp.ClientConnectorError():
            is_proxy = isinstance(error, aiohttp.ClientProxyConnectionError)
            where = "The proxy" if is_proxy else "The destination"
            return ErrorCode.CONNECTION_FAILED, f"{where} could not be reached ({_cause(error)})."
    if not exchange.gate.passed:
        return ErrorCode.CONNECTION_FAILED, f"No connection was made ({type(error).__name__})."
    if isinstance(error, aiohttp.ClientResponseError):
        return ErrorCode.REPLY_UNREADABLE, "The reply was not HTTP."
    if exchange.response:
        return ErrorCode.CONNECTION_LOST, "The reply was cut short or could not be unpacked."
    return ErrorCode.CONNECTION_LOST, "The connection closed before a reply came."


def _cause(error: aiohttp.ClientConnectorError) -> str:
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "its name was not found"
    return os.strerror(error.errno).lower() if error.errno else type(error.os_error).__name__
