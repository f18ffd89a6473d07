"""One transaction: the world as it stands, and the runs that have been taken out."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from app import values
from app.adapters.call import trace_of
from app.engine.alerts import outbox
from app.engine.core.catalog import Catalog
from app.engine.core.journal import SYSTEM, Journal, Snapshot
from app.engine.worker import metrics
from app.policy.events import Event, RunQuarantined
from app.policy.model.context import GlobalState, RestoreGap
from app.policy.model.frozen import replace
from app.policy.rules import write_permission
from app.storage.runtime import global_state, notices, queue, runs
from app.storage.runtime.batch import Batch

if TYPE_CHECKING:
    from app.engine.worker.leases import Report

T = TypeVar("T")
_QUARANTINE_FOR = 60.0


class _Remembered(dict[str, T]):
    """Policy asks for the same few versions many times a step."""

    def __init__(self, find: Callable[[str], T]) -> None:
        self._find = find

    def __missing__(self, version: str) -> T:
        found = self[version] = self._find(version)
        return found


class UnitOfWork:
    def __init__(
        self,
        conn: Connection,
        catalog: Catalog,
        current: global_state.StoredState,
        now: float,
        writes: bool,
    ) -> None:
        self.conn, self.catalog, self.stored_state, self.now = conn, catalog, current, now
        self.definitions = catalog.definitions(current.definitions)
        self.global_state = GlobalState(
            now,
            self.definitions.contracts,
            _Remembered(lambda version: catalog.binding(version).adapter.contract).__getitem__,
            _Remembered(lambda version: catalog.workflow(version).plan).__getitem__,
            self.definitions.rule_versions,
            current.windows,
            frozenset(pause.name for pause in current.pauses if pause.kind == "adapter"),
            frozenset(pause.name for pause in current.pauses if pause.kind == "workflow"),
            current.disabled,
            tuple(map(self._restore_gap, current.restores)),
            current.identity,
            current.is_copy,
            current.is_separate,
        )
        self._writes = writes
        self._stored: dict[int, runs.StoredRun] = {}
        self._journals: dict[int, Journal] = {}
        self._unsaved: dict[int, Journal] = {}
        self._payloads: dict[tuple[int, str], str] = {}
        self._batch = Batch()
        self._to_review: set[str] = set()  # Adapters.
        self.once_committed: list[Callable[[], None]] = []

    def _restore_gap(self, restore: global_state.Restore) -> RestoreGap:
        then = self.catalog.definitions(restore.definitions)
        adapters = {name: contract.version for name, contract in then.contracts.items()}
        plans = {name: workflow.plan.version for name, workflow in then.workflows.items()}
        upgraded_at = self.stored_state.upgraded_at
        old_keys = upgraded_at is not None and restore.since <= upgraded_at
        times = (restore.since, restore.at, restore.lifted_at)
        return RestoreGap(restore.number, *times, adapters, plans, old_keys)

    def fetch(self, numbers: Collection[int], are_locked: bool = False) -> None:
        """Reads many runs in one statement, ahead of `journal`. A writer locks them first."""
        if missing := {*numbers} - self._stored.keys() - self._journals.keys():
            if self._writes and not are_locked:
                runs.lock(self.conn, missing)
            self._stored |= runs.load(self.conn, missing)

    def resume(self, left: Mapping[int, Snapshot | None]) -> None:
        """As `fetch`, but a run that is still as its snapshot has it is not read again."""
        if not left:
            return
        for number, last_event in runs.lock(self.conn, left).items():
            known = left[number]
            is_same = known and (known.last_event, known.stamp) == (
                last_event,
                self.stored_state.stamp,
            )
            if known and is_same and self.now < known.good_until:
                self._journals[number] = Journal.resumed(self, number, known)
        self.fetch(left, are_locked=True)

    def snapshot(self, number: int) -> Snapshot | None:
        """Once all is saved."""
        return self._journals[number].snapshot() if number in self._journals else None

    def journal(self, number: int) -> Journal:
        journal = self._unsaved[number] = self._open(number)
        return journal

    def _open(self, number: int) -> Journal:
        if number not in self._journals:
            if number not in self._stored:
                self.fetch([number])
            self._journals[number] = Journal.of(self, self._stored[number])
        return self._journals[number]

    def find(self, run_id: str) -> Journal | None:
        number = runs.numbers_of(self.conn, [run_id]).get(run_id)
        return None if number is None else self.journal(number)

    def fetch_payloads(self, wanted: Collection[tuple[int, str]]) -> None:
        if missing := {*wanted} - self._payloads.keys():
            self._payloads |= runs.load_payloads(self.conn, missing)

    def fetch_inputs(self, steps: Collection[tuple[int, str]]) -> None:
        wanted = []
        for number, name in steps:
            with suppress(Exception):  # `isolated` meets the same error, and deals with it.
                wanted.append((number, self._open(number).run.steps[name].input or ""))
        self.fetch_payloads(wanted)

    def payload(self, number: int, digest: str) -> Any:
        """None if retention has removed it. Policy sends nothing from such an input."""
        if (number, digest) not in self._payloads:
            self.fetch_payloads([(number, digest)])
            if (number, digest) not in self._payloads and self._open(number).run.purged:
                return None
        return values.decode(self._payloads.pop((number, digest)))

    def events(self, number: int) -> list[Event]:
        """Those that have been saved."""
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

    def isolated(
        self,
        number: int,
        change: Callable[[Journal], T],
        step: str | None = None,
        attempt: int | None = None,
        report: "Report | None" = None,
    ) -> T | None:
        """If our own code raises on one run, that run is set aside and the others go on."""
        try:
            journal = self._open(number)
            result = change(journal)
            self._batch.extend(journal.rows())
        except DBAPIError:
            raise
        except Exception as error:
            metrics.log_quarantine(
                notices.run_id(self.conn, number), step, attempt, trace_of(error)
            )
            self._quarantine(number, trace_of(error), report)
            return None
        return result

    def _quarantine(self, number: int, trace: str, report: "Report | None") -> None:
        """Keep the report that was being recorded, so that the next try can apply it."""
        for held in (self._stored, self._journals, self._unsaved):
            held.pop(number, None)
        self.save()
        last_event = runs.load(self.conn, [number])[number].last_event
        data, cause, step = RunQuarantined(trace), None, None
        if report is not None:
            cause, step = report.lease.event, report.lease.step
            data = RunQuarantined(trace, report.attempt_result.observation)
            self._batch.add_payloads(number, report.payloads)
            self.save()
        event = Event(last_event + 1, None, data, SYSTEM, cause, self.now, self.now)
        outbox.notice_quarantine(self, number)
        runs.quarantine(self.conn, number, event, step, self.now + _QUARANTINE_FOR)

    def save(self) -> None:
        for journal in self._unsaved.values():
            self._batch.extend(journal.rows())
        self._batch.write(self.conn)
        self._batch, self._unsaved = Batch(), {}
        while self._to_review:  # Last, or rows from before the window would write over the marks.
            queue.review_soon(self.conn, self.now, self._to_review.pop())
