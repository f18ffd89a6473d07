"""An unreliable destination that knows what it really did.

    python -m benchmarks.destination PORT

`POST /keyed` answers a repeated Idempotency-Key with the first result, and `POST /slow` does so
after 200 ms. Each `POST /queryable` takes effect, and `GET /queryable?key=K` lists those that did.
Each `POST /opaque` takes effect, and cannot be looked up. `GET /ledger`, `/keys` and `/progress`
are for the benchmark alone.

It speaks just enough HTTP for these clients, since a framework would take a share of the cores
from the engine that is being timed.
"""

import asyncio
import json
import sys
import time
from collections import Counter, defaultdict
from random import Random
from typing import Any
from urllib.parse import unquote

from benchmarks.workload import TIMEOUT, Fault, Order

SLOW = 0.2
LATE = TIMEOUT * 1.5


class Ledger:
    def __init__(self) -> None:
        self.requests: Counter[str] = Counter()
        self.effects: dict[str, list[str]] = defaultdict(list)
        self.by_key: dict[str, list[str]] = defaultdict(list)
        self.committed, self.last_at = 0, 0.0
        self._chance = Random(0)

    def next_fault(self, order: Order) -> str | None:
        faults, earlier = order.get("faults", []), self.requests[order["order"]]
        self.requests[order["order"]] += 1
        if Fault.REJECTION in faults:
            return Fault.REJECTION
        return faults[earlier] if earlier < len(faults) else None

    def commit(self, path: str, key: str, order: Order) -> str:
        if path in ("/keyed", "/slow") and self.by_key[key]:
            return self.by_key[key][0]
        reference = f"ef_{self._chance.getrandbits(96):024x}"
        self.effects[order["order"]].append(reference)
        self.by_key[key].append(reference)
        self.committed, self.last_at = self.committed + 1, time.time()
        return reference


def reply(status: int, body: Any, header: str = "Content-Type: application/json") -> bytes:
    text = body if isinstance(body, str) else json.dumps(body)
    return f"HTTP/1.1 {status} -\r\n{header}\r\nContent-Length: {len(text)}\r\n\r\n{text}".encode()


class Exchange(asyncio.Protocol):
    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._unread = ledger, b""

    def connection_made(self, transport: Any) -> None:
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        self._unread += data
        head, blank_line, body = self._unread.partition(b"\r\n\r\n")
        if not blank_line:
            return
        first, *lines = head.decode().split("\r\n")
        headers = {name.lower(): value for name, value in (each.split(": ", 1) for each in lines)}
        if len(body) < int(headers.get("content-length", 0)):
            return
        self._unread = b""
        method, path, _ = first.split()
        self._answer(method, path, headers, body)

    def _answer(self, method: str, path: str, headers: dict[str, str], body: bytes) -> None:
        if method == "GET":
            self._send(reply(200, self._read(path)))
        else:
            self._write(path, headers["idempotency-key"], json.loads(body))

    def _read(self, path: str) -> Any:
        ledger = self._ledger
        if path == "/progress":
            return {"committed": ledger.committed, "last_at": ledger.last_at}
        if path == "/keys":
            return ledger.by_key
        if path == "/ledger":
            return ledger.effects
        return {"ids": ledger.by_key[unquote(path.removeprefix("/queryable?key="))]}

    def _write(self, path: str, key: str, order: Order) -> None:
        def commit() -> bytes:
            return reply(201, {"id": self._ledger.commit(path, key, order)})

        later = asyncio.get_running_loop().call_later
        match self._ledger.next_fault(order):
            case None if path == "/slow":
                later(SLOW, lambda: self._send(commit()))
            case None:
                self._send(commit())
            case Fault.LOST_REQUEST:
                self._transport.close()
            case Fault.LOST_REPLY:
                commit()
                self._transport.close()
            case Fault.LATE_REPLY:
                later(LATE, self._send, commit())
            case Fault.LATE_COMMIT:
                later(LATE, lambda: self._send(commit()))
            case Fault.ERROR_BEFORE_COMMIT:
                self._send(reply(500, {"error": "internal"}))
            case Fault.ERROR_AFTER_COMMIT:
                commit()
                self._send(reply(500, {"error": "internal"}))
            case Fault.GATEWAY_PAGE:
                commit()
                self._send(reply(502, "<h1>Bad gateway</h1>", "Content-Type: text/html"))
            case Fault.CUT_REPLY:
                self._send(commit()[:-9])
                self._transport.close()
            case Fault.RATE_LIMIT:
                self._send(reply(429, "", "Retry-After: 1"))
            case Fault.REJECTION:
                self._send(reply(422, {"error": order.get("refusal", "no_such_address")}))

    def _send(self, data: bytes) -> None:
        if not self._transport.is_closing():
            self._transport.write(data)


async def serve(port: int) -> None:
    ledger, loop = Ledger(), asyncio.get_running_loop()
    server = await loop.create_server(lambda: Exchange(ledger), "127.0.0.1", port, backlog=1024)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve(int(sys.argv[1])))
