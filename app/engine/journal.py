"""One run inside a transaction. Adding an event is the only way to change it."""

import math
import weakref
from typing import TYPE_CHECKING, Any, NamedTuple

from app import values
from app.definitions.model import Workflow
from app.engine import noticing
from app.policy import backlog, consequences, facts, fold, trail
from app.policy.case import Case, case_of
from app.policy.facts import Event, Fact
from app.policy.frozen import replace
from app.policy.run import Run
from app.policy.step import Step
from app.policy.trail import Trail
from app.policy.vocabulary import Consequence, ErrorCode, Kind, Mode, State
from app.policy.worklist import standing
from app.storage import queue
from app.storage.batch import Batch, Listing
from app.storage.runs import StoredRun

if TYPE_CHECKING:
    from app.engine.desk import Desk

SYSTEM = trail.SYSTEM
_URGENCY = {consequence: rank for rank, consequence in enumerate(Consequence)}
_MODES = {mode: mode.value for mode in Mode}  # A driver binds a plain string much faster.


class Snapshot(NamedTuple):
    """A run as one commit left it."""

    run: Run
    last_event: int
    saved: dict[str, tuple[Step, Listing, float]]
    trails: dict[str, Trail]
    stamp: str
    good_until: float


class Journal:
    def __init__(self, desk: "Desk", number: int, run: Run, last_event: int) -> None:
        # The desk holds its journals. A cycle would leave every batch to the garbage collector.
        self.desk: Desk = weakref.proxy(desk)
        self.number, self.run, self.last_event = number, run, last_event
        self.saved: dict[str, tuple[Step, Listing, float]] = {}
        self._trails: dict[str, Trail] = {}
        self.is_settled = self.may_hold_reports = False
        self._case: Case | None = None
        self._events: list[Event] = []
        self._known: dict[str, Any] = {}
        self._new_payloads: dict[str, Any] = {}

    @classmethod
    def of(cls, desk: "Desk", stored: StoredRun) -> "Journal":
        journal = cls(desk, stored.number, stored.run(), stored.last_event)
        for step, row in zip(journal.run.steps.values(), stored.steps, strict=True):
            _, listing, at, journal._trails[step.name] = row
            journal.saved[step.name] = (step, listing, at)
            journal.may_hold_reports |= listing.is_set_aside
        return journal

    @classmethod
    def resumed(cls, desk: "Desk", number: int, left: Snapshot) -> "Journal":
        journal = cls(desk, number, left.run, left.last_event)
        journal.saved, journal._trails = left.saved.copy(), left.trails.copy()
        return journal

    def snapshot(self) -> Snapshot | None:
        """Without an event, rows change only by a renewed lease, or by a review.

        A review falls due at a row's `review_at`, or comes with a new stamp on the conditions.
        """
        good_until, flights = math.inf, 0
        for step, listing, _ in self.saved.values():
            flights += step.flight is not None
            good_until = min(good_until, listing.review_at or math.inf)
        if flights > 1 or self.may_hold_reports:
            return None
        stamp = self.desk.conditions.stamp
        return Snapshot(self.run, self.last_event, self.saved, self._trails, stamp, good_until)

    @classmethod
    def begun(
        cls, desk: "Desk", number: int, run_id: str, fact: facts.Started, by: str
    ) -> "Journal":
        event = Event(1, None, fact, by, None, desk.now, desk.now)
        journal = cls(desk, number, fold.start(run_id, event, desk.world.plan(fact.version)), 1)
        journal._events.append(event)
        return journal

    @property
    def workflow(self) -> Workflow:
        return self.desk.catalog.workflow(self.run.version)

    def case(self, name: str) -> Case:
        last, world = self._case, self.desk.world
        if last is None or not (
            last.run is self.run and last.world is world and last.step.name == name
        ):
            last = self._case = case_of(self.run, name, world)
        return last

    def add(
        self,
        step: str | None,
        fact: Fact,
        source: str = SYSTEM,
        caused_by: int | None = None,
        happened_at: float | None = None,
    ) -> int:
        now = self.desk.now
        if consequences.reopens(self.run, fact):
            self.add(None, facts.Reopened(), caused_by=caused_by)
        event = Event(self.last_event + 1, step, fact, source, caused_by, happened_at or now, now)
        if step is not None:
            self._trails[step] = trail.after(self._trail(step), event, self.run, self.desk.world)
        self.run = fold.apply(self.run, event)
        self._events.append(event)
        self.last_event = event.id
        return event.id

    def _trail(self, name: str) -> Trail:
        return self._trails.get(name) or trail.begin(self.run)

    def renew(self, name: str, lease_until: float) -> None:
        """A heartbeat is the one change that is no event."""
        step = replace(self.run.steps[name], lease_until=lease_until)
        self.run = replace(self.run, steps={**self.run.steps, name: step})

    def keep(self, value: Any, digest: str | None = None) -> str:
        digest = digest or values.digest(value)
        if self._known.get(digest) is None:
            self._known[digest] = self._new_payloads[digest] = value
        return digest

    def payload(self, digest: str) -> Any:
        if digest not in self._known:
            self._known[digest] = self.desk.payload(self.number, digest)
        return self._known[digest]

    def rows(self) -> Batch:
        """What has changed since the last call."""
        batch = Batch()
        if self._events:
            batch.add_run(self.number, self.run, self._events)
        batch.add_payloads(self.number, self._new_payloads)
        before = self.saved.copy() if self.desk.definitions.watch else None
        touched = {event.step for event in self._events}
        for position, (name, step) in enumerate(self.run.steps.items()):
            listing = listing_of(self.case(name))
            old, old_listing, changed_at = self.saved.get(name, (None, None, 0.0))
            review_at = old_listing.review_at if old_listing and not self.is_settled else None
            if old_listing and old_listing.is_set_aside and not self.is_settled:
                listing = old_listing  # A note must not hide that a report is still to be applied.
            elif review_at is not None and review_at <= self.desk.now:
                listing = listing._replace(review_at=review_at)  # That review is still owed.
            if step is old and listing == old_listing and name not in touched:
                continue
            if old is None or step.revision != old.revision:
                changed_at = self.desk.now
            derived = (listing, changed_at, self._trail(name))
            batch.add_step((self.number, position), step, self.run, derived, is_new=old is None)
            if step.evidence.references != (old.evidence.references if old else ()):
                batch.add_effects(self.number, step, step.evidence.references)
            self.saved[name] = (step, listing, changed_at)
        if before is not None:
            batch.add_notices(self.number, noticing.of_change(self, before, self._events))
        self._events, self._new_payloads = [], {}
        return batch


def listing_of(case: Case) -> Listing:
    stands, step = standing(case), case.step
    lane = None
    if stands.move is not None:
        query = queue.CHECKS if stands.move.errand else queue.QUERIES
        lane = queue.WRITES if stands.move.kind is Kind.WRITE else query
    reason, family = backlog.reason_for(case, stands.dead) if stands.category else (None, None)
    is_made = step.evidence.references and not step.evidence.in_doubt
    return Listing(
        stands.state,
        step.ending,
        stands.category,
        stands.dead,
        None if is_made and step.error is not ErrorCode.PARTLY_REFUSED else step.error,
        _URGENCY[case.contract.consequence],
        lane,
        stands.next_at,
        stands.review_at,
        stands.deadline,
        stands.deadline_near,
        _MODES[case.contract.mode],
        stands.category is not None and backlog.is_retryable(case),
        reason,
        family,
        _doubted_at(step) if stands.state is State.UNKNOWN else None,
    )


def _doubted_at(step: Step) -> float | None:
    """Since when an effect may have existed. No repeat, lookup or command moves it."""
    quiet = (doubt.quiet_at for doubt in step.evidence.doubts)
    return step.writes.first_sent_at or min(quiet, default=None)
