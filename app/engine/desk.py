"""One transaction: the world as it stands, and the runs that have been taken out."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from app import values
from app.adapters.call import trace_of
from app.engine import meter, noticing
from app.engine.catalog import Catalog
from app.engine.journal import SYSTEM, Journal, Snapshot
from app.policy import authority, facts
from app.policy.case import Loss, World
from app.policy.frozen import replace
from app.storage import conditions, notices, queue, runs
from app.storage.batch import Batch

if TYPE_CHECKING:
    from app.engine.tickets import Report

T = TypeVar("T")
_SET_ASIDE_FOR = 60.0


class _Remembered(dict[str, T]):
    """Policy asks for the same few versions many times a step."""

    def __init__(self, find: Callable[[str], T]) -> None:
        self._find = find

    def __missing__(self, version: str) -> T:
        found = self[version] = self._find(version)
        return found


class Desk:
    def __init__(
        self,
        link: Connection,
        catalog: Catalog,
        current: conditions.Conditions,
        now: float,
        writes: bool,
    ) -> None:
        self.link, self.catalog, self.conditions, self.now = link, catalog, current, now
        self.definitions = catalog.definitions(current.definitions)
        self.world = World(
            now,
            self.definitions.contracts,
            _Remembered(lambda version: catalog.binding(version).adapter.contract).__getitem__,
            _Remembered(lambda version: catalog.workflow(version).plan).__getitem__,
            self.definitions.rule_versions,
            current.windows,
            frozenset(pause.name for pause in current.pauses if pause.kind == "adapter"),
            frozenset(pause.name for pause in current.pauses if pause.kind == "workflow"),
            current.disabled,
            tuple(map(self._loss, current.restores)),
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

    def _loss(self, restore: conditions.Restore) -> Loss:
        then = self.catalog.definitions(restore.definitions)
        adapters = {name: contract.version for name, contract in then.contracts.items()}
        plans = {name: workflow.plan.version for name, workflow in then.workflows.items()}
        upgraded_at = self.conditions.upgraded_at
        old_keys = upgraded_at is not None and restore.since <= upgraded_at
        times = (restore.since, restore.at, restore.lifted_at)
        return Loss(restore.number, *times, adapters, plans, old_keys)

    def fetch(self, numbers: Collection[int], are_locked: bool = False) -> None:
        """Reads many runs in one statement, ahead of `journal`. A writer locks them first."""
        if missing := {*numbers} - self._stored.keys() - self._journals.keys():
            if self._writes and not are_locked:
                runs.lock(self.link, missing)
            self._stored |= runs.load(self.link, missing)

    def resume(self, left: Mapping[int, Snapshot | None]) -> None:
        """As `fetch`, but a run that is still as its snapshot has it is not read again."""
        if not left:
            return
        for number, last_event in runs.lock(self.link, left).items():
            known = left[number]
            is_same = known and (known.last_event, known.stamp) == (
                last_event,
                self.conditions.stamp,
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
        number = runs.numbers_of(self.link, [run_id]).get(run_id)
        return None if number is None else self.journal(number)

    def fetch_payloads(self, wanted: Collection[tuple[int, str]]) -> None:
        if missing := {*wanted} - self._payloads.keys():
            self._payloads |= runs.load_payloads(self.link, missing)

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

    def events(self, number: int) -> list[facts.Event]:
        """Those that have been saved."""
        return runs.load_events(self.link, number)

    def set_window(self, adapter: str, until: float | None) -> None:
        before = self.world.windows.get(adapter, 0.0)
        self.world = replace(self.world, windows={**self.world.windows, adapter: until or 0.0})
        if authority.is_long(max(before, until or 0.0), self.now):
            self._to_review.add(adapter)
        conditions.set_window(self.link, adapter, until)

    def lift_long_window(self, adapter: str) -> None:
        if authority.is_long(self.world.windows.get(adapter, 0.0), self.now):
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
            meter.log_set_aside(notices.run_id(self.link, number), step, attempt, trace_of(error))
            self._set_aside(number, trace_of(error), report)
            return None
        return result

    def _set_aside(self, number: int, trace: str, report: "Report | None") -> None:
        """Keep the report that was being recorded, so that the next try can apply it."""
        for held in (self._stored, self._journals, self._unsaved):
            held.pop(number, None)
        self.save()
        last_event = runs.load(self.link, [number])[number].last_event
        fact, cause, step = facts.Crashed(trace), None, None
        if report is not None:
            cause, step = report.ticket.event, report.ticket.step
            fact = facts.Crashed(trace, report.finding.seen)
            self._batch.add_payloads(number, report.payloads)
            self.save()
        event = facts.Event(last_event + 1, None, fact, SYSTEM, cause, self.now, self.now)
        noticing.set_aside(self, number)
        runs.set_aside(self.link, number, event, step, self.now + _SET_ASIDE_FOR)

    def save(self) -> None:
        for journal in self._unsaved.values():
            self._batch.extend(journal.rows())
        self._batch.write(self.link)
        self._batch, self._unsaved = Batch(), {}
        while self._to_review:  # Last, or rows from before the window would write over the marks.
            queue.review_soon(self.link, self.now, self._to_review.pop())
