"""The `Engine` holds a store and a clock, and opens the transactions that use them."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from sqlalchemy import Connection

from app.definitions.model import Definitions
from app.engine.core.catalog import Catalog
from app.engine.core.copied_store import CopiedStoreUnitOfWork
from app.engine.core.log_emptier import LogEmptier
from app.engine.core.request_groups import RequestGroups
from app.engine.core.snapshots import Snapshots
from app.engine.core.unit_of_work import UnitOfWork
from app.engine.masking.reader import MaskedReader
from app.policy.access import Actor
from app.storage.runtime import global_state
from app.storage.store import LockScope, Store

U = TypeVar("U", bound=UnitOfWork)


class Engine:
    def __init__(self, store: Store, clock: Callable[[], float] | None = None) -> None:
        """Without `clock`, the engine uses the database's clock, which all processes share."""
        self.store, self.clock, self._own_clock = store, clock or store.clock, clock
        self._compiled: dict[str, Any] = {}
        self._stored: set[str] = set()
        self.snapshots = Snapshots()
        self.log_emptier = LogEmptier(store, clock or time.monotonic)
        self.request_groups: RequestGroups[Any] = RequestGroups()
        self.token_holders: dict[str, Actor] = {}  # By digest, for tokens that have been valid.
        self.last_definitions: Definitions | None = None  # As the latest transaction found them.
        self._stored_state: global_state.StoredState | None = None

    @contextmanager
    def read_only(self) -> Iterator[MaskedReader]:
        """Open a read transaction that masks sensitive values, so that no view can forget to."""
        with self.store.read() as conn:
            yield self._unit_of_work(MaskedReader, conn, self._load(conn), writes=False)

    @contextmanager
    def read_only_unmasked(self) -> Iterator[UnitOfWork]:
        """Open a read transaction for internal use. Nothing that it reads may be shown."""
        with self.store.read() as conn:
            yield self._unit_of_work(UnitOfWork, conn, self._load(conn), writes=False)

    @contextmanager
    def transaction(
        self, lock_scope: LockScope = LockScope.COMMAND, notify: bool = True
    ) -> Iterator[UnitOfWork]:
        """Open a write transaction. With `notify`, its commit wakes the workers."""
        with self.store.write(lock_scope, notify) as conn:
            current = self._load(conn)
            uow = self._unit_of_work(
                CopiedStoreUnitOfWork if current.is_copy else UnitOfWork, conn, current, writes=True
            )
            yield uow
            uow.save()
            uow.attempt_totals.store(conn)  # Last, since every writer needs the same few rows.
        for callback in uow.once_committed:
            callback()
        if uow.has_removed:
            self.log_emptier.request()

    def _load(self, conn: Connection) -> global_state.StoredState:
        current = global_state.load(conn, self._stored_state)
        if current is not self._stored_state:
            # After a restore or a failover, the store may lack bindings that it once had.
            self._stored_state, self._stored = current, set()
        return current

    def _unit_of_work(
        self, kind: type[U], conn: Connection, current: global_state.StoredState, writes: bool
    ) -> U:
        # The time is read once the lock is held, so events are in the order of their times.
        now = self._own_clock() if self._own_clock else self.store.backend.now(conn)
        uow = kind(conn, Catalog(conn, self._compiled, self._stored), current, now, writes)
        self.last_definitions = uow.definitions
        return uow
