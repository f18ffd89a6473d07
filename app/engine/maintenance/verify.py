"""Rebuild every run from its events, and compare the result with the stored rows."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from sqlalchemy.exc import DBAPIError

from app import step_stats, values
from app.definitions.model import version_of
from app.engine.core.engine import Engine
from app.engine.core.journal import columns_of
from app.engine.core.unit_of_work import UnitOfWork
from app.policy.events import (
    AttemptReported,
    AttemptStarted,
    CallbackReceived,
    Event,
    EventData,
    InputBuilt,
    InputCorrected,
    InputRechecked,
    InputRevised,
    ItemCreated,
    ManualReceipt,
    ReplyReread,
    RunInputCorrected,
    RunPurged,
    RunQuarantined,
    RunStarted,
    SignalReceived,
)
from app.policy.model.context import GlobalState, StepContext, context_of
from app.policy.model.enums import State
from app.policy.model.frozen import field_names, replace
from app.policy.model.run import Run
from app.policy.reducer import apply
from app.policy.rules import copies, reports
from app.step_stats import StepStats
from app.storage.maintenance.verify import Range, Rows, versions
from app.storage.runtime import codec, runs
from app.storage.runtime.batch import StepColumns, fulfilled_column


@dataclass
class Rebuilt:
    run: Run
    stats_by_step: dict[str, StepStats]
    changed_at: dict[str, float]
    references: set[tuple[str, str]] = field(default_factory=set)  # Includes former ones.
    payloads: set[str] = field(default_factory=set)


def rebuild(run_id: str, events: Sequence[Event], global_state: GlobalState) -> Rebuilt:
    first = events[0]
    if not isinstance(first.data, RunStarted):
        raise ValueError("the first event does not start a run")
    run = apply.start(run_id, first, global_state.plan(first.data.version))
    stats_by_step = dict.fromkeys(run.steps, step_stats.begin(run))
    rebuilt = Rebuilt(
        run, stats_by_step, dict.fromkeys(run.steps, first.learned_at), payloads={run.input}
    )
    for event in events[1:]:
        _add(rebuilt, event, global_state)
    rebuilt.payloads.update(r.digest for step in rebuilt.run.steps.values() for r in step.replies)
    rebuilt.payloads.update(seen.reply for _, seen in reports.kept_reports(events) if seen.reply)
    return rebuilt


def _add(rebuilt: Rebuilt, event: Event, global_state: GlobalState) -> None:
    before, name = rebuilt.run, event.step
    rebuilt.run = apply.apply(before, event)
    if isinstance(event.data, RunPurged):
        rebuilt.payloads.clear()
    rebuilt.payloads.update(filter(None, _digests_in(event.data)))
    if name is None:
        return
    so_far = rebuilt.stats_by_step.get(name) or step_stats.begin(before)
    rebuilt.stats_by_step[name] = step_stats.after(so_far, event, before, global_state)
    step, old = rebuilt.run.steps[name], before.steps.get(name)
    if old is None or step.revision != old.revision:
        rebuilt.changed_at[name] = event.learned_at
    rebuilt.references.update((name, reference) for reference in step.evidence.references)


def _digests_in(data: EventData) -> Iterator[str | None]:
    match data:
        case InputBuilt() | InputRevised() | RunInputCorrected() | InputCorrected():
            yield data.input
        case InputRechecked():
            yield data.input
        case ItemCreated(digest) | SignalReceived(_, digest):
            yield digest
        case AttemptStarted(attempt):
            yield attempt.request
        case AttemptReported(_, observation) | RunQuarantined(_, observation) if observation:
            yield from (observation.result, observation.artifact)
        case ReplyReread(_, observation):
            yield observation.result
        case CallbackReceived() | ManualReceipt():
            yield data.result


# Of a step's derived columns, these follow from the events whatever the time and the definitions.
_FROM_EVENTS_ALONE = ("state", "ending", "error", "doubted_at")
# No review brings these up to date once a step has ended, or while it only waits.
_BY_DEFINITIONS = ("urgency", "mode", "retryable", "lane", "next_at")
_ONCE_REVIEWED = tuple(name for name in field_names(StepColumns) if name != "review_at")
_ONCE_ENDED = tuple(name for name in _ONCE_REVIEWED if name not in _BY_DEFINITIONS)


class Difference(NamedTuple):
    """A mismatch. It names no value, reference or digest, since those may reveal users' data."""

    run: str | None
    step: str | None
    table: str
    what: str


