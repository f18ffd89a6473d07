"""Lists batches, and counts their runs by outcome."""

from collections import Counter
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, case, exists, func, select

from app.policy.model.batches import BatchOutcome
from app.policy.model.enums import Ending, RunState, State
from app.storage.tables import runs, steps

Workflows = frozenset[str] | None  # Those of a limited token.


@dataclass(frozen=True)
class BatchTotals:
    name: str
    started_at: float
    counts: Counter[str]


def _has_step(condition: ColumnElement[bool]) -> ColumnElement[bool]:
    # As a scalar subquery it reads one run's steps. PostgreSQL could hash an EXISTS over them all.
    found = select(steps.c.run).where(steps.c.run == runs.c.number, condition).correlate(runs)
    return found.limit(1).scalar_subquery().is_not(None)


# The first that applies. Doubt comes before every outcome that could be read as "not done".
_TESTS = {
    BatchOutcome.FULFILLED: runs.c.fulfilled,
    BatchOutcome.IN_DOUBT: _has_step(steps.c.state == State.UNKNOWN),
    BatchOutcome.REJECTED: _has_step(steps.c.dead & (steps.c.state == State.REJECTED)),
    BatchOutcome.NEEDS_PERSON: _has_step(steps.c.dead.is_(True)),
    BatchOutcome.PROPOSED: runs.c.state == RunState.PROPOSED,
    BatchOutcome.IN_PROGRESS: runs.c.state == RunState.OPEN,
    BatchOutcome.UNCONFIRMED: _has_step(steps.c.ending == Ending.ACCEPTED_UNCERTAINTY),
}
# The counts and the list of runs share this expression, so they cannot disagree.
OUTCOME = case(
    *((test, outcome.value) for outcome, test in _TESTS.items()),
    else_=BatchOutcome.NOT_FULFILLED.value,
)


def is_known(conn: Connection, name: str, initiator: str | None = None) -> bool:
    return bool(conn.scalar(select(exists().where(runs.c.batch == name, *_of(initiator)))))


def totals(
    conn: Connection, name: str, initiator: str | None, workflows: Workflows = None
) -> BatchTotals | None:
    each = select(OUTCOME.label("outcome"), runs.c.started_at)
    listed = each.where(runs.c.batch == name, *_of(initiator, workflows)).subquery()
    grouped = select(listed.c.outcome, func.count(), func.min(listed.c.started_at))
    if not (rows := conn.execute(grouped.group_by(listed.c.outcome)).all()):
        return None
    counts = Counter({outcome: size for outcome, size, _ in rows})
    return BatchTotals(name, min(at for _, _, at in rows), counts)


def page_of_names(
    conn: Connection, initiator: str | None, offset: int, limit: int, workflows: Workflows = None
) -> tuple[list[str], int]:
    """Return a page of names and the total. The batch with the newest run comes first."""
    names = select(runs.c.batch).where(runs.c.batch.is_not(None), *_of(initiator, workflows))
    names = names.group_by(runs.c.batch)
    total = conn.execute(select(func.count()).select_from(names.subquery())).scalar_one()
    newest_first = names.order_by(func.max(runs.c.number).desc())
    return [*conn.scalars(newest_first.offset(offset).limit(limit))], total


def _of(initiator: str | None, workflows: Workflows = None) -> list[ColumnElement[bool]]:
    # The concatenation keeps the planner on the index of batches, which has far fewer rows.
    own = [] if initiator is None else [runs.c.initiator.concat("") == initiator]
    return own if workflows is None else [*own, runs.c.workflow.concat("").in_(workflows)]
