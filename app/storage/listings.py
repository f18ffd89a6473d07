"""Pages of runs and steps, read from the projection."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, case, func, select, tuple_

from app.policy.run import Run
from app.policy.step import Step
from app.policy.trail import Trail
from app.policy.vocabulary import Category
from app.storage import codec
from app.storage.filters import OF_RUN, OF_STEP, StepFilter, conditions
from app.storage.runs import LISTING, TRAIL, Listing
from app.storage.tables import runs, steps

Place = tuple[int, int]  # A run's number, and a step's position in it.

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
    "longest_dead": (steps.c.dead.desc(), steps.c.moved_at, *_OLDEST),
    "latest_dead": (steps.c.dead.desc(), steps.c.moved_at.desc(), *_OLDEST),
    "most_attempts": (steps.c.attempts.desc(), *_OLDEST),
    "most_retries": (OF_STEP["retries"].desc(), *_OLDEST),
}


@dataclass(frozen=True)
class RunFilter:
    workflow: str | None = None
    state: str | None = None
    initiator: str | None = None
    input: str | None = None
    test: bool | None = None
    handled: bool | None = None


@dataclass(frozen=True)
class ListedStep:
    number: int
    run: Run  # Without its steps.
    step: Step
    listing: Listing
    changed_at: float


@dataclass(frozen=True)
class History:
    """A run's latest event, and each step's trail with whether it is a dead letter."""

    latest_event: str
    trails: dict[str, tuple[Trail, bool]]


def count_steps(link: Connection, wanted: StepFilter) -> int:
    counting = select(func.count()).select_from(steps).where(*conditions(link, wanted))
    return link.execute(counting).scalar_one()


def find_steps(
    link: Connection, wanted: StepFilter, sort: str, offset: int, limit: int
) -> list[Place]:
    """Places alone, so that the rows which are sorted and skipped stay narrow."""
    found = select(*_OLDEST).where(*conditions(link, wanted)).order_by(*SORTS[sort])
    return [(number, at) for number, at in link.execute(found.offset(offset).limit(limit))]


def steps_after(link: Connection, wanted: StepFilter, last: Place, limit: int) -> list[Place]:
    """Oldest first. Unlike an offset, this skips and repeats nothing when earlier steps change."""
    found = select(*_OLDEST).where(tuple_(*_OLDEST) > last, *conditions(link, wanted))
    return [(number, at) for number, at in link.execute(found.order_by(*_OLDEST).limit(limit))]


def load_steps(link: Connection, places: Sequence[Place]) -> list[ListedStep]:
    found = select(*_OLDEST, runs.c.facts, steps.c.facts, steps.c.changed_at, *LISTING)
    found = found.join_from(steps, runs).where(
        steps.c.run.in_({number for number, _ in places}), tuple_(*_OLDEST).in_(places)
    )
    loaded = {
        (number, position): ListedStep(
            number, codec.load(run, Run), codec.load(step, Step), Listing._make(rest), at
        )
        for number, position, run, step, at, *rest in link.execute(found)
    }
    return [loaded[place] for place in places]


def histories(link: Connection, numbers: Collection[int]) -> dict[int, History]:
    found: dict[int, History] = {}
    rows = select(steps.c.run, OF_RUN["latest_event"], steps.c.name, steps.c.dead, *TRAIL)
    for number, latest, name, dead, *trail in link.execute(rows.where(steps.c.run.in_(numbers))):
        found.setdefault(number, History(latest, {})).trails[name] = (Trail._make(trail), dead)
    return found


def list_runs(
    link: Connection, wanted: RunFilter, offset: int, limit: int
) -> tuple[list[int], int]:
    """Their numbers, newest first."""
    given = {name: value for name, value in vars(wanted).items() if value is not None}
    found = select(runs.c.number).filter_by(**given).order_by(runs.c.number.desc())
    total = link.execute(select(func.count()).select_from(runs).filter_by(**given)).scalar_one()
    return list(link.scalars(found.offset(offset).limit(limit))), total
