"""Reads all the steps of one adapter, without the rest of their runs."""

from collections.abc import Collection, Iterator
from contextlib import suppress

from sqlalchemy import Connection, bindparam, func, select

from app.policy.events import AttemptStarted
from app.policy.model.enums import State
from app.policy.model.run import Run
from app.storage.backends.statements import Prepared, among, listed
from app.storage.runtime import codec
from app.storage.runtime.runs import RUN
from app.storage.tables import events, runs, steps

_RUNS_AT_ONCE = 500
_STEPS = Prepared(
    lambda _: (
        select(runs.c.number, steps.c.facts, *RUN)
        .join_from(steps, runs)
        .where(steps.c.run > bindparam("after"), steps.c.run <= bindparam("through"))
        # The name is kept out of the index search, so that the range of runs is used.
        .where(steps.c.adapter.concat("") == bindparam("adapter"))
        .order_by(steps.c.run, steps.c.position)
    )
)
_ATTEMPTS = Prepared(
    lambda database: select(events.c.run, events.c.step, events.c.fact).where(
        among(database, events.c.run, "numbers"), events.c.kind == AttemptStarted.TYPE.stored_name
    )
)


def in_batches(conn: Connection, adapter: str) -> Iterator[list[tuple[int, Run | None]]]:
    """Yield each step as a run that holds only that step, or None if it is unreadable."""
    for after in range(0, conn.scalar(select(func.max(runs.c.number))) or 0, _RUNS_AT_ONCE):
        rows = _STEPS.rows(conn, after=after, through=after + _RUNS_AT_ONCE, adapter=adapter)
        found = ((number, _run(text, *own)) for number, text, *own in rows)
        yield [(number, run) for number, run in found if not (run and _is_fixed_list(run))]


def any_unanswered(conn: Connection, adapter: str) -> bool:
    """Tell whether one of the adapter's steps is in doubt or is being sent."""
    own = select(steps.c.run).where(steps.c.adapter == adapter).limit(1)
    # A lease always has a time for review, and that column has an index.
    is_sending = steps.c.review_at.is_not(None) & (steps.c.state == State.RUNNING)
    return any(
        conn.execute(own.where(test)).first()
        for test in (steps.c.doubted_at.is_not(None), is_sending)
    )


def attempt_times(
    conn: Connection, numbers: Collection[int]
) -> dict[tuple[int, str], dict[int, float]]:
    """Return when each lease began, by run number and step name."""
    found: dict[tuple[int, str], dict[int, float]] = {}
    for number, step, text in _ATTEMPTS.rows(conn, numbers=listed(numbers)) if numbers else ():
        attempt = codec.load(text, AttemptStarted).attempt
        found.setdefault((number, step), {})[attempt.lease] = attempt.began_at
    return found


def _run(step_text: str, run_text: str, *columns: object) -> Run | None:
    with suppress(ValueError):
        run = codec.load_run(run_text, *columns)
        step = codec.load_step(step_text, run.input)
        run.steps[step.name] = step
        return run
    return None


def _is_fixed_list(run: Run) -> bool:
    return any(step.flow.item_count for step in run.steps.values())
