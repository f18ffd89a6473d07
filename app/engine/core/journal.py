"""A `Journal` holds one run inside a transaction. The run is changed by adding events to it."""

import math
import weakref
from collections.abc import Collection, Iterable
from copy import copy
from itertools import islice
from typing import Any

from app import step_stats, values
from app.adapters.call import key_uuid
from app.definitions.model import Workflow
from app.engine.alerts import outbox
from app.engine.core.transaction import Transaction
from app.policy import worklist
from app.policy.causes import cause_of
from app.policy.events import Event, EventData, RunReopened, RunStarted
from app.policy.model.context import StepContext, context_of
from app.policy.model.enums import PARTIAL_DELIVERY, Consequence, Mode, State
from app.policy.model.frozen import frozen, replace
from app.policy.model.run import Run
from app.policy.model.step import Step
from app.policy.reducer import apply
from app.policy.rules import reports, resting, transitions
from app.policy.rules.resting import Resting
from app.policy.rules.traffic import scheduling
from app.policy.rules.workflows.turns import turn_of
from app.policy.worklist import worklist_status
from app.step_stats import StepStats
from app.storage.runtime.batch import Batch, StepColumns
from app.storage.runtime.runs import StoredRun

SYSTEM = step_stats.SYSTEM
_URGENCY = {consequence: rank for rank, consequence in enumerate(Consequence)}
_MODES = {mode: mode.value for mode in Mode}  # A driver binds a plain string much faster.


@frozen
class Snapshot:
    """A run as a commit left it, kept in memory so that the next commit need not load it."""

    run: Run
    version: tuple[int, int]  # See `StoredRun.version`.
    saved: dict[str, tuple[Step, StepColumns, float]]
    stats_by_step: dict[str, StepStats]
    stamp: str
    good_until: float
    resting: Resting | None
    positions: dict[str, int]


