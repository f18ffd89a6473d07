"""Find, lock, load and quarantine runs."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, Connection, bindparam, func, select, update

from app.policy.events import Event, EventData
from app.policy.model.frozen import field_names
from app.policy.model.run import Run
from app.policy.rules.quarantine import QuarantineStatus
from app.step_stats import StepStats
from app.storage.backends.statements import Prepared, among, listed, run_often
from app.storage.runtime import codec
from app.storage.runtime.batch import StepColumns, add_event
from app.storage.tables import effects, events, payloads, runs, steps


@dataclass
class StoredRun:
    """A run's rows, not yet decoded, so that an unreadable row harms no other run."""

    number: int
    last_event: int
    renewals: int
    own: Sequence[Any]  # Its `RUN` columns.
    steps: list[tuple[str, StepColumns, float, StepStats]] = field(default_factory=list)

    @property
    def version(self) -> tuple[int, int]:
        """It changes with each event, and with each renewal of a lease."""
        return self.last_event, self.renewals

    def run(self) -> Run:
        run = codec.load_run(*self.own)
        for text, *_ in self.steps:
            step = codec.load_step(text, run.input)
            run.steps[step.name] = step
        return run


RUN = [runs.c[name] for name in ("facts", *codec.OF_RUN)]
STEP_COLUMNS = [steps.c[name] for name in field_names(StepColumns)]
STATS_COLUMNS = [steps.c[name] for name in field_names(StepStats)]
_COLUMNS_FROM = 5 + len(RUN)
_STATS_FROM = _COLUMNS_FROM + len(STEP_COLUMNS)
_LOAD = Prepared(
    lambda database: (
        select(runs.c.number, runs.c.last_event, runs.c.renewals, steps.c.facts, steps.c.changed_at)
        .add_columns(*RUN, *STEP_COLUMNS, *STATS_COLUMNS)
        .join_from(runs, steps)
        .where(among(database, runs.c.number, "numbers"))
        .order_by(runs.c.number, steps.c.position)
    )
)


def _locking(skip_locked: bool) -> Prepared:
    return Prepared(
        lambda database: (
            select(runs.c.number, runs.c.last_event, runs.c.renewals)
            .where(among(database, runs.c.number, "numbers"))
            .order_by(runs.c.number)
            .with_for_update(key_share=True, skip_locked=skip_locked)
        )
    )


_LOCK, _LOCK_FREE = _locking(skip_locked=False), _locking(skip_locked=True)
_EVENTS = Prepared(lambda _: select(events).filter_by(run=bindparam("run")).order_by(events.c.id))
_FIND = Prepared(
    lambda database: select(runs.c.id, runs.c.number).where(among(database, runs.c.id, "ids"))
)


def _payloads(digest: ColumnElement[Any]) -> Prepared:
    return Prepared(
        lambda database: select(payloads).where(
            among(database, payloads.c.run, "numbers"), among(database, digest, "digests")
        )
    )


# For many runs the digest is kept out of the index search, which would try each one for each run.
_OF_FEW_RUNS, _OF_MANY_RUNS = _payloads(payloads.c.digest), _payloads(payloads.c.digest.concat(""))
_FEW_RUNS = 4
_LAST_NUMBER = Prepared(lambda _: select(func.max(runs.c.number)))
_DRAW_NUMBERS = "SELECT nextval('runs_number_seq') FROM generate_series(1, %s)"


def numbers_of(conn: Connection, ids: Collection[str]) -> dict[str, int]:
    return dict(_FIND.rows(conn, ids=listed(ids)))


def new_numbers(conn: Connection, count: int) -> Sequence[int]:
    if conn.dialect.name == "postgresql":
        return [number for (number,) in run_often(conn, _DRAW_NUMBERS, (count,))]
    first = (_LAST_NUMBER.rows(conn)[0][0] or 0) + 1
    return range(first, first + count)  # The write lock keeps them free.


