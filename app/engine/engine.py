"""A store and a clock, and the transactions through which everything else reaches them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from sqlalchemy import Connection

from app.engine.catalog import Catalog
from app.engine.desk import Desk
from app.engine.held_desk import HeldDesk
from app.engine.masked_desk import MaskedDesk
from app.storage import conditions
from app.storage.store import Company, Store

D = TypeVar("D", bound=Desk)


class Engine:
    def __init__(self, store: Store, clock: Callable[[], float] | None = None) -> None:
        """Without a clock of its own it goes by the database's, as all its other users do."""
        self.store, self.clock, self._own_clock = store, clock or store.clock, clock
        self._compiled: dict[str, Any] = {}
        self._stored: set[str] = set()
        self._conditions: conditions.Conditions | None = None

    @contextmanager
    def reading(self) -> Iterator[MaskedDesk]:
        """Sensitive values are masked, so that no view can forget to."""
        with self.store.read() as link:
            yield self._desk(MaskedDesk, link, self._load(link), writes=False)

    @contextmanager
    def reading_unmasked(self) -> Iterator[Desk]:
        """For drafting runs and checking the store. Nothing that is read here may be shown."""
        with self.store.read() as link:
            yield self._desk(Desk, link, self._load(link), writes=False)

    @contextmanager
    def changing(self, company: Company = Company.WORKERS, ring: bool = True) -> Iterator[Desk]:
        """All of it is committed or none. Then the workers are told to look for work."""
        with self.store.write(company, ring) as link:
            current = self._load(link)
            desk = self._desk(HeldDesk if current.is_copy else Desk, link, current, writes=True)
            yield desk
            desk.save()
        for told in desk.once_committed:
            told()

    def _load(self, link: Connection) -> conditions.Conditions:
        current = conditions.load(link, self._conditions)
        if current is not self._conditions:
            # After a restore or a failover, the store may lack what it once had.
            self._conditions, self._stored = current, set()
        return current

    def _desk(
        self, kind: type[D], link: Connection, current: conditions.Conditions, writes: bool
    ) -> D:
        # The time is read once the lock is held, so events are in the order of their times.
        now = self._own_clock() if self._own_clock else self.store.backend.now(link)
        return kind(link, Catalog(link, self._compiled, self._stored), current, now, writes)
