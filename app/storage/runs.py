"""Loading runs, and writing their events and projections many at a time."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, insert, select, update

from app import values
from app.policy.facts import Event
from app.policy.families import ReasonFamily
from app.policy.run import Run
from app.policy.step import Step
from app.policy.trail import Trail
from app.policy.vocabulary import Category, ErrorCode
from app.storage import codec
from app.storage.store import execute_many, insert_new
from app.storage.tables import effects, events, payloads, runs, steps


class Listing(NamedTuple):
    """The columns of a step's row that policy derives."""

    state: str
    ending: str | None
    category: str | None
    dead: bool
    error: str | None
    urgency: int
    lane: str | None
    next_at: float | None
    review_at: float | None
    deadline: float | None
    deadline_near: bool
    mode: str
    retryable: bool
    reason: str | None
    reason_family: str | None


@dataclass
class StoredRun:
    """Still as text, so that a row which cannot be read harms no other run."""

    number: int
    last_event: int
    facts: str
    steps: list[tuple[str, Listing, float, Trail]] = field(default_factory=list)

    def run(self) -> Run:
        run = codec.load(self.facts, Run)
        for facts, *_ in self.steps:
            step = codec.load(facts, Step)
            run.steps[step.name] = step
        return run


LISTING = [steps.c[name] for name in Listing._fields]
TRAIL = [steps.c[name] for name in Trail._fields]
Derived = tuple[Listing, float, Trail]
_DERIVED = (*Listing._fields, *Trail._fields, "changed_at", "facts")
_TRAIL_FROM = 5 + len(LISTING)
_NUMBERS: Any = bindparam("numbers", expanding=True)
_LOAD = (
    select(runs.c.number, runs.c.last_event, runs.c.facts, steps.c.facts, steps.c.changed_at)
    .add_columns(*LISTING, *TRAIL)
    .join_from(runs, steps)
    .where(runs.c.number.in_(_NUMBERS))
    .order_by(runs.c.number, steps.c.position)
)
_LOCK = _LOAD.with_for_update(of=runs)
_FIND = select(runs.c.id, runs.c.number).where(runs.c.id.in_(bindparam("ids", expanding=True)))
# The digest is kept out of the index search, which would try each digest for each run.
_PAYLOADS = select(payloads).where(
    payloads.c.run.in_(_NUMBERS),
    payloads.c.digest.concat("").in_(bindparam("digests", expanding=True)),
)
_LAST_NUMBER = select(runs.c.number).order_by(runs.c.number.desc()).limit(1)
_UPDATE_RUN = update(runs).where(runs.c.number == bindparam("of"))
_UPDATE_STEP = update(steps).where(
    steps.c.run == bindparam("of"), steps.c.position == bindparam("at")
)


def numbers_of(link: Connection, ids: Collection[str]) -> dict[str, int]:
    return dict(link.execute(_FIND, {"ids": list(ids)}).all())


def next_number(link: Connection) -> int:
    """The write lock keeps it, and those after it, free."""
    return (link.scalar(_LAST_NUMBER) or 0) + 1


def load(link: Connection, numbers: Collection[int], lock: bool) -> dict[int, StoredRun]:
    found: dict[int, StoredRun] = {}
    rows = link.execute(_LOCK if lock else _LOAD, {"numbers": list(numbers)}).all()
    for row in rows:
        number, last_event, run_facts, step_facts, changed_at = row[:5]
        listing, trail = Listing._make(row[5:_TRAIL_FROM]), Trail._make(row[_TRAIL_FROM:])
        if number not in found:
            found[number] = StoredRun(number, last_event, run_facts)
        found[number].steps.append((step_facts, listing, changed_at, trail))
    return found


def load_payloads(
    link: Connection, wanted: Collection[tuple[int, str]]
) -> dict[tuple[int, str], str]:
    numbers, digests = ([*{pair[side] for pair in wanted}] for side in (0, 1))
    rows = link.execute(_PAYLOADS, {"numbers": numbers, "digests": digests}).all()
    return {(number, digest): value for number, digest, value in rows}


def load_events(link: Connection, number: int) -> list[Event]:
    rows = link.execute(select(events).where(events.c.run == number).order_by(events.c.id))
    return [
        Event(event_id, step, codec.load_fact(kind, fact), source, cause, happened_at, learned_at)
        for _, event_id, step, kind, source, cause, happened_at, learned_at, fact in rows
    ]


