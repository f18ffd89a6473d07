"""Turns step filters into SQL conditions, for lists, the overview, bulk previews and exports."""

import operator
from collections.abc import Iterator, Mapping
from typing import Any

from sqlalchemy import ColumnElement, Connection, FromClause, case, func, or_, select, tuple_

from app import values
from app.policy.model.enums import Category, EventFamily, State
from app.policy.rules.traffic.scheduling import CHECKS, QUERIES
from app.policy.statements.model import Group
from app.policy.worklist import retried_only_singly
from app.step_stats import EVENT_KINDS, UNKNOWN
from app.storage.backends.patterns import containing
from app.storage.queries import item_lists, masked_search, search, sensitive_workflows
from app.storage.runtime.bulks import ACCEPTED
from app.storage.tables import bulk_steps, events, payloads, runs, steps

# The keys are the API's filter names. A list matches any of its values.
StepFilter = Mapping[str, Any]
Condition = ColumnElement[bool]
Measures = dict[str, ColumnElement[Any]]

_COUNTS = ("attempts", "manual_retries", "retries")
_EQUAL = ("adapter", "actor", "cause")
_FLAGS = ("dead", "retryable")
_AMONG = ("state", "ending", "error", "mode", "direction", "reason_family", "actor_family")
_OF_RUN = {
    "run": (runs.c.id, operator.eq),
    "workflow": (runs.c.workflow, operator.eq),
    "test": (runs.c.test, operator.eq),
    "batch": (runs.c.batch, operator.eq),
    "started_since": (runs.c.started_at, operator.ge),
    "started_before": (runs.c.started_at, operator.lt),
}
_TIMES = {"dead_since": operator.ge, "dead_after": operator.gt, "dead_before": operator.lt}
WORKLISTS = ("open", "all")  # Only the second includes accepted risks.
STUCK_SINCE = func.coalesce(steps.c.doubted_at, steps.c.moved_at)
_STUCK = {"stuck_since": operator.ge, "stuck_before": operator.lt}
# A write that an external job makes has no lane.
_AWAITS_WRITE = case(
    (steps.c.lane.is_not(None), steps.c.lane.not_in([CHECKS, QUERIES])),
    else_=steps.c.next_at.is_not(None)
    & steps.c.ending.is_(None)
    & (steps.c.state != State.RUNNING),
)
# Up to here, visiting each step on the worklist is quicker than a scan of ten times as many.
_PAST_A_SHORT_WORKLIST = (
    select(steps.c.run).where(steps.c.category.is_not(None)).offset(50_000).limit(1)
)
# A step in one of these always has a category.
_TROUBLED = {
    State.REJECTED, State.RETRYABLE, State.UNKNOWN, State.RATE_LIMITED, State.POLICY_BLOCKED,
    State.DUPLICATED,
}  # fmt: skip


def _sums(table: FromClause) -> Measures:
    row = table.c
    return {
        "attempts": row.attempts,
        "manual_retries": row.manual_retries,
        "retries": row.manual_retries + row.automatic_retries,
        EventFamily.DEAD_LETTER: row.revivals + case((row.dead, 1), else_=0),
        EventFamily.MANUAL_RETRY: row.manual_retries,
        EventFamily.RETRY: row.automatic_retries,
    }


def _dominant(sums: Measures) -> ColumnElement[Any]:
    dead, manual, automatic = (sums[family] for family in EventFamily)
    return case(
        ((dead > 0) & (dead >= manual) & (dead >= automatic), EventFamily.DEAD_LETTER.value),
        ((manual > 0) & (manual >= automatic), EventFamily.MANUAL_RETRY.value),
        (automatic > 0, EventFamily.RETRY.value),
    )


def _of_step() -> Measures:
    sums = _sums(steps)
    return sums | {
        "latest_event": steps.c.latest_event,
        "latest_family": case((steps.c.dead, EventFamily.DEAD_LETTER.value), else_=steps.c.family),
        "dominant_family": _dominant(sums),
    }


def _of_run() -> Measures:
    """Return run totals as correlated subqueries, so that only matching runs are summed."""
    fellow = steps.alias("fellow")

    def over_run(value: ColumnElement[Any]) -> Any:
        return select(value).where(fellow.c.run == steps.c.run).correlate(steps)

    sums: Measures = {name: func.sum(each) for name, each in _sums(fellow).items()}
    has_dead = over_run(fellow.c.run).where(fellow.c.dead).exists()
    family = over_run(fellow.c.family).order_by(fellow.c.family_event.desc()).limit(1)
    named = case(EVENT_KINDS, value=events.c.kind)
    latest = select(named).where(events.c.run == steps.c.run).correlate(steps)
    return {name: over_run(each).scalar_subquery() for name, each in sums.items()} | {
        "latest_event": latest.order_by(events.c.id.desc()).limit(1).scalar_subquery(),
        "latest_family": case(
            (has_dead, EventFamily.DEAD_LETTER.value), else_=family.scalar_subquery()
        ),
        "dominant_family": over_run(_dominant(sums)).scalar_subquery(),
    }


OF_STEP, OF_RUN = _of_step(), _of_run()


def given_in(wanted: StepFilter) -> dict[str, Any]:
    return {name: value for name, value in wanted.items() if value not in (None, [])}


