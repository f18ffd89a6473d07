"""Sends one HTTP request, under one deadline for the whole exchange."""

import asyncio
from pathlib import Path

from app.adapters.call import AttemptResult, Call, Clock
from app.adapters.http.pool import Connection, Pool, route_to
from app.adapters.http.protocol import Incoming, written
from app.adapters.http.render import origin_of
from app.adapters.rendering import Request
from app.adapters.replies.perform import perform
from app.adapters.transport import STALL, WITHHELD, Failed, Failure, Gate, Reply, drop_frames
from app.policy.model.enums import ErrorCode
from app.policy.rules.traffic.connections import may_reuse_connection

_SENDING_CHECK = 0.005


class HttpClient:
    """An HTTP client that never resends or follows a redirect, and sends only through the gate."""

    def __init__(self, folder: Path, client_cert: str | None = None) -> None:
        """A relative `ca_file` is resolved against `folder`."""
        self._pool = Pool(folder, client_cert)

    async def send(self, call: Call, gate: Gate, clock: Clock) -> AttemptResult:
        may_reuse = may_reuse_connection(call.adapter.contract, call.attempt)
        return await perform(call, self if may_reuse else _OnNewConnection(self), gate, clock)

    async def close(self) -> None:
        self._pool.close()
        await asyncio.sleep(0)  # A transport closes its socket on the loop's next iteration.

    async def exchange(
        self, request: Request, timeout: float, gate: Gate, may_reuse: bool = True
    ) -> Reply | Failure:
        incoming = Incoming(request.method)
        try:
            return await self._exchange(request, timeout, gate, incoming, may_reuse)
        except Failed as failure:
            drop_frames(failure)
            code, detail = failure.code, failure.detail
        except TimeoutError as error:
            drop_frames(error)
            missing = "No whole reply came" if gate.passed else "No connection was made"
            code, detail = ErrorCode.TIMED_OUT, f"{missing} within {timeout:g} s."
        finally:
            incoming.close()
        return Failure(code, detail, incoming.status, incoming.headers if incoming.status else None)

    async def _exchange(
        self, request: Request, timeout: float, gate: Gate, incoming: Incoming, may_reuse: bool
    ) -> Reply:
        loop = asyncio.get_running_loop()
        began = loop.time()
        deadline = began + timeout
        origin = origin_of(request.url)
        route = route_to(origin, request.proxy or None, request.ca_file or None)
        path = request.url.removeprefix(origin)
        path = path if path.startswith("/") else f"/{path}"
        target = origin + path if route.is_relayed else path
        message = written(request.method, target, route.headers, request.headers, request.body)

        connection = self._pool.take(route, began, may_reuse)
        if connection is None:
            async with asyncio.timeout_at(deadline):
                connection = await self._pool.open(route)
        try:
            await _send(connection, message, incoming, deadline, gate)
            # A server may answer before it has read all of a request. After a refusal, HTTP asks
            # us to stop. After a 2xx it may still be reading, and the rest must not be cut off.
            if incoming.status is not None and incoming.status < 300:
                await _finish_sending(connection, deadline)
        finally:
            has_sent_all = connection.has_sent_all()
            if not (incoming.is_whole and has_sent_all):
                connection.abort()
            elif incoming.keeps_alive and not connection.has_ended:
                self._pool.give_back(route, connection)
            else:
                self._pool.retire(connection)
        return incoming.reply(has_sent_all)


class _OnNewConnection:
    """A transport that sends each request on a connection that no other has used."""

    def __init__(self, client: HttpClient) -> None:
        self._client = client

    async def exchange(self, request: Request, timeout: float, gate: Gate) -> Reply | Failure:
        return await self._client.exchange(request, timeout, gate, may_reuse=False)


async def _finish_sending(connection: Connection, deadline: float) -> None:
    """Wait until the request is delivered. This polls, because the kernel gives no event for it."""
    loop = connection.loop
    while not (connection.has_sent_all() or connection.is_closing or loop.time() >= deadline):
        await asyncio.sleep(_SENDING_CHECK)


async def _send(
    connection: Connection, message: bytes, incoming: Incoming, deadline: float, gate: Gate
) -> None:
    loop = connection.loop
    if connection.is_closing:
        raise Failed(ErrorCode.CONNECTION_FAILED, "The connection closed before the send.")
    if loop.time() >= deadline or not gate.enter():
        raise Failed(WITHHELD.code, WITHHELD.detail)
    done = connection.send(message, incoming)
    timer = loop.call_at(deadline, _expire, done, deadline)
    try:
        await done
    finally:
        timer.cancel()


def _expire(done: asyncio.Future[None], deadline: float) -> None:
    """Time out like `transport.ending_at`, at a fraction of its cost."""
    loop = done.get_loop()
    if loop.time() - deadline > STALL:
        loop.call_later(STALL, _expire, done, float("inf"))
    elif not done.done():
        done.set_exception(TimeoutError())
