"""What all the runs in one transaction share: the connection, the time and the global state."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from typing import Any, TypeVar

from sqlalchemy import Connection

from app.engine.core.attempt_totals import AttemptTotals
from app.engine.core.catalog import Catalog
from app.engine.core.traffic import Traffic
from app.policy.events import Event
from app.policy.model.context import GlobalState, RestoreGap
from app.policy.model.frozen import replace
from app.policy.model.run import Run
from app.policy.rules import write_permission
from app.policy.rules.workflows.turns import Turn
from app.storage.runtime import global_state, runs

T = TypeVar("T")


class _Cache(dict[str, T]):
    """Caches a lookup, because policy asks for the same few versions many times for each step."""

    def __init__(self, find: Callable[[str], T]) -> None:
        self._find = find

    def __missing__(self, version: str) -> T:
        found = self[version] = self._find(version)
        return found


class Transaction(ABC):
    """The part of a `UnitOfWork` that a `Journal` uses. It does not depend on `Journal`."""

    def __init__(
        self, conn: Connection, catalog: Catalog, current: global_state.StoredState, now: float
    ) -> None:
        self.conn, self.catalog, self.stored_state, self.now = conn, catalog, current, now
        self.definitions = catalog.definitions(current.definitions)
        self.global_state = GlobalState(
            now,
            self.definitions.contracts,
            _Cache(lambda version: catalog.binding(version).adapter.contract).__getitem__,
            _Cache(lambda version: catalog.workflow(version).plan).__getitem__,
            self.definitions.rule_versions,
            current.windows,
            frozenset(pause.name for pause in current.pauses if pause.kind == "adapter"),
            frozenset(pause.name for pause in current.pauses if pause.kind == "workflow"),
            current.disabled,
            tuple(map(self._restore_gap, current.restores)),
            current.identity,
            current.is_copy,
            current.is_separate,
            self.definitions.plans,
        )
        self.traffic = Traffic(conn, self.definitions.contracts, now, current.has_breakers)
        self.once_committed: list[Callable[[], None]] = []
        self.attempt_totals = AttemptTotals()
        self.changed_turns: dict[int, Turn] = {}  # By the run's number.
        self._to_review: set[str] = set()  # The adapters whose long rate window has changed.

    def _restore_gap(self, restore: global_state.Restore) -> RestoreGap:
        then = self.catalog.definitions(restore.definitions)
        adapters = {name: contract.version for name, contract in then.contracts.items()}
        plans = {name: workflow.plan.version for name, workflow in then.workflows.items()}
        upgraded_at = self.stored_state.upgraded_at
        old_keys = upgraded_at is not None and restore.since <= upgraded_at
        times = (restore.since, restore.at, restore.lifted_at)
        return RestoreGap(restore.number, *times, adapters, plans, old_keys)

    @abstractmethod
    def run(self, number: int) -> Run:
        """Return any run, with this transaction's changes to it."""

    @abstractmethod
    def payload(self, number: int, digest: str) -> Any:
        """Return a run's payload, or None if retention has removed it."""

    @abstractmethod
    def fetch_payloads(self, wanted: Collection[tuple[int, str]]) -> None:
        """Load payloads by run and digest in one statement, ahead of `payload`."""

    def events(self, number: int) -> list[Event]:
        """Return the run's saved events, without those that are still in its journal."""
        return runs.load_events(self.conn, number)

    def set_window(self, adapter: str, until: float | None) -> None:
        before = self.global_state.windows.get(adapter, 0.0)
        self.global_state = replace(
            self.global_state, windows={**self.global_state.windows, adapter: until or 0.0}
        )
        if write_permission.is_long(max(before, until or 0.0), self.now):
            self._to_review.add(adapter)
        global_state.set_window(self.conn, adapter, until)

    def lift_long_window(self, adapter: str) -> None:
        if write_permission.is_long(self.global_state.windows.get(adapter, 0.0), self.now):
            self.set_window(adapter, None)