@dataclass
class Findings:
    most: int
    runs: int = 0
    steps: int = 0
    events: int = 0
    payloads: int = 0
    total: int = 0
    differences: list[Difference] = field(default_factory=list)  # The first `most` of them.

    def add(self, difference: Difference) -> None:
        self.total += 1
        if self.total <= self.most:
            self.differences.append(difference)


Found = Iterator[tuple[str | None, str, str]]


def verify(engine: Engine, most: int = 100) -> Findings:
    findings = Findings(most)
    with engine.store.read() as conn:
        for row in versions(conn):
            if _digest(row.document, partial(version_of, row.name)) != row.version:
                findings.add(Difference(None, None, "versions", f"{row.version} has been changed"))
    after: int | None = 0
    while after is not None:
        with engine.read_only_unmasked() as uow:
            part = Range.following(uow.conn, after)
            _check_range(uow, part, findings)
        after = part.through
    return findings


def _check_range(uow: UnitOfWork, part: Range, findings: Findings) -> None:
    stored, kept = part.rows(), defaultdict[int, dict[str, bool]](dict)
    for row in part.payloads():
        kept[row.run][row.digest] = _digest(row.value, values.digest) == row.digest
        findings.payloads += 1
    for number in sorted({*stored, *kept}):
        rows = stored[number]
        findings.runs += rows.run is not None
        findings.steps += len(rows.steps)
        findings.events += len(rows.events)
        name = rows.run.id if rows.run else f"#{number}"
        try:
            for found in _of_run(uow, rows, kept[number]):
                findings.add(Difference(name, *found))
        except DBAPIError:
            raise
        except Exception as error:  # Whatever is wrong with one run, the others are checked.
            what = f"the run cannot be read or replayed ({type(error).__name__})"
            findings.add(Difference(name, None, "events", what))


def _of_run(uow: UnitOfWork, rows: Rows, kept: Mapping[str, bool]) -> Found:
    if rows.run is None:
        yield None, "runs", "the row is missing"
        return
    if missing := _first_missing(rows):
        yield None, "events", f"event {missing} is missing"
        return
    events = runs.events_of(rows.events)
    rebuilt = rebuild(rows.run.id, events, uow.global_state)
    yield from _of_run_row(rows.run._mapping, rebuilt.run, len(events))
    yield from _of_steps(uow, rows, rebuilt, events)
    yield from _of_references(rows, rebuilt)
    for digest in sorted({*kept, *rebuilt.payloads}):
        if digest not in rebuilt.payloads:
            yield None, "payloads", "one should not be there"
        elif not kept.get(digest):
            fault = "has been changed" if digest in kept else "is missing"
            yield None, "payloads", f"one {fault}"


def _first_missing(rows: Rows) -> int | None:
    ids = {event.id for event in rows.events}
    last = max(rows.run.last_event if rows.run else 1, len(ids), 1)
    return next((number for number in range(1, last + 1) if number not in ids), None)


def _of_run_row(row: Mapping[Any, Any], run: Run, last_event: int) -> Found:
    same = ("workflow", "initiator", "input", "test", "started_at", "state")
    columns = {name: getattr(run, name) for name in same}
    columns |= {"handled": run.handled_by is not None, "last_event": last_event}
    columns |= {"batch": run.batch, "fulfilled": fulfilled_column(run)}
    yield from _compare(None, "runs", row, columns)
    stored = codec.load_run(row["facts"], *(row[name] for name in codec.OF_RUN))
    yield from _compare(None, "runs", vars(stored), vars(replace(run, steps={})), "facts.")


