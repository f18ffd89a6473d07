"""The destination of destination.py, with an outage that the benchmark can start.

It has a second port for the `unreachable` adapter, which is closed in every kind of outage. It runs
in a thread of the benchmark, so that its ledger can be read while both ports are closed.
"""

import asyncio
import json
import threading
import time
from collections import Counter
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from enum import StrEnum
from random import Random
from typing import Any, TypeVar
from weakref import WeakSet

from benchmarks.destination import Exchange, Ledger, reply
from benchmarks.processes import Destination, free_port

T = TypeVar("T")
EFFECT_RATE = 0.2  # The share of writes that take effect although they get a 503 or hang.


class Outage(StrEnum):
    UNAVAILABLE = "503s"
    HANGS = "hangs"
    REFUSED = "refusals"


class FailingDestination:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.ledger = Ledger()
        self.received: Counter[str] = Counter()  # Requests during the outage, by adapter.
        self.outage: Outage | None = None
        self._loop = loop
        self._main, self._second = self._run(self._open()), self._run(self._open())
        self.address = Destination(self._main.number, self._second.number)

    def fail(self, outage: Outage, seconds: float) -> float:
        """Start an outage, and return the time at which it will end."""
        return self._run(self._fail(outage, seconds))

    def close(self) -> None:
        async def close_ports() -> None:
            self._main.close()
            self._second.close()

        self._run(close_ports())

    async def _open(self) -> "_Port":
        port = _Port(self)
        await port.bind()
        await port.listen()
        return port

    async def _fail(self, outage: Outage, seconds: float) -> float:
        closed = [self._second, self._main] if outage is Outage.REFUSED else [self._second]
        for port in closed:
            port.close()
            await port.bind()
        self.outage = outage
        self._recovery = asyncio.create_task(self._recover(closed, seconds))
        return time.time() + seconds

    async def _recover(self, closed: "list[_Port]", seconds: float) -> None:
        await asyncio.sleep(seconds)
        self.outage = None
        for port in closed:
            await port.listen()

    def _run(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()


class _Port:
    def __init__(self, destination: FailingDestination) -> None:
        self.number = free_port()
        self._destination = destination
        self._connections: WeakSet[_FailingExchange] = WeakSet()

    async def bind(self) -> None:
        """Take the port without listening: it refuses connections, and is not given to others."""
        self._server = await asyncio.get_running_loop().create_server(
            self._accept, "127.0.0.1", self.number, backlog=1024, start_serving=False
        )

    async def listen(self) -> None:
        await self._server.start_serving()

    def close(self) -> None:
        self._server.close()
        for connection in self._connections:
            connection.close()

    def _accept(self) -> Exchange:
        connection = _FailingExchange(self._destination)
        self._connections.add(connection)
        return connection


class _FailingExchange(Exchange):
    def __init__(self, destination: FailingDestination) -> None:
        super().__init__(destination.ledger)
        self._destination = destination

    def close(self) -> None:
        self._transport.close()

    def _answer(self, method: str, path: str, headers: dict[str, str], body: bytes) -> None:
        outage = self._destination.outage
        if outage is None:
            super()._answer(method, path, headers, body)
            return
        self._destination.received[path.partition("?")[0].removeprefix("/")] += 1
        if method == "POST":
            order = json.loads(body)
            name = order["order"]
            self._ledger.requests[name] += 1
            # Seeded, so that an order's nth write has the same fate on every engine.
            if Random(f"{name} {self._ledger.requests[name]}").random() < EFFECT_RATE:
                self._ledger.commit(path, headers["idempotency-key"], order)
        if outage is Outage.UNAVAILABLE:
            self._send(reply(503, {"error": "unavailable"}))


@contextmanager
def failing_destination() -> Iterator[FailingDestination]:
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        loop = runner.get_loop()
        thread = threading.Thread(target=loop.run_forever, daemon=True)
        thread.start()
        try:
            destination = FailingDestination(loop)
            try:
                yield destination
            finally:
                destination.close()
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
