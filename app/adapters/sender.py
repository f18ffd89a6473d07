"""Sends a call through the client of its adapter type."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Protocol

from app.adapters.call import AttemptResult, Call, Clock
from app.adapters.registry import IMPLEMENTATIONS, definition_for
from app.adapters.transport import Gate


class Client(Protocol):
    """Sends the calls of one adapter type. Its constructor takes the definitions' folder."""

    async def send(self, call: Call, gate: Gate, clock: Clock) -> AttemptResult:
        """Send at most once, and only after `gate.enter()` has returned True.

        This must return even on an error or when cancelled, because every attempt must be recorded.
        """

    async def close(self) -> None: ...


class Sender:
    def __init__(self, folder: Path) -> None:
        """Load every client. Relative paths in definitions are resolved against `folder`."""
        self._clients: dict[str, Client] = {
            name: resolve_name(row.client)(folder)
            for name, row in IMPLEMENTATIONS.items()
            if row.client
        }

    async def perform(self, call: Call, gate: Gate, clock: Clock) -> AttemptResult:
        client = self._clients[definition_for(call.adapter, call.attempt.kind).type_name]
        return await client.send(call, gate, clock)

    async def close(self) -> None:
        for client in self._clients.values():
            await client.close()
