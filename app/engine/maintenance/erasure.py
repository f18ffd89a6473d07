"""Previews and carries out an erasure: the purge of chosen runs at an admin's request.

The caller holds the preview, and confirms each run with the last event that it saw. So nothing
about the person is stored in between, and a run that has changed since is left alone.
"""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import unquote_plus

from sqlalchemy import Connection

from app.engine.commands import bulk_preview
from app.engine.core.engine import Engine
from app.engine.core.journal import Journal
from app.engine.core.unit_of_work import UnitOfWork
from app.engine.errors import Invalid
from app.engine.maintenance import purge
from app.engine.statements import preview as statements
from app.policy.actions.bulk import BulkState
from app.policy.events import Event, RunPurged
from app.policy.model.enums import Audited
from app.policy.privacy.mentions import Sought
from app.policy.privacy.retention import PurgeStatus, erasable_texts, erasure_status
from app.storage.accounts import audit
from app.storage.maintenance import erasure
from app.storage.queries.filters import StepFilter
from app.storage.runtime import bulks, codec, runs
from app.storage.runtime.bulks import Bulk
from app.wording import erasure as words

PAGE = 500
_PAUSE = 0.02  # Between transactions, so that workers get the write lock.


@dataclass(frozen=True)
class Selection:
    """The runs that fit all the parts that are given."""

    ids: Sequence[str]
    sought: Sought | None
    filters: StepFilter


class Item(NamedTuple):
    id: str
    status: PurgeStatus
    workflow: str | None = None
    last_event: int | None = None
    found_in: str | None = None


class Page(NamedTuple):
    items: list[Item]
    next: int | None
    # These two are counted on the first page only.
    bulk_actions: int
    stays_in: dict[str, int]


def preview(engine: Engine, by: str, wanted: Selection, after: int) -> Page:
    """Return the next chosen runs, and whether each can be erased. No run changes."""
    if not (wanted.ids or wanted.sought or wanted.filters):
        raise Invalid({"runs": [words.NO_SELECTION]})
    sought, mentioning, stays_in = wanted.sought, 0, dict[str, int]()
    with engine.read_only_unmasked() as uow:
        text = sought.text if sought else None
        found, following = erasure.candidates(
            uow.conn, wanted.ids, text, wanted.filters, after, PAGE
        )
        items = [*filter(None, (_previewed(uow, number, name, sought) for number, name in found))]
        if not after:
            known = runs.numbers_of(uow.conn, wanted.ids)
            unknown = (each for each in dict.fromkeys(wanted.ids) if each not in known)
            items += [Item(each, PurgeStatus.NOT_FOUND) for each in unknown]
        if sought and not after:
            mentioning = len(_bulks_mentioning(uow.conn, sought))
            stays_in = erasure.count_kept(uow.conn, sought)
    if sought:  # The answer tells whether a masked field holds the value, as a reveal would.
        with engine.store.write() as conn:
            audit.add(conn, engine.clock(), Audited.ERASURE_PREVIEWED, by, None, runs=len(items))
    return Page(items, following, mentioning, stays_in)


def _previewed(uow: UnitOfWork, number: int, run_id: str, sought: Sought | None) -> Item | None:
    loaded = purge.load(uow, number)
    uow.forget(number)  # Hold one run at a time.
    if loaded is None:
        return Item(run_id, PurgeStatus.UNREADABLE)
    journal, events = loaded
    found_in = _found_in(uow.conn, number, events, sought) if sought else None
    if sought and not found_in:
        return None
    status = _status(journal, events[-1], None)
    return Item(run_id, status, journal.run.workflow, events[-1].id, found_in)


def _found_in(conn: Connection, number: int, events: list[Event], sought: Sought) -> str | None:
    if any(map(sought.is_in_data, erasure.payloads_holding(conn, number, sought.text))):
        return "data"
    texts = (text for event in events for text in erasable_texts(event.data))
    return "text" if sought.field is None and any(map(sought.is_in, texts)) else None


def _status(journal: Journal, last: Event, previewed: int | None) -> PurgeStatus:
    global_state = journal.uow.global_state
    return erasure_status(journal.run, last, global_state, previewed, journal.may_hold_reports)


