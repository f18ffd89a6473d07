"""A store and a clock, and the transactions through which everything else reaches them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from sqlalchemy import Connection

from app.engine.core.catalog import Catalog
from app.engine.core.copied_store import CopiedStoreWork
from app.engine.core.unit_of_work import UnitOfWork
from app.engine.masking.reader import MaskedReader
from app.storage.runtime import global_state
from app.storage.store import LockScope, Store

D = TypeVar("D", bound=UnitOfWork)


class Engine:
    def __init__(self, store: Store, clock: Callable[[], float] | None = None) -> None:
        """Without a clock of its own it goes by the database's, as all its other users do."""
        self.store, self.clock, self._own_clock = store, clock or store.clock, clock
        self._compiled: dict[str, Any] = {}
        self._stored: set[str] = set()
        self._stored_state: global_state.StoredState | None = None

    @contextmanager
    def read_only(self) -> Iterator[MaskedReader]:
        """Sensitive values are masked, so that no view can forget to."""
        with self.store.read() as conn:
            yield self._desk(MaskedReader, conn, self._load(conn), writes=False)

    @contextmanager
    def read_only_unmasked(self) -> Iterator[UnitOfWork]:
        """For drafting runs and checking the store. Nothing that is read here may be shown."""
        with self.store.read() as conn:
            yield self._desk(UnitOfWork, conn, self._load(conn), writes=False)

    @contextmanager
    def transaction(
        self, lock_scope: LockScope = LockScope.COMMAND, notify: bool = True
    ) -> Iterator[UnitOfWork]:
        """All of it is committed or none. Then the workers are told to look for work."""
        with self.store.write(lock_scope, notify) as conn:
            current = self._load(conn)
            uow = self._desk(
                CopiedStoreWork if current.is_copy else UnitOfWork, conn, current, writes=True
            )
            yield uow
            uow.save()
        for told in uow.once_committed:
            told()

    def _load(self, conn: Connection) -> global_state.StoredState:
        current = global_state.load(conn, self._stored_state)
        if current is not self._stored_state:
            # After a restore or a failover, the store may lack what it once had.
            self._stored_state, self._stored = current, set()
        return current

    def _desk(
        self, kind: type[D], conn: Connection, current: global_state.StoredState, writes: bool
    ) -> D:
        # The time is read once the lock is held, so events are in the order of their times.
        now = self._own_clock() if self._own_clock else self.store.backend.now(conn)
        return kind(conn, Catalog(conn, self._compiled, self._stored), current, now, writes)
