"""Pages of runs and steps, read from the projection."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, case, func, select, tuple_

from app.policy.alerts import INITIATOR
from app.policy.model.enums import Category
from app.policy.model.run import Run
from app.policy.model.step import Step
from app.step_stats import StepStats
from app.storage.queries import batches, masked_search, search, sensitive_workflows
from app.storage.queries.filters import (
    OF_RUN,
    OF_STEP,
    StepFilter,
    conditions,
    on_runs,
    searched_text,
)
from app.storage.runtime import codec
from app.storage.runtime.batch import StepColumns
from app.storage.runtime.runs import RUN, STATS_COLUMNS, STEP_COLUMNS
from app.storage.tables import events, runs, steps

Place = tuple[int, int]  # A run's number, and a step's position in it.
# Each sort key, and whether it descends. No key is null, so an order can be reversed.
Order = Sequence[tuple[ColumnElement[Any], bool]]

_STEP_KEY = (steps.c.run, steps.c.position)
_NEVER = 1e300
_STEPS_OF_A_LARGE_RUN = 100


def _up(*values: ColumnElement[Any]) -> Order:
    return [(value, False) for value in values]


_RANKS = {name.value: rank for rank, name in enumerate(Category)}
_RANK = case(_RANKS, value=steps.c.category, else_=len(_RANKS))
_OLDEST = _up(*_STEP_KEY)
_BY_CONSEQUENCE = _up(steps.c.urgency, func.coalesce(steps.c.deadline, _NEVER), *_STEP_KEY)
SORTS: dict[str, Order] = {
    "oldest": _OLDEST,
    "newest": [(steps.c.run, True), *_up(steps.c.position)],
    "consequence": _BY_CONSEQUENCE,
    "worklist": [*_up(_RANK), *_BY_CONSEQUENCE],
    "longest_dead": [(steps.c.dead, True), *_up(steps.c.moved_at), *_OLDEST],
    "latest_dead": [(steps.c.dead, True), (steps.c.moved_at, True), *_OLDEST],
    "most_attempts": [(steps.c.attempts, True), *_OLDEST],
    "most_retries": [(OF_STEP["retries"], True), *_OLDEST],
}


@dataclass(frozen=True)
class RunFilter:
    workflow: str | None = None
    state: str | None = None
    initiator: str | None = None
    input: str | None = None
    test: bool | None = None
    handled: bool | None = None
    batch: str | None = None
    outcome: str | None = None  # Only with `batch`.
    started_since: float | None = None
    started_before: float | None = None
    among_workflows: frozenset[str] | None = None  # Those of a limited token.
    run: str | None = None


@dataclass(frozen=True)
class ListedStep:
    number: int
    run: Run  # Without its steps.
    step: Step
    columns: StepColumns
    changed_at: float


@dataclass(frozen=True)
class History:
    """A run's latest event, and each step's statistics with whether it is a dead letter."""

    latest_event: str
    stats_by_step: dict[str, tuple[StepStats, bool]]


def page_of_steps(
    conn: Connection, wanted: StepFilter, sort: str, offset: int, limit: int
) -> tuple[list[Place], int]:
    """Return a page of step keys and the total.

    Only keys are selected, so that the rows which are sorted and skipped stay narrow.
    """
    found = select(*_STEP_KEY).where(*conditions(conn, wanted))
    order = SORTS[sort]
    if wanted.get("dead") or wanted.get("category") or wanted.get("worklist"):
        # `+ 0` keeps the planner from scanning finished steps in primary key order.
        order = [(key + 0 if key is steps.c.run else key, down) for key, down in order]
    rows, total = _page(conn, found, order, offset, limit)
    return [(number, at) for number, at in rows], total


def steps_after(conn: Connection, wanted: StepFilter, last: Place, limit: int) -> list[Place]:
    """Return the next steps, oldest first.

    Unlike an offset, this skips and repeats nothing when earlier steps change.
    """

    def first(*among: ColumnElement[bool]) -> list[Place]:
        found = select(*_STEP_KEY).where(*among).order_by(*_STEP_KEY).limit(limit)
        return [(number, at) for number, at in conn.execute(found)]

    step_key = tuple_(*_STEP_KEY)
    text, workflows = searched_text(wanted), sensitive_workflows.load(conn)
    others = conditions(conn, {**wanted, "query": None, "contains": None})
    if not text:
        return first(step_key > last, *others)
    if wanted.get("query") and (named := masked_search.by_index(conn, text, workflows)) is not None:
        return first(step_key > last, *others, named)
    while part := first(step_key > last, *others, search.row_by_row(conn, text)):
        these = (steps.c.run.in_({number for number, _ in part}), step_key.in_(part))
        unhidden = masked_search.unless_hidden(conn, text, workflows, these)
        if shown := first(*these, *unhidden) if unhidden else part:
            return shown
        last = part[-1]
    return []


def load_steps(conn: Connection, keys: Sequence[Place]) -> list[ListedStep]:
    found = select(*_STEP_KEY, steps.c.facts, steps.c.changed_at, *RUN, *STEP_COLUMNS)
    found = found.join_from(steps, runs).where(
        steps.c.run.in_({number for number, _ in keys}), tuple_(*_STEP_KEY).in_(keys)
    )
    loaded = {}
    for number, position, facts, at, *rest in conn.execute(found):
        run, columns = codec.load_run(*rest[: len(RUN)]), StepColumns(*rest[len(RUN) :])
        step = codec.load_step(facts, run.input)
        loaded[number, position] = ListedStep(number, run, step, columns, at)
    return [loaded[step_key] for step_key in keys]


def histories(conn: Connection, numbers: Collection[int]) -> dict[int, History]:
    found: dict[int, History] = {}
    rows = select(steps.c.run, OF_RUN["latest_event"], steps.c.name, steps.c.dead, *STATS_COLUMNS)
    for number, latest, name, dead, *stats in conn.execute(rows.where(steps.c.run.in_(numbers))):
        found.setdefault(number, History(latest, {})).stats_by_step[name] = (
            StepStats(*stats),
            dead,
        )
    return found


def latest_event_if_large(conn: Connection, run_id: str, initiator: str | None) -> int | None:
    """Return the id of a run's latest event, if it has many steps and is this initiator's."""
    is_large = select(steps.c.run).where(
        steps.c.run == runs.c.number, steps.c.position == _STEPS_OF_A_LARGE_RUN
    )
    latest = select(func.max(events.c.id)).where(events.c.run == runs.c.number)
    found = select(latest.scalar_subquery()).where(runs.c.id == run_id, is_large.exists())
    if initiator is not None:
        found = found.where(runs.c.initiator == initiator)
    event: int | None = conn.scalar(found)
    return event


def list_runs(
    conn: Connection,
    wanted: RunFilter,
    offset: int,
    limit: int,
    asker: str = "",
    with_ours: bool = True,
) -> tuple[list[int], int]:
    """Return a page of run numbers, newest first, and the total.

    If `with_ours` is false, alert and callback runs are listed only when a filter names them.
    """
    given = {name: value for name, value in vars(wanted).items() if value is not None}
    equal = {name: given[name] for name in ("state", "initiator", "handled") if name in given}
    found = select(runs.c.number).filter_by(**equal).where(*on_runs(given))
    if wanted.among_workflows is not None:
        found = found.where(runs.c.workflow.in_(wanted.among_workflows))
    if wanted.outcome:
        found = found.where(batches.OUTCOME.in_([wanted.outcome]))
    if (digest := wanted.input) is not None:  # As it was submitted, or as it was corrected.
        corrected = runs.c.facts.contains(f'"{digest}"', autoescape=True)
        found = found.where((runs.c.input == digest) | corrected)
    if not (with_ours or wanted.run or wanted.workflow or wanted.initiator or wanted.batch):
        ours = select(runs.c.number).filter_by(initiator=INITIATOR)
        if conn.scalar(ours.limit(1)) is not None:  # Otherwise the plain count is quicker.
            found = found.where(runs.c.initiator != INITIATOR)
    if wanted.input and (workflows := sensitive_workflows.load(conn)):
        # Anyone can work out the digest of a guess at a sensitive value.
        found = found.where(runs.c.workflow.not_in([*workflows]) | (runs.c.initiator == asker))
    rows, total = _page(conn, found, [(runs.c.number, True)], offset, limit)
    return [number for (number,) in rows], total


def _page(
    conn: Connection, found: Select[*tuple[Any, ...]], order: Order, offset: int, limit: int
) -> tuple[Sequence[Any], int]:
    """Return a page and the total. Pages past the middle are read from the end, for speed."""

    def read(skipped: int, most: int, backwards: bool = False) -> Sequence[Any]:
        keys = [value.desc() if down != backwards else value for value, down in order]
        return conn.execute(found.order_by(*keys).offset(skipped).limit(most)).all()

    def count() -> int:
        counting = found.with_only_columns(func.count(), maintain_column_froms=True)
        return int(conn.execute(counting).scalar_one())

    if not offset:
        rows = read(0, limit)
        return rows, len(rows) if len(rows) < limit else count()
    total = count()
    if offset >= total:
        return [], total
    beyond = max(0, total - offset - limit)
    if beyond >= offset:
        return read(offset, limit), total
    return read(beyond, total - offset - beyond, backwards=True)[::-1], total