def erase(
    engine: Engine, by: str, previewed: Mapping[str, int], reason: str, sought: Sought | None
) -> list[Item]:
    """Erase the runs that are as they were previewed, a few in each transaction.

    `previewed` has each run's last event. A repeat reports the same, and changes nothing.
    """
    if sought and sought.is_in(reason):
        raise Invalid({"reason": [words.REASON_NAMES_THEM]})
    ids, items = [*previewed], list[Item]()
    with engine.store.read() as conn:  # These two scan, so they take no lock.
        bulks_by_run = erasure.bulks_of(conn, ids)
        mentioning = _bulks_mentioning(conn, sought) if sought else []
    for start in range(0, len(ids), purge.MOST_AT_ONCE):
        some = {each: previewed[each] for each in ids[start : start + purge.MOST_AT_ONCE]}
        with engine.transaction(notify=False) as uow:
            items += _erase_runs(uow, by, some, reason, bulks_by_run)
        time.sleep(_PAUSE)
    for bulk_id in mentioning:
        with engine.transaction(notify=False) as uow:
            _erase_bulk(uow.conn, bulk_id, None, sought)
            detail = {"runs": [], "bulk": bulk_id, "reason": reason}
            audit.add(uow.conn, uow.now, Audited.ERASED, by, None, **detail)
    if mentioning:
        bulk_preview.delete_expired(engine)
    engine.log_emptier.request()
    return items


def _erase_runs(
    uow: UnitOfWork,
    by: str,
    previewed: Mapping[str, int],
    reason: str,
    bulks_by_run: Mapping[str, set[str]],
) -> list[Item]:
    numbers = runs.numbers_of(uow.conn, previewed)
    statuses = dict.fromkeys(previewed, PurgeStatus.NOT_FOUND)
    statuses |= dict.fromkeys(numbers, PurgeStatus.UNREADABLE)

    def is_allowed(journal: Journal, last: Event) -> bool:
        status = statuses[journal.run.id] = _status(journal, last, previewed[journal.run.id])
        return status is PurgeStatus.ERASABLE

    done = purge.purge_runs(uow, [*numbers.values()], is_allowed, RunPurged(is_erasure=True), by)
    if erased := [each for each in previewed if numbers.get(each) in done]:
        for bulk_id in {each for run in erased for each in bulks_by_run.get(run, ())}:
            _erase_bulk(uow.conn, bulk_id, erased, None)
        audit.add(uow.conn, uow.now, Audited.ERASED, by, None, runs=erased, reason=reason)
    statuses |= dict.fromkeys(erased, PurgeStatus.ERASED)
    return [Item(*each) for each in statuses.items()]


def _erase_bulk(
    conn: Connection, bulk_id: str, of_runs: Sequence[str] | None, sought: Sought | None
) -> None:
    if found := bulks.find(conn, bulk_id):
        bare, state = purge.scrubbed_bulk(found[0], True, of_runs), found[1].state
        if sought and state is not BulkState.RUNNING and _describes(bare, sought):
            state = BulkState.EXPIRED  # Each of its entries repeats the file's name.
        bulks.save(conn, bare, state)


def _bulks_mentioning(conn: Connection, sought: Sought) -> list[str]:
    def texts(bulk: Bulk) -> Iterator[str]:
        bare = purge.scrubbed_bulk(bulk, is_erasure=True)
        if bare.filters != bulk.filters:
            yield unquote_plus(bulk.filters)
        yield bulk.reason or ""
        yield from (text for group in bulk.groups for text in (group.why, *group.will))

    return [
        bulk.id
        for bulk in bulks.every(conn)
        if any(map(sought.is_in, texts(bulk))) or _describes(bulk, sought)
    ]


def _describes(bulk: Bulk, sought: Sought) -> bool:
    """Tell whether this is a statement with the value in its file's name or its choice of rows."""
    if bulk.action != statements.ACTION:
        return False
    statement = codec.load(bulk.detail or "", statements.Statement)
    return any(map(sought.is_in, erasable_texts(statement)))