def holders(link: Connection, adapter: str, reference: str) -> Sequence[tuple[int, str]]:
    """The run's number and the step's name, for each step that was ever given this reference."""
    found = select(effects.c.run, effects.c.step).filter_by(reference=reference, adapter=adapter)
    return [(number, step) for number, step in link.execute(found)]


def set_aside(link: Connection, number: int, event: Event, review_at: float) -> None:
    """Takes a run that our own code cannot handle out of the queue, without reading its facts."""
    link.execute(insert(events), [_event_row(number, event)])
    link.execute(update(runs).filter_by(number=number).values(last_event=event.id))
    of_run = update(steps).filter_by(run=number)
    link.execute(of_run.values(lane=None, next_at=None, review_at=None))
    link.execute(
        of_run.filter_by(ending=None).values(
            error=ErrorCode.EXECUTION_FAILED,
            category=Category.REVIEW_REQUIRED,
            dead=True,
            retryable=False,
            reason=ErrorCode.EXECUTION_FAILED,
            reason_family=ReasonFamily.BACKGROUND_FAILED,
            review_at=review_at,
        )
    )


@dataclass
class Batch:
    """Rows for any number of runs. They are written with one statement a table."""

    new_runs: list[dict[str, Any]] = field(default_factory=list)
    runs: list[dict[str, Any]] = field(default_factory=list)
    new_steps: list[dict[str, Any]] = field(default_factory=list)
    steps: list[dict[str, Any]] = field(default_factory=list)
    events: list[dict[str, Any]] = field(default_factory=list)
    payloads: list[dict[str, Any]] = field(default_factory=list)
    effects: list[dict[str, Any]] = field(default_factory=list)

    def add_run(self, number: int, run: Run, added: Sequence[Event]) -> None:
        self.events += [_event_row(number, event) for event in added]
        row = {"state": run.state, "last_event": added[-1].id, "facts": codec.dump(run, "steps")}
        row["handled"] = run.handled_by is not None
        if added[0].id > 1:
            self.runs.append({"of": number, **row})
            return
        fixed = ("id", "workflow", "initiator", "input", "test", "started_at")
        self.new_runs.append({"number": number, **row, **{n: getattr(run, n) for n in fixed}})

    def add_step(self, place: tuple[int, int], step: Step, derived: Derived, is_new: bool) -> None:
        listing, changed_at, trail = derived
        row = dict(zip(_DERIVED, (*listing, *trail, changed_at, codec.dump(step)), strict=True))
        if is_new:
            row.update(name=step.name, adapter=step.adapter, direction=step.direction)
            self.new_steps.append({"run": place[0], "position": place[1], **row})
        else:
            self.steps.append({"of": place[0], "at": place[1], **row})

    def add_payloads(self, number: int, added: Mapping[str, Any]) -> None:
        self.payloads += [
            {"run": number, "digest": digest, "value": values.text(value)}
            for digest, value in added.items()
        ]

    def add_effects(self, number: int, step: Step, references: Iterable[str]) -> None:
        self.effects += [
            {"reference": reference, "adapter": step.adapter, "run": number, "step": step.name}
            for reference in references
        ]

    def extend(self, other: "Batch") -> None:
        for name, rows in vars(other).items():
            if rows:
                vars(self)[name] += rows

    def write(self, link: Connection) -> None:
        # An event's id is in its key, so two writers of one run can never both succeed.
        for statement, rows in (
            (_INSERT_RUN, self.new_runs),
            (_INSERT_EVENT, self.events),
            (_UPDATE_RUN, self.runs),
            (_INSERT_STEP, self.new_steps),
            (_UPDATE_STEP, self.steps),
            (insert_new(link, payloads), self.payloads),
            (insert_new(link, effects), self.effects),
        ):
            if rows:
                execute_many(link, statement, rows)


_INSERT_RUN, _INSERT_STEP, _INSERT_EVENT = insert(runs), insert(steps), insert(events)


def _event_row(number: int, event: Event) -> dict[str, Any]:
    kind = type(event.fact).__name__
    return {**event.__dict__, "run": number, "kind": kind, "fact": codec.dump(event.fact)}
