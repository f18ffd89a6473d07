"""Counts over the whole backlog: every step on the worklist that a filter matches."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    Integer,
    Select,
    and_,
    case,
    cast,
    func,
    literal,
    literal_column,
    select,
)

from app.policy.model.enums import Category, EventFamily
from app.step_stats import UNKNOWN, dispatch_family
from app.storage.backends.patterns import Bytewise
from app.storage.queries import sensitive_workflows
from app.storage.queries.filters import (
    Condition,
    StepFilter,
    conditions,
    given_in,
    may_be_retried_together,
)
from app.storage.tables import steps

# These columns have few values, so one grouped pass gives every count but those by reason. They are
# the first columns of the worklist's index, in this order.
_GROUPS = (
    "category", "dead", "deadline_near", "retryable", "direction", "family",
    "reason_family", "actor_family", "actor", "dispatch",
)  # fmt: skip
_COUNTING = select(func.count().label("size")).select_from(steps)
# Written exactly as in the partial indexes. SQLite would otherwise treat it as a filter that they
# do not cover.
_IN_NARROW_INDEXES = steps.c.category != literal_column("''")

Counting = Select[*tuple[Any, ...]]


class Periods(NamedTuple):
    start: float
    length: float
    number: int


@dataclass
class Overview:
    matching: list[Condition]  # Further counts reuse these, so that a text search runs only once.
    total: int = 0
    dead_letters: int = 0
    retryable: int = 0
    oldest_dead_at: float | None = None
    by: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    # By period: the steps whose state last changed in it, and the steps that became dead letters.
    changed: Counter[int] = field(default_factory=Counter)
    died: Counter[int] = field(default_factory=Counter)


def count(conn: Connection, wanted: StepFilter, top: int, periods: Periods) -> Overview:
    found = Overview(conditions(conn, wanted, backlog=True))
    backlog = _COUNTING.where(*found.matching)
    groups = [steps.c[name] for name in _GROUPS]
    together = func.count().filter(may_be_retried_together(given_in(wanted))).label("together")
    grouped = backlog.add_columns(func.min(steps.c.moved_at).label("at"), together, *groups)
    for row in conn.execute(grouped.group_by(*groups)):
        _add(found, row)
    if given_in(wanted).keys() <= {"dead"}:
        backlog = _COUNTING.where(_IN_NARROW_INDEXES, *conditions(conn, wanted))
        found.changed = _by_range(conn, backlog, steps.c.changed_at, periods)
        found.died = _by_range(conn, backlog.where(steps.c.dead), steps.c.moved_at, periods)
    else:
        _add_trend(found, conn, backlog, periods)
    shown = sensitive_workflows.reason(conn)
    name = func.coalesce(shown, UNKNOWN)
    reasons = backlog.add_columns(name).group_by(shown)
    leading = conn.execute(reasons.order_by(func.count().desc(), Bytewise(name)).limit(top))
    found.by["reason"] = Counter({reason: size for size, reason in leading})
    return found


def _by_range(
    conn: Connection, counting: Counting, at: ColumnElement[float], periods: Periods
) -> Counter[int]:
    """Count the steps in each period. Each count is an index range, so nothing is sorted."""
    numbers = select(literal_column("0").label("n")).cte(recursive=True)
    numbers = numbers.union_all(select(numbers.c.n + 1).where(numbers.c.n < periods.number - 1))
    start, end = (periods.start + (numbers.c.n + n) * literal(periods.length) for n in (0, 1))
    size = counting.where(at >= start, at < end).correlate(numbers).scalar_subquery()
    return Counter(dict(conn.execute(select(numbers.c.n, size)).all()))


def _add_trend(found: Overview, conn: Connection, counting: Counting, periods: Periods) -> None:
    def period(at: ColumnElement[float], *provided: ColumnElement[bool]) -> ColumnElement[Any]:
        passed = (at - periods.start) / periods.length
        # SQLite's cast cuts the fraction off, and PostgreSQL's would round it.
        whole = cast(passed if conn.dialect.name == "sqlite" else func.floor(passed), Integer)
        end = periods.start + periods.length * periods.number
        return case((and_(*provided, at >= periods.start, at < end), whole))

    both = counting.add_columns(
        period(steps.c.changed_at).label("changed"),
        period(steps.c.moved_at, steps.c.dead).label("died"),
    )
    for size, changed, died in conn.execute(both.group_by("changed", "died")):
        if changed is not None:
            found.changed[changed] += size
        if died is not None:
            found.died[died] += size


def _add(found: Overview, row: Any) -> None:
    found.total += row.size
    if row.dead:
        found.dead_letters += row.size
        found.retryable += row.together * row.retryable
        found.oldest_dead_at = min(row.at, found.oldest_dead_at or row.at)
    named = [
        *([("category", Category.DEADLINE_NEAR)] if row.deadline_near else []),
        ("category", row.category),
        ("direction", row.direction),
        ("event_family", EventFamily.DEAD_LETTER if row.dead else row.family),
        ("reason_family", row.reason_family),
        ("actor", row.actor),
        ("actor_family", row.actor_family),
        ("dispatch", row.dispatch),
        ("dispatch_family", dispatch_family(row.dispatch)),
    ]
    for dimension, name in named:
        found.by[dimension][name or UNKNOWN] += row.size
