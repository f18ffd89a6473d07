"""Counts the worklist's steps by cause, and finds when a destination answered again."""

from collections.abc import Iterator, Sequence

from sqlalchemy import Connection, Integer, case, cast, func, literal_column, select

from app.policy.causes import QUIET, Cause, Kind, offered
from app.policy.model.enums import Category, Ending
from app.storage.queries import sensitive_workflows
from app.storage.queries.filters import STUCK_SINCE, Condition
from app.storage.tables import steps

_STEPS_SEARCHED = 100
_ANSWERED = (Ending.VERIFIED_SUCCESS, Ending.IDEMPOTENT_RETRY)


def parts(conn: Connection, matching: Sequence[Condition], now: float) -> Iterator[Cause]:
    """Yield the matching steps in groups that share a kind, their offers and an hour.

    The index `steps_by_cause` holds every column that this reads.
    """
    passed = STUCK_SINCE.op("/")(literal_column(str(QUIET)))
    # SQLite's cast cuts the fraction off, and PostgreSQL's would round it.
    hour = cast(passed if conn.dialect.name == "sqlite" else func.floor(passed), Integer)
    reason, shared = sensitive_workflows.reason(conn), steps.c[*Kind._fields, "offers"]
    found = select(
        *shared,
        func.count().label("size"),
        func.min(STUCK_SINCE).label("first_at"),
        func.max(STUCK_SINCE).label("last_at"),
        func.max(steps.c.run).label("last_run"),
        case((func.min(reason) == func.max(reason), func.min(reason))).label("reason"),
        func.count(case((steps.c.category == Category.NO_EVIDENCE_PATH, 1))).label("unprovable"),
        func.count(case((steps.c.calls_from > now, 1))).label("waiting"),
    )
    found = found.where(steps.c.cause.is_not(None), *matching).group_by(*shared, hour)
    for row in conn.execute(found):
        yield Cause(
            Kind(row.adapter, row.state, row.cause, row.dead),
            row.size,
            row.first_at,
            row.last_at,
            row.last_run,
            row.reason,
            row.unprovable,
            offered(row.offers, row.size, row.waiting),
        )


def answered_at(conn: Connection, cause: Cause) -> float | None:
    """Return when a write to the adapter succeeded after the cause's last step got stuck.

    No index holds finished steps, so only a few that follow the cause and a few of the latest are
    searched. None therefore does not show that the destination is down.
    """
    following = select(steps.c.adapter, steps.c.ending, steps.c.moved_at, steps.c.dead)
    following = following.where(steps.c.run >= cause.last_run).limit(_STEPS_SEARCHED)
    for order in (steps.c.run.asc(), steps.c.run.desc()):
        step = following.order_by(order).subquery().c
        succeeded = (step.adapter == cause.kind.adapter) & step.ending.in_(_ANSWERED)
        succeeded &= ~step.dead  # A dead letter's `moved_at` is not the time of its success.
        earliest = select(func.min(step.moved_at)).where(succeeded, step.moved_at > cause.last_at)
        if (at := conn.scalar(earliest)) is not None:
            return float(at)
    return None
