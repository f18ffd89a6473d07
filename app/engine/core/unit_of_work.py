"""A `UnitOfWork` is one transaction. It loads runs as journals, and saves their changes."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from app import values
from app.engine.alerts import outages
from app.engine.core.advance import advance
from app.engine.core.catalog import Catalog
from app.engine.core.journal import Journal, Snapshot
from app.engine.core.snapshots import Snapshots
from app.engine.core.transaction import Transaction
from app.policy.model.run import Run
from app.policy.rules import copies
from app.policy.rules.workflows.turns import Turn
from app.storage.runtime import global_state, queue, runs, turns
from app.storage.runtime.batch import Batch

T = TypeVar("T")
_TURNS_AT_ONCE = 200


class UnitOfWork(Transaction):
    def __init__(
        self,
        conn: Connection,
        catalog: Catalog,
        current: global_state.StoredState,
        now: float,
        writes: bool,
    ) -> None:
        super().__init__(conn, catalog, current, now)
        self._writes = writes
        self._stored: dict[int, runs.StoredRun] = {}
        self._journals: dict[int, Journal] = {}
        self._numbers: dict[str, int] = {}  # By the run's id.
        self._unsaved: dict[int, Journal] = {}
        self._payloads: dict[tuple[int, str], str] = {}
        self._batch = Batch()
        self.bytes_parsed = 0
        self.has_removed = False  # It removed a payload, of which the log may hold a copy.
        self.has_queued = False  # It saved a step that a worker has something to do for.

    def fetch(self, numbers: Collection[int], are_locked: bool = False) -> None:
        """Load many runs in one statement, ahead of `journal`. A writer locks them first."""
        if missing := {*numbers} - self._stored.keys() - self._journals.keys():
            if self._writes and not are_locked:
                runs.lock(self.conn, missing)
            self._stored |= runs.load(self.conn, missing)

    def resume(self, numbers: Collection[int], kept: Snapshots, are_locked: bool = False) -> None:
        """Load runs as `fetch` does, but use a run's snapshot if that is still current."""
        missing = {*numbers} - self._stored.keys() - self._journals.keys()
        snapshots = kept.take(missing)
        if locking := snapshots if are_locked else missing:
            for number, version in runs.lock(self.conn, locking).items():
                known, current = snapshots.get(number), (version, self.stored_state.stamp)
                if (
                    known
                    and (known.version, known.stamp) == current
                    and self.now < known.good_until
                ):
                    self._journals[number] = Journal.resumed(self, number, known)
        self.fetch(missing, are_locked=True)

    def snapshots(self) -> dict[int, Snapshot]:
        """Return snapshots of the runs that a worker has more to do for. Call `save` first."""
        journals = self._journals.items()
        return {number: taken for number, journal in journals if (taken := journal.snapshot())}

    def journal(self, number: int) -> Journal:
        journal = self._unsaved[number] = self._open(number)
        return journal

    def run(self, number: int) -> Run:
        return self.journal(number).run

    def _open(self, number: int) -> Journal:
        if number not in self._journals:
            if number not in self._stored:
                self.fetch([number])
            self._journals[number] = Journal.of(self, self._stored[number])
        return self._journals[number]

    def find(self, run_id: str) -> Journal | None:
        if run_id not in self._numbers:
            self._numbers |= runs.numbers_of(self.conn, [run_id])
        return self.journal(self._numbers[run_id]) if run_id in self._numbers else None

    def find_all(self, run_ids: Collection[str], skip_locked: bool = False) -> set[str]:
        """Load runs in few statements, ahead of `find`, and return the ids of those that exist.

        With `skip_locked`, a run that another writer holds is not loaded or waited for.
        """
        numbers = runs.numbers_of(self.conn, run_ids)
        self._numbers |= numbers
        if numbers and skip_locked:
            self.fetch(runs.lock_free(self.conn, [*numbers.values()]), are_locked=True)
        else:
            self.fetch(numbers.values())
        return {*numbers}

    def has_loaded(self, run_id: str) -> bool:
        return self._numbers.get(run_id) in self._stored

    def add(self, begun: Journal) -> None:
        """Take a new run, which `save` then stores."""
        self._numbers[begun.run.id], self._journals[begun.number] = begun.number, begun
        self.journal(begun.number)

    def join_queues(self, queues: Mapping[int, str]) -> None:
        """Put new runs at the end of their `one_at_a_time` queues. `save` passes the turns on."""
        self._write()
        turns.join(self.conn, queues)
        self.changed_turns |= dict.fromkeys(queues, Turn.WAITING)

    def fetch_payloads(self, wanted: Collection[tuple[int, str]]) -> None:
        if missing := {*wanted} - self._payloads.keys():
            self._payloads |= runs.load_payloads(self.conn, missing)

    def fetch_inputs(self, steps: Collection[tuple[int, str]]) -> list[int]:
        """Load the steps' inputs in one statement, and return the length of each one's text."""
        wanted = []
        for number, name in steps:
            try:
                digest = self._open(number).run.steps[name].input
            except Exception:
                digest = None  # `isolated` will hit the same error, and handles it.
            wanted.append((number, digest or ""))
        self.fetch_payloads(wanted)
        return [len(self._payloads.get(each, "")) for each in wanted]

    def drop_fetched_payloads(self) -> None:
        """Free the payloads that were fetched and not read."""
        self._payloads.clear()

    def payload(self, number: int, digest: str) -> Any:
        """Return None if retention has removed it. Policy sends nothing from such an input."""
        if (number, digest) not in self._payloads:
            self.fetch_payloads([(number, digest)])
            if (number, digest) not in self._payloads and self._open(number).run.purged:
                return None
        text = self._payloads.pop((number, digest))
        self.bytes_parsed += len(text)
        return values.decode(text)

    def change(self, number: int, change: Callable[[Journal], T]) -> T:
        """Change a run and build its rows at once, so that an error in either is raised here."""
        journal = self._open(number)
        result = change(journal)
        self._batch.extend(journal.rows())
        return result

    def forget(self, number: int) -> None:
        """Drop a run from memory, with any changes whose rows have not been built."""
        for cache in (self._stored, self._journals, self._unsaved):
            cache.pop(number, None)

    def save(self) -> None:
        self._write()
        if self.changed_turns:
            self._pass_turns_on()
            self.start_turns()
        outages.report_changes(self, self.traffic.save())
        # This comes last, or rows built before the window changed would overwrite `review_at`.
        while self._to_review:
            queue.review_soon(self.conn, self.now, self._to_review.pop())

    def start_turns(self) -> None:
        """Advance runs whose turn has come. The scheduler takes those that are left."""
        numbers = turns.take_due(self.conn, _TURNS_AT_ONCE)
        self.fetch(numbers, are_locked=True)
        for number in numbers:
            if copies.keeps_runs_as_they_are(self.global_state):
                queue.review_run(self.conn, number, self.now)  # A review puts off its deadline.
                continue
            try:
                self.change(number, advance)
            except DBAPIError:
                raise
            except Exception:  # The review quarantines it. It must not fail this transaction.
                self.forget(number)
                queue.review_run(self.conn, number, self.now)
        self._write()
        self._pass_turns_on()

    def _pass_turns_on(self) -> None:
        changed, self.changed_turns = self.changed_turns, {}
        if changed:
            turns.pass_on(self.conn, changed, self.now)

    def _write(self) -> None:
        for journal in self._unsaved.values():
            self._batch.extend(journal.rows())
        self._batch.write(self.conn)
        self.has_removed |= bool(self._batch.removed)
        self.has_queued |= self._batch.has_queued
        self._batch, self._unsaved = Batch(), {}
