"""Pages of runs and steps, and counts, read from the projection."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, case, func, or_, select

from app.policy.run import Run
from app.policy.step import Step
from app.policy.vocabulary import Category
from app.storage import codec
from app.storage.runs import LISTING, Listing
from app.storage.tables import effects, runs, steps

_OLDEST = (steps.c.run, steps.c.position)
_BY_CATEGORY = case(
    {name.value: rank for rank, name in enumerate(Category)}, value=steps.c.category
)
_BY_CONSEQUENCE = (steps.c.urgency, steps.c.deadline.nulls_last(), *_OLDEST)
SORTS: dict[str, Sequence[ColumnElement[Any]]] = {
    "oldest": _OLDEST,
    "newest": (steps.c.run.desc(), steps.c.position),
    "consequence": _BY_CONSEQUENCE,
    "worklist": (_BY_CATEGORY.nulls_last(), *_BY_CONSEQUENCE),
}


@dataclass(frozen=True)
class StepFilter:
    run: str | None = None
    workflow: str | None = None
    adapter: str | None = None
    state: Sequence[str] = ()
    ending: Sequence[str] = ()
    category: Sequence[str] = ()
    dead: bool | None = None
    test: bool | None = None
    query: str | None = None


@dataclass(frozen=True)
class RunFilter:
    workflow: str | None = None
    state: str | None = None
    initiator: str | None = None
    input: str | None = None
    test: bool | None = None


@dataclass(frozen=True)
class ListedStep:
    number: int
    run: Run  # Without its steps.
    step: Step
    listing: Listing
    changed_at: float


def list_steps(
    link: Connection, wanted: StepFilter, sort: str, offset: int, limit: int
) -> tuple[list[ListedStep], int]:
    found = select(steps.c.run, runs.c.facts, steps.c.facts, steps.c.changed_at, *LISTING)
    found = found.join_from(steps, runs).where(*_conditions(wanted))
    rows = link.execute(found.order_by(*SORTS[sort]).offset(offset).limit(limit))
    page = [
        ListedStep(number, codec.load(run, Run), codec.load(step, Step), Listing._make(rest), at)
        for number, run, step, at, *rest in rows
    ]
    return page, link.execute(_counting(wanted)).scalar_one()


def list_runs(
    link: Connection, wanted: RunFilter, offset: int, limit: int
) -> tuple[list[int], int]:
    """Their numbers, newest first."""
    given = {name: value for name, value in vars(wanted).items() if value is not None}
    found = select(runs.c.number).filter_by(**given).order_by(runs.c.number.desc())
    total = link.execute(select(func.count()).select_from(runs).filter_by(**given)).scalar_one()
    return list(link.scalars(found.offset(offset).limit(limit))), total


def count_worklist(link: Connection, wanted: StepFilter) -> tuple[dict[str, int], int]:
    """The steps in each category, and how many of them all are dead letters."""
    groups = (steps.c.category, steps.c.deadline_near, steps.c.dead)
    counting = _counting(wanted).add_columns(*groups).where(steps.c.category.is_not(None))
    counts, dead_letters = {category.value: 0 for category in Category}, 0
    for count, category, is_near, is_dead in link.execute(counting.group_by(*groups)):
        counts[category] += count
        counts[Category.DEADLINE_NEAR] += count * is_near
        dead_letters += count * is_dead
    return counts, dead_letters


def count_by_period(
    link: Connection, wanted: StepFilter, starts: Sequence[float], length: float
) -> tuple[int, float | None, list[int]]:
    """The worklist's size, its oldest dead letter's last change, and how many changed when."""
    at = steps.c.changed_at
    periods = [func.count().filter(at >= start, at < start + length) for start in starts]
    counting = _counting(wanted).add_columns(func.min(at).filter(steps.c.dead), *periods)
    total, oldest, *counts = link.execute(counting.where(steps.c.category.is_not(None))).one()
    return total, oldest, counts


def _counting(wanted: StepFilter) -> Select[Any]:
    return select(func.count()).select_from(steps).where(*_conditions(wanted))


def _conditions(wanted: StepFilter) -> list[ColumnElement[bool]]:
    def given(**fields: object) -> dict[str, object]:
        return {name: value for name, value in fields.items() if value is not None}

    found = [steps.c[n] == v for n, v in given(adapter=wanted.adapter, dead=wanted.dead).items()]
    if of_run := given(id=wanted.run, workflow=wanted.workflow, test=wanted.test):
        found.append(steps.c.run.in_(select(runs.c.number).filter_by(**of_run)))
    if wanted.state:
        found.append(steps.c.state.in_(wanted.state))
    if wanted.ending:
        found.append(steps.c.ending.in_(wanted.ending))
    if wanted.category:
        named = steps.c.category.in_(wanted.category)
        is_flagged = Category.DEADLINE_NEAR in wanted.category
        found.append(or_(named, steps.c.deadline_near) if is_flagged else named)
    if wanted.query:
        found.append(_matching(wanted.query))
    return found


def _matching(text: str) -> ColumnElement[bool]:
    """Part of a run's id, a whole key, or a whole reference."""
    run_id, _, key_end = text.partition("/")
    named = (
        select(runs.c.number).where(runs.c.id.icontains(run_id, autoescape=True)).correlate(None)
    )
    by_name: ColumnElement[bool] = steps.c.run.in_(named)
    if key_end:
        by_name &= steps.c.name.in_([key_end, key_end.rpartition("-v")[0]])
    holding = select(effects).filter_by(reference=text, run=steps.c.run, step=steps.c.name)
    return by_name | holding.exists()