def _of_steps(uow: UnitOfWork, rows: Rows, rebuilt: Rebuilt, events: list[Event]) -> Found:
    stored = {row.name: row._mapping for row in rows.steps}
    for name in stored.keys() - rebuilt.run.steps.keys():
        yield name, "steps", "the row should not be there"
    is_reviewed = all(row.review_at is None or row.review_at > uow.now for row in rows.steps)
    is_reviewed &= not copies.keeps_runs_as_they_are(uow.global_state)
    is_quarantined = any(isinstance(event.data, RunQuarantined) for event in events)
    for position, (name, step) in enumerate(rebuilt.run.steps.items()):
        if (row := stored.get(name)) is None:
            yield name, "steps", "the row is missing"
            continue
        kept = codec.load_step(row["facts"], rebuilt.run.input)
        if step.lease_until and kept.lease_until:
            step = replace(step, lease_until=kept.lease_until)  # A renewal has no event.
        yield from _compare(name, "steps", vars(kept), vars(step), "facts.")
        columns = {"position": position, "adapter": step.adapter, "direction": step.direction}
        columns |= {"changed_at": rebuilt.changed_at[name], **vars(rebuilt.stats_by_step[name])}
        moved_at = rebuilt.stats_by_step[name].moved_at
        if row["moved_at"] > moved_at:
            del columns["moved_at"]  # Becoming a dead letter moves it on, and has no event.
        ctx = context_of(
            replace(rebuilt.run, steps={**rebuilt.run.steps, name: step}), name, uow.global_state
        )
        columns |= _derived(ctx, row, moved_at, is_reviewed, is_quarantined)
        yield from _compare(name, "steps", row, columns)


def _derived(
    ctx: StepContext,
    row: Mapping[Any, Any],
    moved_at: float,
    is_reviewed: bool,
    is_quarantined: bool,
) -> dict[str, Any]:
    """Return the derived columns that must still equal what was last written."""
    derived = columns_of(ctx)
    # Opening a rate window does not review the steps in doubt that it may delay.
    window = ctx.global_state.windows.get(ctx.step.adapter, 0.0)
    may_be_stale = ctx.step.evidence.in_doubt and window >= moved_at
    if is_quarantined:
        return {"state": derived.state, "ending": derived.ending}
    if ctx.step.ending:
        return {name: getattr(derived, name) for name in _ONCE_ENDED}
    if may_be_stale or not is_reviewed:
        return {name: getattr(derived, name) for name in _FROM_EVENTS_ALONE}
    only_waits = derived.state == State.PENDING and derived.category is None
    names = _ONCE_ENDED if only_waits else _ONCE_REVIEWED
    columns = {name: getattr(derived, name) for name in names}
    # An early review is harmless. A late one would miss a lease's end or a deadline.
    if derived.review_at and not (row["review_at"] and row["review_at"] <= derived.review_at):
        columns["review_at"] = derived.review_at
    return columns


def _of_references(rows: Rows, rebuilt: Rebuilt) -> Found:
    steps = rebuilt.run.steps
    stored = {(row.step, row.reference, row.adapter) for row in rows.effects}
    for name, reference in sorted(rebuilt.references):
        key = (name, reference, steps[name].adapter)
        if key not in stored and reference in steps[name].evidence.references:
            yield name, "effects", "a reference is missing"
        stored.discard(key)
    for name, *_ in sorted(stored):
        yield name, "effects", "a reference should not be there"


def _compare(
    step: str | None,
    table: str,
    row: Mapping[Any, Any],
    wanted: Mapping[str, Any],
    prefix: str = "",
) -> Found:
    for name, value in wanted.items():
        if row[name] != value:
            yield step, table, f"{prefix}{name} is not what the events give"


def _digest(text: str, of: Callable[[Any], str]) -> str | None:
    try:
        return of(values.decode(text))
    except (ValueError, ArithmeticError):
        return None
