"""A `Journal` holds one run inside a transaction. The run is changed by adding events to it."""

import math
import weakref
from typing import Any, NamedTuple

from app import step_stats, values
from app.definitions.model import Workflow
from app.engine.alerts import outbox
from app.engine.core.transaction import Transaction
from app.policy import worklist
from app.policy.events import Event, EventData, RunReopened, RunStarted
from app.policy.model.context import StepContext, context_of
from app.policy.model.enums import PARTIAL_DELIVERY, Consequence, Mode, State
from app.policy.model.frozen import replace
from app.policy.model.run import Run
from app.policy.model.step import Step
from app.policy.reducer import apply
from app.policy.rules import resting, scheduling, transitions
from app.policy.rules.resting import Resting
from app.policy.worklist import worklist_status
from app.step_stats import StepStats
from app.storage.runtime.batch import Batch, StepColumns
from app.storage.runtime.runs import StoredRun

SYSTEM = step_stats.SYSTEM
_URGENCY = {consequence: rank for rank, consequence in enumerate(Consequence)}
_MODES = {mode: mode.value for mode in Mode}  # A driver binds a plain string much faster.


class Snapshot(NamedTuple):
    """A run as a commit left it, kept in memory so that the next commit need not load it."""

    run: Run
    last_event: int
    saved: dict[str, tuple[Step, StepColumns, float]]
    stats_by_step: dict[str, StepStats]
    stamp: str
    good_until: float
    resting: Resting


class Journal:
    def __init__(self, uow: Transaction, number: int, run: Run, last_event: int) -> None:
        # The unit of work holds its journals. A reference cycle would leave every batch to the
        # garbage collector.
        self.uow: Transaction = weakref.proxy(uow)
        self.number, self.run, self.last_event = number, run, last_event
        self.saved: dict[str, tuple[Step, StepColumns, float]] = {}
        self._stats_by_step: dict[str, StepStats] = {}
        self.is_settled = self.may_hold_reports = False
        self.settled_through = 0  # The last event, as of the last time the run was advanced.
        # The steps that need no new look, and the global state for which that holds.
        self._resting: Resting = {}
        self._resting_under = uow.global_state
        self._context: StepContext | None = None
        self._events: list[Event] = []
        self._known: dict[str, Any] = {}
        self._new_payloads: dict[str, Any] = {}

    @classmethod
    def of(cls, uow: Transaction, stored: StoredRun) -> "Journal":
        journal = cls(uow, stored.number, stored.run(), stored.last_event)
        for step, row in zip(journal.run.steps.values(), stored.steps, strict=True):
            _, columns, at, journal._stats_by_step[step.name] = row
            journal.saved[step.name] = (step, columns, at)
            journal.may_hold_reports |= columns.is_quarantined
        return journal

    @classmethod
    def resumed(cls, uow: Transaction, number: int, snapshot: Snapshot) -> "Journal":
        journal = cls(uow, number, snapshot.run, snapshot.last_event)
        journal.saved, journal._stats_by_step = snapshot.saved.copy(), snapshot.stats_by_step.copy()
        journal._resting = snapshot.resting
        return journal

    def snapshot(self) -> Snapshot | None:
        """Return a snapshot of the run, or None if its rows could change unnoticed.

        Rows change without an event in two ways. One is a renewed lease, so a run with several
        calls in flight gets no snapshot. The other is a review, which falls due at a row's
        `review_at` or comes with a new stamp on the global state, so the snapshot records both.
        """
        good_until, calls_in_flight = math.inf, 0
        for step, columns, _ in self.saved.values():
            calls_in_flight += step.in_flight is not None
            if columns.review_at and columns.review_at < good_until:
                good_until = columns.review_at
        if calls_in_flight > 1 or self.may_hold_reports:
            return None
        stamp, at_rest = self.uow.stored_state.stamp, self._resting and self.resting_steps()
        return Snapshot(
            self.run, self.last_event, self.saved, self._stats_by_step, stamp, good_until, at_rest
        )

    @classmethod
    def begun(
        cls, uow: Transaction, number: int, run_id: str, data: RunStarted, by: str
    ) -> "Journal":
        event = Event(1, None, data, by, None, uow.now, uow.now)
        journal = cls(
            uow, number, apply.start(run_id, event, uow.global_state.plan(data.version)), 1
        )
        journal._events.append(event)
        return journal

    @property
    def workflow(self) -> Workflow:
        return self.uow.catalog.workflow(self.run.version)

    def resting_steps(self) -> Resting:
        """Return the steps that have no event due, and whose rows are up to date."""
        if self._resting and self._resting_under is not self.uow.global_state:
            self._resting = {}
        return self._resting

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
        if self._resting:
            self._resting = resting.still_resting(self._resting, before, self.run, step)
        self._events.append(event)
        self.last_event = event.id
        return event.id

    def renew(self, name: str, lease_until: float) -> None:
        """Extend a step's lease. This is the only change that is not recorded as an event."""
        step = replace(self.run.steps[name], lease_until=lease_until)
        self.run = replace(self.run, steps={**self.run.steps, name: step})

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

    def rows(self) -> Batch:
        """Return the rows that have changed since the last call."""
        batch = Batch()
        if self._events:
            batch.add_run(self.number, self.run, self._events)
        if self._new_payloads:
            batch.add_payloads(self.number, self._new_payloads)
        before = self.saved.copy() if self.uow.definitions.subscriptions else None
        touched = {event.step for event in self._events}
        at_rest = self._resting and self.resting_steps()
        for position, (name, step) in enumerate(self.run.steps.items()):
            if name in at_rest:
                continue
            columns = columns_of(self.context(name))
            old, old_columns, changed_at = self.saved.get(name, (None, None, 0.0))
            review_at = old_columns.review_at if old_columns and not self.is_settled else None
            if not self.is_settled and old_columns and old_columns.is_quarantined:
                columns = old_columns  # A note must not hide that a report is still to be applied.
            elif review_at is not None and review_at <= self.uow.now:
                columns = columns._replace(review_at=review_at)  # That review is still due.
            if step is old and columns == old_columns and name not in touched:
                continue
            if old is None or step.revision != old.revision:
                changed_at = self.uow.now
            stats = self._stats_by_step.get(name) or step_stats.begin(self.run)
            derived = (columns, changed_at, stats)
            batch.add_step((self.number, position), step, self.run, derived, is_new=old is None)
            if step.evidence.references != (old.evidence.references if old else ()):
                batch.add_effects(self.number, step, step.evidence.references)
            self.saved[name] = (step, columns, changed_at)
        if before is not None:
            notices = outbox.of_change(self.uow, self.run, before, self.saved, self._events)
            batch.add_notices(self.number, notices)
        self._events, self._new_payloads = [], {}
        if self.settled_through == self.last_event and len(self.run.steps) >= resting.FEWEST_STEPS:
            self._let_steps_rest()
        return batch

    def _let_steps_rest(self) -> None:
        at_rest = dict(self.resting_steps())
        for name in self.run.steps.keys() - at_rest.keys():
            at_rest |= resting.rests(self.context(name))
        self._resting, self._resting_under = at_rest, self.uow.global_state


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
    )


def _in_doubt_since(step: Step) -> float | None:
    """Return since when an effect may have existed. Repeats, lookups and commands leave it."""
    ends = (doubt.may_send_until for doubt in step.evidence.doubts)
    return step.writes.first_sent_at or min(ends, default=None)