def lock(conn: Connection, numbers: Collection[int]) -> dict[int, tuple[int, int]]:
    """Lock the runs, and return each one's version.

    This is separate from `load`. A statement that had waited for a run's lock would join the run to
    its steps as they were before the wait.
    """
    rows = _LOCK.rows(conn, numbers=listed(numbers))
    return {number: (last_event, renewals) for number, last_event, renewals in rows}


def lock_free(conn: Connection, numbers: Collection[int]) -> list[int]:
    """Lock and return those of the runs that no other writer holds."""
    if conn.dialect.name == "sqlite":
        return [*numbers]  # The write lock covers them all.
    return [number for number, _, _ in _LOCK_FREE.rows(conn, numbers=listed(numbers))]


def load(conn: Connection, numbers: Collection[int]) -> dict[int, StoredRun]:
    found: dict[int, StoredRun] = {}
    for row in _LOAD.rows(conn, numbers=listed(numbers)):
        number, last_event, renewals, step_text, changed_at = row[:5]
        columns = StepColumns(*row[_COLUMNS_FROM:_STATS_FROM])
        stats = StepStats(*row[_STATS_FROM:])
        if number not in found:
            found[number] = StoredRun(number, last_event, renewals, row[5:_COLUMNS_FROM])
        found[number].steps.append((step_text, columns, changed_at, stats))
    return found


def load_payloads(
    conn: Connection, wanted: Collection[tuple[int, str]]
) -> dict[tuple[int, str], str]:
    numbers, digests = ({pair[side] for pair in wanted} for side in (0, 1))
    statement = _OF_FEW_RUNS if len(numbers) <= _FEW_RUNS else _OF_MANY_RUNS
    rows = statement.rows(conn, numbers=listed(numbers), digests=listed(digests))
    return {(number, digest): value for number, digest, value in rows}


def load_events(conn: Connection, number: int, step: str | None = None) -> list[Event]:
    """Return a run's events, or only its first and those of one step."""
    if step is None:
        return events_of(_EVENTS.rows(conn, run=number))
    found = select(events).filter_by(run=number).where((events.c.step == step) | (events.c.id == 1))
    return events_of(conn.execute(found.order_by(events.c.id)))


def events_of(rows: Iterable[Sequence[Any]]) -> list[Event]:
    """Decode one run's event rows, which must be in order."""
    found: list[Event] = []
    earlier: dict[int | None, EventData] = {}
    for _, event_id, step, kind, source, cause, happened_at, learned_at, text in rows:
        data = earlier[event_id] = codec.load_event(kind, text, earlier.get(cause), earlier.get(1))
        found.append(Event(event_id, step, data, source, cause, happened_at, learned_at))
    return found


def holders(conn: Connection, adapter: str, reference: str) -> Sequence[tuple[int, str]]:
    """Return the run number and name of each step that was ever given this reference."""
    found = select(effects.c.run, effects.c.step).filter_by(reference=reference, adapter=adapter)
    return [(number, step) for number, step in conn.execute(found)]


def step_endings(conn: Connection, number: int) -> dict[str, str | None]:
    """Return each step's ending by its name, without decoding the run."""
    rows = conn.execute(select(steps.c.name, steps.c.ending).filter_by(run=number))
    return {row.name: row.ending for row in rows}


def quarantine(
    conn: Connection, number: int, event: Event, names: Collection[str], status: QuarantineStatus
) -> None:
    """Take a run out of the queue, and give the named steps this status, without decoding it."""
    last = select(events.c.fact).filter_by(run=number, id=event.id - 1)
    # The run is tried again every minute. Storing the same trace each time would fill the store.
    if conn.scalar(last) != codec.dump_event(event.data):
        add_event(conn, number, event)
        conn.execute(update(runs).filter_by(number=number).values(last_event=event.id))
    of_run = update(steps).filter_by(run=number)
    conn.execute(of_run.values(lane=None, next_at=None, review_at=None))
    named = of_run.where(steps.c.name.in_(names))
    conn.execute(named.where(~steps.c.dead).values(moved_at=event.learned_at))
    conn.execute(named.values(status._asdict()))