class Journal:
    # The kept replies that may be stored. `rows` removes those that no step holds any more.
    replies: frozenset[str] = frozenset()

    def __init__(self, uow: Transaction, number: int, run: Run, version: tuple[int, int]) -> None:
        # The unit of work holds its journals. A reference cycle would leave every batch to the
        # garbage collector.
        self.uow: Transaction = weakref.proxy(uow)
        self.number, self.run = number, run
        self.last_event, self._renewals = version
        self.saved: dict[str, tuple[Step, StepColumns, float]] = {}
        self._stats_by_step: dict[str, StepStats] = {}
        self.is_settled = self.may_hold_reports = self._is_renewed = False
        self.settled_through = 0  # The last event, as of the last time the run was advanced.
        self.scopes: dict[str, dict[str, Any]] = {}  # Values for expressions, within one pass.
        # Which steps need a new look, and the global state for which that holds.
        self._resting: Resting | None = None
        self._resting_under = uow.global_state
        self._positions: dict[str, int] = {}
        self._context: StepContext | None = None
        self._events: list[Event] = []
        self._saved_state = run.state
        self._known: dict[str, Any] = {}
        self._new_payloads: dict[str, Any] = {}

    @classmethod
    def of(cls, uow: Transaction, stored: StoredRun) -> "Journal":
        journal = cls(uow, stored.number, stored.run(), stored.version)
        for step, row in zip(journal.run.steps.values(), stored.steps, strict=True):
            _, columns, at, journal._stats_by_step[step.name] = row
            journal.saved[step.name] = (step, columns, at)
            journal.may_hold_reports |= columns.is_quarantined
        return journal

    @classmethod
    def resumed(cls, uow: Transaction, number: int, snapshot: Snapshot) -> "Journal":
        """Continue from a snapshot. The journal changes it, so it can be used only once."""
        journal = cls(uow, number, snapshot.run, snapshot.version)
        journal.saved, journal._stats_by_step = snapshot.saved, snapshot.stats_by_step
        journal._resting, journal._positions = snapshot.resting, snapshot.positions
        return journal

    def snapshot(self) -> Snapshot | None:
        """Return a snapshot of a saved run, if a worker has more to do for it.

        Rows change without an event in two ways. A renewed lease is counted in the run's version. A
        review falls due at a row's `review_at` or comes with a new stamp on the global state, so
        the snapshot records both.
        """
        good_until, is_moving = math.inf, False
        for _, columns, _ in self.saved.values():
            if columns.next_at is not None:
                is_moving = True
            if columns.review_at and columns.review_at < good_until:
                good_until = columns.review_at
        if not is_moving or self.may_hold_reports:
            return None
        version, stamp = (self.last_event, self._renewals), self.uow.stored_state.stamp
        derived = (self.saved, self._stats_by_step, stamp, good_until)
        return Snapshot(self.run, version, *derived, self._still_resting(), self._positions)

    @classmethod
    def begun(
        cls, uow: Transaction, number: int, run_id: str, data: RunStarted, by: str
    ) -> "Journal":
        event = Event(1, None, data, by, None, uow.now, uow.now)
        journal = cls(
            uow, number, apply.start(run_id, event, uow.global_state.plan(data.version)), (1, 0)
        )
        journal._events.append(event)
        return journal

    def copy_for(self, reader: Transaction) -> "Journal":
        """Return a copy of a saved journal for another unit of work, which must only read it."""
        twin = copy(self)
        twin.uow = weakref.proxy(reader)
        return twin

    @property
    def workflow(self) -> Workflow:
        return self.uow.catalog.workflow(self.run.version)

    def awake(self) -> Collection[str]:
        """Return the steps that may have an event due or a row to change, in their order."""
        if at_rest := self._resting and self._still_resting():
            return sorted(at_rest.awake, key=self._position)
        return self.run.steps

    def is_awake(self, name: str) -> bool:
        at_rest = self._resting and self._still_resting()
        return at_rest is None or name in at_rest.awake

    def _still_resting(self) -> Resting | None:
        if self._resting_under is not self.uow.global_state:
            self._resting = None
        return self._resting

    def _position(self, name: str) -> int:
        if name not in self._positions:
            for each in islice(self.run.steps, len(self._positions), None):
                self._positions[each] = len(self._positions)
        return self._positions[name]

    def context(self, name: str) -> StepContext:
        last, global_state = self._context, self.uow.global_state
        if last is None or not (
            last.run is self.run and last.global_state is global_state and last.step.name == name
        ):
            last = self._context = context_of(self.run, name, global_state)
        return last

    def add(
        self,
        step: str | None,
        data: EventData,
        source: str = SYSTEM,
        caused_by: int | None = None,
        happened_at: float | None = None,
    ) -> int:
        now = self.uow.now
        if transitions.reopens(self.run, data):
            self.add(None, RunReopened(), caused_by=caused_by)
        event = Event(self.last_event + 1, step, data, source, caused_by, happened_at or now, now)
        if step is not None:
            stats = self._stats_by_step.get(step) or step_stats.begin(self.run)
            self._stats_by_step[step] = step_stats.after(
                stats, event, self.run, self.uow.global_state
            )
        before, self.run = self.run, apply.apply(self.run, event)
        if step is None:
            self._resting = None
        elif self._resting:
            self._resting.wake_after(before, self.run, step, self.workflow.plan)
        self._events.append(event)
        self.last_event = event.id
        return event.id

    def history(self) -> list[Event]:
        """Return all the run's events, including those that are not saved yet."""
        return [*self.uow.events(self.number), *self._events]

    def renew(self, name: str, lease_until: float) -> None:
        """Extend a step's lease. This is the only change that is not recorded as an event."""
        step = replace(self.run.steps[name], lease_until=lease_until)
        self.run = replace(self.run, steps={**self.run.steps, name: step})
        self._renewals, self._is_renewed = self._renewals + 1, True
        if self._resting:
            self._resting.awake.add(name)

    def keep(self, value: Any, digest: str | None = None) -> str:
        """Store a payload with the run, and return its digest."""
        digest = digest or values.digest(value)
        if self._known.get(digest) is None:
            self._known[digest] = self._new_payloads[digest] = value
        return digest

    def payload(self, digest: str) -> Any:
        if digest not in self._known:
            self._known[digest] = self.uow.payload(self.number, digest)
        return self._known[digest]

    def fetch_payloads(self, digests: Iterable[str | None]) -> None:
        """Load many payloads in one statement, ahead of `payload`."""
        wanted = (digest for digest in digests if digest and digest not in self._known)
        self.uow.fetch_payloads([(self.number, digest) for digest in wanted])

    def rows(self) -> Batch:
        """Return the rows that have changed since the last call."""
        batch = Batch()
        if self._events:
            batch.add_run(self.number, self.run, self._events)
        if self._new_payloads:
            batch.add_payloads(self.number, self._new_payloads)
        if self._is_renewed:
            batch.add_renewals(self.number, self._renewals)
        touched, changes, awake = {event.step for event in self._events}, [], self.awake()
        for name in awake:
            ctx = self.context(name)
            step, columns = ctx.step, columns_of(ctx)
            old, old_columns, changed_at = self.saved.get(name, (None, None, 0.0))
            review_at = old_columns.review_at if old_columns and not self.is_settled else None
            if not self.is_settled and old_columns and old_columns.is_quarantined:
                columns = old_columns  # A note must not hide that a report is still to be applied.
            elif review_at is not None and review_at <= self.uow.now:
                columns = replace(columns, review_at=review_at)  # That review is still due.
            if step is old and columns == old_columns and name not in touched:
                continue
            if old is None or step.revision != old.revision:
                changed_at = self.uow.now
            stats = self._stats_by_step.get(name) or step_stats.begin(self.run)
            if columns.dead and not (old_columns and old_columns.dead):
                stats = self._stats_by_step[name] = step_stats.as_dead_letter(stats, self.uow.now)
            derived = (columns, changed_at, stats)
            place = (self.number, self._position(name))
            batch.add_step(place, step, self.run, derived, is_new=old is None)
            if step.evidence.references != (old.evidence.references if old else ()):
                batch.add_effects(self.number, step, step.evidence.references)
            if ctx.contract.sends_uuid and name in touched:
                for key in reports.keys_in_use(step):
                    batch.add_key_uuid(self.number, key_uuid(key), key)
            self.saved[name] = (step, columns, changed_at)
            changes.append((step, old_columns, columns))
            if old and old.replies:
                self.replies |= {reply.digest for reply in old.replies}
        if self.replies:  # A reply belongs to one step, and that step has changed.
            held = {reply.digest for step, *_ in changes for reply in step.replies}
            batch.remove_payloads(self.number, self.replies - held)
            self.replies = frozenset()
        if self.uow.definitions.subscriptions:
            notices = outbox.of_change(self.uow, self.run, changes, self._events)
            batch.add_notices(self.number, notices)
        self._events, self._new_payloads, self._is_renewed = [], {}, False
        if self.settled_through == self.last_event and len(self.run.steps) >= resting.FEWEST_STEPS:
            self._resting = self._resting or Resting({*awake})
            self._resting_under = self.uow.global_state
            for name in awake:
                self._resting.let_rest(self.context(name))
        # This comes last, so that a change that raises cannot pass the turn on.
        if self.run.takes_turns and self.run.state is not self._saved_state:
            self.uow.changed_turns[self.number] = turn_of(self.run)
        self._saved_state = self.run.state
        return batch


def columns_of(ctx: StepContext) -> StepColumns:
    status, step = worklist_status(ctx), ctx.step
    lane = scheduling.lane_of(ctx, status.upcoming) if status.upcoming else None
    reason, family = worklist.reason_for(ctx, status.dead) if status.category else (None, None)
    is_made = step.evidence.references and not step.evidence.in_doubt
    return StepColumns(
        status.state,
        step.ending,
        status.category,
        status.dead,
        None if is_made and step.error not in PARTIAL_DELIVERY else step.error,
        _URGENCY[ctx.contract.consequence],
        lane,
        status.next_at,
        status.review_at,
        status.deadline,
        status.deadline_near,
        _MODES[ctx.contract.mode],
        status.category is not None and worklist.is_retryable(ctx),
        reason,
        family,
        _in_doubt_since(step) if status.state is State.UNKNOWN else None,
        *cause_of(ctx, status, reason),
    )


def _in_doubt_since(step: Step) -> float | None:
    """Return since when an effect may have existed. Repeats, lookups and commands leave it."""
    ends = (doubt.may_send_until for doubt in step.evidence.doubts)
    return step.writes.first_sent_at or min(ends, default=None)
