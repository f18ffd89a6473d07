"""Holding every projection against the events. It only reads, a few runs to a snapshot."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from sqlalchemy.exc import DBAPIError

from app import values
from app.definitions.model import version_of
from app.engine.desk import Desk
from app.engine.engine import Engine
from app.engine.journal import listing_of
from app.engine.rebuilding import Rebuilt, rebuild
from app.policy import copies, facts
from app.policy.case import Case, case_of
from app.policy.facts import Event
from app.policy.frozen import replace
from app.policy.run import Run
from app.storage import checking, codec, runs
from app.storage.batch import Listing

# Of a step's derived columns, these follow from the events whatever the time and the definitions.
_LASTING = ("state", "ending", "error", "doubted_at")
# No review brings these up to date once a step has ended.
_BY_DEFINITIONS = ("urgency", "mode", "retryable", "lane", "next_at")
_AT_REST = tuple(name for name in Listing._fields if name != "review_at")
_ONCE_ENDED = tuple(name for name in _AT_REST if name not in _BY_DEFINITIONS)


class Difference(NamedTuple):
    """Values, references and digests are left out, since they may give users' data away."""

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
    with engine.store.read() as link:
        for row in checking.versions(link):
            if _digest(row.document, partial(version_of, row.name)) != row.version:
                findings.add(Difference(None, None, "versions", f"{row.version} has been changed"))
    after: int | None = 0
    while after is not None:
        with engine.reading_unmasked() as desk:
            part = checking.Range.following(desk.link, after)
            _check_range(desk, part, findings)
        after = part.through
    return findings


def _check_range(desk: Desk, part: checking.Range, findings: Findings) -> None:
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
            for found in _of_run(desk, rows, kept[number]):
                findings.add(Difference(name, *found))
        except DBAPIError:
            raise
        except Exception as error:  # Whatever is wrong with one run, the others are checked.
            what = f"the run cannot be read or replayed ({type(error).__name__})"
            findings.add(Difference(name, None, "events", what))


def _of_run(desk: Desk, rows: checking.Rows, kept: Mapping[str, bool]) -> Found:
    if rows.run is None:
        yield None, "runs", "the row is missing"
        return
    if missing := _first_missing(rows):
        yield None, "events", f"event {missing} is missing"
        return
    events = runs.events_of(rows.events)
    made = rebuild(rows.run.id, events, desk.world)
    yield from _of_run_row(rows.run._mapping, made.run, len(events))
    yield from _of_steps(desk, rows, made, events)
    yield from _of_references(rows, made)
    for digest in sorted({*kept, *made.payloads}):
        if digest not in made.payloads:
            yield None, "payloads", "one should not be there"
        elif not kept.get(digest):
            fault = "has been changed" if digest in kept else "is missing"
            yield None, "payloads", f"one {fault}"


def _first_missing(rows: checking.Rows) -> int | None:
    ids = {event.id for event in rows.events}
    last = max(rows.run.last_event if rows.run else 1, len(ids), 1)
    return next((number for number in range(1, last + 1) if number not in ids), None)


def _of_run_row(row: Mapping[Any, Any], run: Run, last_event: int) -> Found:
    same = ("workflow", "initiator", "input", "test", "started_at", "state")
    columns = {name: getattr(run, name) for name in same}
    columns |= {"handled": run.handled_by is not None, "last_event": last_event}
    yield from _unlike(None, "runs", row, columns)
    stored = codec.load_run(row["facts"], *(row[name] for name in codec.OF_RUN))
    yield from _unlike(None, "runs", vars(stored), vars(replace(run, steps={})), "facts.")


def _of_steps(desk: Desk, rows: checking.Rows, made: Rebuilt, events: list[Event]) -> Found:
    stored = {row.name: row._mapping for row in rows.steps}
    for name in stored.keys() - made.run.steps.keys():
        yield name, "steps", "the row should not be there"
    is_reviewed = all(row.review_at is None or row.review_at > desk.now for row in rows.steps)
    is_reviewed &= not copies.keeps_runs_as_they_are(desk.world)
    is_set_aside = any(isinstance(event.fact, facts.Crashed) for event in events)
    for position, (name, step) in enumerate(made.run.steps.items()):
        if (row := stored.get(name)) is None:
            yield name, "steps", "the row is missing"
            continue
        kept = codec.load_step(row["facts"], made.run.input)
        if step.lease_until and kept.lease_until:
            step = replace(step, lease_until=kept.lease_until)  # A renewal is no event.
        yield from _unlike(name, "steps", vars(kept), vars(step), "facts.")
        columns = {"position": position, "adapter": step.adapter, "direction": step.direction}
        columns |= {"changed_at": made.changed_at[name], **made.trails[name]._asdict()}
        case = case_of(replace(made.run, steps={**made.run.steps, name: step}), name, desk.world)
        columns |= _derived(case, row, is_reviewed, is_set_aside)
        yield from _unlike(name, "steps", row, columns)


def _derived(
    case: Case, row: Mapping[Any, Any], is_reviewed: bool, is_set_aside: bool
) -> dict[str, Any]:
    """The columns that cannot rightly differ now from what was last written."""
    listing = listing_of(case)
    # A rate window is opened without a review of the steps in doubt that it may hold back.
    window = case.world.windows.get(case.step.adapter, 0.0)
    is_outrun = case.step.evidence.in_doubt and window >= row["moved_at"]
    if is_set_aside:
        return {"state": listing.state, "ending": listing.ending}
    if case.step.ending:
        return {name: getattr(listing, name) for name in _ONCE_ENDED}
    if is_outrun or not is_reviewed:
        return {name: getattr(listing, name) for name in _LASTING}
    columns = {name: getattr(listing, name) for name in _AT_REST}
    # An early review does no harm. A late one would leave a lease or a deadline unwatched.
    if listing.review_at and not (row["review_at"] and row["review_at"] <= listing.review_at):
        columns["review_at"] = listing.review_at
    return columns


def _of_references(rows: checking.Rows, made: Rebuilt) -> Found:
    steps = made.run.steps
    stored = {(row.step, row.reference, row.adapter) for row in rows.effects}
    for name, reference in sorted(made.references):
        key = (name, reference, steps[name].adapter)
        if key not in stored and reference in steps[name].evidence.references:
            yield name, "effects", "a reference is missing"
        stored.discard(key)
    for name, *_ in sorted(stored):
        yield name, "effects", "a reference should not be there"


def _unlike(
    step: str | None, table: str, row: Mapping[Any, Any], wanted: Mapping[str, Any], lead: str = ""
) -> Found:
    for name, value in wanted.items():
        if row[name] != value:
            yield step, table, f"{lead}{name} is not what the events give"


def _digest(text: str, of: Callable[[Any], str]) -> str | None:
    try:
        return of(values.decode(text))
    except (ValueError, ArithmeticError):
        return None
