"""Counts over the whole backlog: every step on the worklist that a filter matches."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, Connection, Integer, Select, cast, func, select

from app.policy.families import EventFamily
from app.policy.trail import UNKNOWN, dispatch_family
from app.policy.vocabulary import Category
from app.storage.filters import StepFilter, conditions
from app.storage.tables import steps

# Each has few values, so one pass grouped by them all gives every count but the reasons'.
# They lead the worklist's index, in this order.
_GROUPS = (
    "category", "dead", "deadline_near", "retryable", "direction", "family",
    "reason_family", "actor_family", "actor", "dispatch",
)  # fmt: skip


@dataclass
class Overview:
    total: int = 0
    dead_letters: int = 0
    retryable: int = 0
    oldest_dead_at: float | None = None
    by: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))


def count(link: Connection, wanted: StepFilter, top: int) -> Overview:
    backlog, found = _backlog(link, wanted), Overview()
    groups = [steps.c[name] for name in _GROUPS]
    grouped = backlog.add_columns(func.min(steps.c.moved_at).label("at"), *groups)
    for row in link.execute(grouped.group_by(*groups)):
        _add(found, row)
    reasons = backlog.add_columns(steps.c.reason).group_by(steps.c.reason)
    leading = link.execute(reasons.order_by(func.count().desc(), steps.c.reason).limit(top))
    found.by["reason"] = Counter({reason or UNKNOWN: size for size, reason in leading})
    return found


def trend(
    link: Connection, wanted: StepFilter, start: float, length: float, periods: int
) -> tuple[dict[int, int], dict[int, int]]:
    """By period: the steps whose claim last changed in it, and the dead letters since then."""
    backlog = _backlog(link, wanted)

    def by_period(counting: Select[*tuple[Any, ...]], at: ColumnElement[float]) -> dict[int, int]:
        passed = (at - start) / length
        # SQLite's cast cuts the fraction off, and PostgreSQL's would round it.
        whole = cast(passed if link.dialect.name == "sqlite" else func.floor(passed), Integer)
        counting = counting.add_columns(whole.label("period")).group_by("period")
        within = counting.where(at >= start, at < start + length * periods)
        return {row.period: row.size for row in link.execute(within)}

    dead = backlog.where(steps.c.dead)
    return by_period(backlog, steps.c.changed_at), by_period(dead, steps.c.moved_at)


def _backlog(link: Connection, wanted: StepFilter) -> Select[*tuple[Any, ...]]:
    counting = select(func.count().label("size")).select_from(steps)
    return counting.where(steps.c.category.is_not(None), *conditions(link, wanted))


def _add(found: Overview, row: Any) -> None:
    found.total += row.size
    if row.dead:
        found.dead_letters += row.size
        found.retryable += row.size * row.retryable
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
