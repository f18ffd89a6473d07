"""A store and a clock, and the transactions through which everything else reaches them."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection

from app.engine.catalog import Catalog
from app.engine.desk import Desk
from app.storage import conditions
from app.storage.store import Store


class Engine:
    def __init__(self, store: Store, clock: Callable[[], float] = time.time) -> None:
        self.store, self.clock = store, clock
        self._compiled: dict[str, Any] = {}
        self._conditions: conditions.Conditions | None = None

    @contextmanager
    def reading(self) -> Iterator[Desk]:
        with self.store.read() as link:
            yield self._desk(link, writes=False)

    @contextmanager
    def changing(self, ring: bool = True) -> Iterator[Desk]:
        """All of it is committed or none. Then the workers are told to look for work."""
        with self.store.write() as link:
            desk = self._desk(link, writes=True)
            yield desk
            desk.save()
        if ring:
            self.store.doorbell.ring()

    def _desk(self, link: Connection, writes: bool) -> Desk:
        current = self._conditions = conditions.load(link, self._conditions)
        # The time is read once the lock is held, so events are in the order of their times.
        return Desk(link, Catalog(link, self._compiled), current, self.clock(), writes)