def conditions(conn: Connection, wanted: StepFilter, backlog: bool = False) -> list[Condition]:
    """Return the filter as SQL conditions.

    `backlog` limits them to steps on the worklist. A text search runs its queries here, so call
    this once per snapshot.
    """
    given = given_in(wanted)
    found = _plain(given)
    if "reason" in given:
        found.append(containing(sensitive_workflows.reason(conn), given["reason"]))
    if "reason_is" in given:  # A reason that was cut short may end in a space.
        shown = func.rtrim(sensitive_workflows.reason(conn))
        found.append(func.coalesce(shown, UNKNOWN) == given["reason_is"])
    if backlog := backlog or _implies_worklist(given):
        found.append(steps.c.category.is_not(None))  # This allows the partial index.
    else:  # A list's own row is never on the worklist.
        found += item_lists.without_lists(conn)
    if not (text := searched_text(given)):
        return found
    workflows = sensitive_workflows.load(conn)
    if "query" in given and (named := masked_search.by_index(conn, text, workflows)) is not None:
        return [*found, named]
    is_narrow = "run" in given or "batch" in given
    are_few = is_narrow or (backlog and not conn.execute(_PAST_A_SHORT_WORKLIST).first())
    found.append(search.found_once(conn, text, [*found] if are_few else None))
    return [*found, *masked_search.unless_hidden(conn, text, workflows, found)]


def searched_text(wanted: StepFilter) -> str | None:
    """Return the text of `query` or `contains`. They differ in that only `query` tries an index."""
    return wanted.get("query") or wanted.get("contains")


def on_runs(given: StepFilter) -> list[Condition]:
    """Return the conditions on a run's own row, which lists of runs and of steps share."""
    return [test(column, given[name]) for name, (column, test) in _OF_RUN.items() if name in given]


def may_be_retried_together(given: StepFilter) -> Condition:
    return steps.c.state.not_in(retried_only_singly(given.get("state", ())))


def _implies_worklist(given: StepFilter) -> bool:
    if "state" in given and _TROUBLED.issuperset(given["state"]):
        return True
    only_there = {*_TIMES, *_STUCK, "category", "reason_family", "cause", "worklist"}
    return bool(given.get("dead") or given.keys() & only_there)


def _plain(given: StepFilter) -> list[Condition]:
    found = [steps.c[name] == given[name] for name in _EQUAL if name in given]
    # Given an equality, SQLite would no longer group in the order of the worklist's index.
    found += [steps.c[name] != (not given[name]) for name in _FLAGS if name in given]
    found += [steps.c[name].in_(given[name]) for name in _AMONG if name in given]
    if given.get("retryable"):
        found.append(may_be_retried_together(given))
    if "dispatch" in given:
        found.append(containing(steps.c.dispatch, given["dispatch"]))
    if "dispatch_is" in given:
        found.append(func.coalesce(steps.c.dispatch, UNKNOWN) == given["dispatch_is"])
    if "step" in given:
        found.append(steps.c.name == given["step"])
    if given.get("worklist") == "open":
        found.append(steps.c.category != Category.ACCEPTED_RISK)
    for name in _STUCK.keys() & given.keys():
        found.append(steps.c.cause.is_not(None) & _STUCK[name](STUCK_SINCE, given[name]))
    if "awaits_write" in given:
        found.append(_AWAITS_WRITE if given["awaits_write"] else ~_AWAITS_WRITE)
    if "scheduled" in given:
        found.append(steps.c.lane.is_not(None) if given["scheduled"] else steps.c.lane.is_(None))
    if "absent_in" in given:
        found.append(_shown_absent(given["absent_in"]))
    if of_run := on_runs(given):
        found.append(steps.c.run.in_(select(runs.c.number).where(*of_run).correlate(None)))
    if "mentions_field" in given:  # Not one of the API's filters, since it ignores masking.
        named = containing(payloads.c.value, f"{values.text(given['mentions_field'])}:")
        found.append(select(payloads.c.run).where(payloads.c.run == steps.c.run, named).exists())
    for name, compare in _TIMES.items():
        if name in given:
            found.append(steps.c.dead & compare(steps.c.moved_at, given[name]))
    if categories := given.get("category"):
        named = steps.c.category.in_(categories)
        found.append(
            named | steps.c.deadline_near if Category.DEADLINE_NEAR in categories else named
        )
    return [*found, *_by_history(given, OF_STEP, ""), *_by_history(given, OF_RUN, "run_")]


def _shown_absent(statement_id: str) -> Condition:
    member = bulk_steps.c
    shown = select(runs.c.number, member.step).join_from(bulk_steps, runs, runs.c.id == member.run)
    shown = shown.where(
        member.bulk == statement_id, member.outcome == ACCEPTED, member.group_id == Group.ABSENT
    )
    return tuple_(steps.c.run, steps.c.name).in_(shown.correlate(None))


def _by_history(given: StepFilter, measures: Measures, scope: str) -> Iterator[Condition]:
    for name in _COUNTS:
        for bound, compare in (("min", operator.ge), ("max", operator.le)):
            if (limit := given.get(f"{bound}_{scope}{name}")) is not None:
                yield compare(measures[name], limit)
    for name in ("latest_event", "latest_family", "dominant_family"):
        if chosen := given.get(scope + name):
            yield measures[name].in_(chosen)
    if chosen := given.get(f"{scope}any_family"):
        yield or_(*(measures[family] > 0 for family in chosen))
