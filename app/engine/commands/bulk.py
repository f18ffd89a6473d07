"""Confirms, runs and cancels bulk actions. Running one submits an ordinary command for each step.

A batch of commands and their outcomes are one transaction, which excludes other commands. So any
number of schedulers and API calls can work on one bulk action, and a kill loses nothing.
"""

import logging
import time
from contextlib import suppress

from sqlalchemy import Connection

from app import values
from app.adapters.call import trace_of
from app.engine.commands.submit import Command, apply_or_refuse, digest_of
from app.engine.core.copied_store import StoreHeld
from app.engine.core.engine import Engine
from app.engine.core.unit_of_work import UnitOfWork
from app.engine.errors import Forbidden, IdInUse, Invalid, NotFound
from app.policy.access import Actor
from app.policy.actions import bulk as policy
from app.policy.actions.bulk import BulkState
from app.policy.model.enums import ActionName, Audited, ErrorCode
from app.policy.model.frozen import replace
from app.policy.rules import copies
from app.storage.accounts import audit
from app.storage.runtime import bulks, operations, runs
from app.storage.runtime.bulks import Bulk, Member, Status
from app.storage.store import StoreUnavailable
from app.wording import bulk as words

# A batch ends at either limit, and a pause follows it, so that workers get the write lock in time
# to renew their leases.
AT_ONCE, _SECONDS_AT_ONCE, _PAUSE = 200, 0.1, 0.02
SECONDS_A_CALL = 0.5
log = logging.getLogger("counterfoil")


def stored(conn: Connection, bulk_id: str) -> tuple[Bulk, Status]:
    found = bulks.find(conn, bulk_id)
    if found is None or found[1].state in policy.INCOMPLETE:
        raise NotFound(words.NO_SUCH)
    return found


def operation_id(bulk: Bulk, member: Member) -> str:
    return f"bulk:{bulk.id}:{member.place}"


def confirm(
    engine: Engine, actor: Actor, bulk_id: str, token: str | None, reason: str | None = None
) -> None:
    """Hand a preview to the schedulers. `token` is the digest of the token that `actor` used."""
    with engine.transaction(notify=False) as uow:
        bulk, status = stored(uow.conn, bulk_id)
        if not policy.may_carry_out(actor, bulk.actor, bulk.role):
            raise Forbidden(words.only_its_author(bulk.actor, bulk.role))
        if status.state not in policy.AWAITS_AUTHOR:
            return
        _refuse_in_a_copy(uow)
        if reason and status.state is BulkState.PREVIEWED:
            bulk = replace(bulk, reason=reason)
        if bulk.needs_reason and not bulk.reason:
            raise Invalid({"reason": [words.NEEDS_REASON]})
        bulks.confirm(uow.conn, bulk, uow.now, actor.role, token)
        _audit(uow, Audited.BULK_CONFIRMED, actor.name, bulk, reason=bulk.reason)


def cancel(engine: Engine, actor: Actor, bulk_id: str) -> None:
    """Submit nothing more. What was accepted stands. One that has ended stays as it is."""
    with engine.transaction(notify=False) as uow:
        bulk, status = stored(uow.conn, bulk_id)
        if policy.may_cancel(actor, status.state):
            _cancel(uow, bulk, actor.name)


def cancel_all(uow: UnitOfWork, by: str) -> None:
    """Cancel every open bulk action, since its original may have been run or cancelled since."""
    for bulk_id in bulks.ids_in(uow.conn, *policy.OPEN, BulkState.PREVIEWING):
        if found := bulks.find(uow.conn, bulk_id):
            _cancel(uow, found[0], by)


def advance(engine: Engine, bulk_id: str) -> None:
    """Do the schedulers' work for a moment, so that a caller can finish with no server running."""
    answer_by = time.monotonic() + SECONDS_A_CALL
    while _run_batch(engine, bulk_id) and time.monotonic() < answer_by:
        time.sleep(_PAUSE)


def due_at(uow: UnitOfWork) -> float | None:
    is_held = copies.keeps_runs_as_they_are(uow.global_state)
    return uow.now if not is_held and bulks.ids_in(uow.conn, BulkState.RUNNING) else None


def run_bulks(engine: Engine) -> float | None:
    """Submit one batch of each running bulk action. Return when to do so again."""
    with engine.store.read() as conn:
        running = bulks.ids_in(conn, BulkState.RUNNING)
    has_more = False
    for bulk_id in running:
        with suppress(StoreHeld):
            has_more |= _run_batch(engine, bulk_id)
        time.sleep(_PAUSE)
    return engine.clock() if has_more else None


def _refuse_in_a_copy(uow: UnitOfWork) -> None:
    if copies.keeps_runs_as_they_are(uow.global_state):
        raise StoreHeld


def _cancel(uow: UnitOfWork, bulk: Bulk, by: str) -> None:
    _audit(uow, Audited.BULK_CANCELLED, by, bulk)
    bulks.end(uow.conn, bulk.id, BulkState.CANCELLED, uow.now, by)


def _audit(uow: UnitOfWork, kind: Audited, by: str, bulk: Bulk, **more: str | None) -> None:
    left = bulks.count_outcomes(uow.conn, bulk.id, BulkState.RUNNING).get(bulks.PENDING, 0)
    audit.add(uow.conn, uow.now, kind, by, bulk.id, action=bulk.action, steps=left, **more)


def _run_batch(engine: Engine, bulk_id: str) -> bool:
    """Commit the next batch, and tell whether there may be more.

    If our own code raises, the batch is rolled back and a shorter one is tried. A step that raises
    on its own is marked as failed, so that one broken run does not block the others.
    """
    size = AT_ONCE
    while True:
        tried: list[Member] = []
        try:
            with engine.transaction() as uow:
                return _submit_batch(uow, bulk_id, size, tried)
        except StoreUnavailable:
            raise
        except Exception as error:
            if not tried:
                raise
            if len(tried) == 1:
                log.error("Run %s refused a bulk action:\n%s", tried[0].run, trace_of(error))
                _mark_failed(engine, bulk_id, tried[0])
                return True
            size = len(tried) // 2


def _mark_failed(engine: Engine, bulk_id: str, member: Member) -> None:
    with engine.store.write() as conn:
        if bulks.pending(conn, bulk_id, 1) == [member]:  # Or another process has dealt with it.
            bulks.mark(conn, bulk_id, {member.place: ErrorCode.EXECUTION_FAILED})


def _submit_batch(uow: UnitOfWork, bulk_id: str, size: int, tried: list[Member]) -> bool:
    bulk, status = stored(uow.conn, bulk_id)
    if status.state is not BulkState.RUNNING:
        return False
    _refuse_in_a_copy(uow)
    role = bulks.authors_role(uow.conn, bulk, uow.now)
    members = bulks.pending(uow.conn, bulk_id, size + 1)
    if members:
        if role is None or not Actor(bulk.actor, role).is_at_least(bulk.role):
            bulks.end(uow.conn, bulk_id, BulkState.REFUSED, uow.now, None)
            return False
        if bulk.definitions in (None, uow.stored_state.definitions):
            _submit(uow, Actor(bulk.actor, role), bulk, members[:size], tried)
        else:
            bulks.mark(uow.conn, bulk_id, {each.place: bulks.OUTDATED for each in members})
            return True
    if len(tried) == len(members):
        bulks.end(uow.conn, bulk_id, BulkState.FINISHED, uow.now, None)
    return len(tried) < len(members)


def _submit(
    uow: UnitOfWork, author: Actor, bulk: Bulk, members: list[Member], tried: list[Member]
) -> None:
    """Submit the members' commands until the time is up. Each is added to `tried` first."""
    numbers = runs.numbers_of(uow.conn, {each.run for each in members})
    uow.fetch(numbers.values())
    known = operations.find_all(uow.conn, [operation_id(bulk, each) for each in members])
    added, outcomes = [], {}
    unsaved: set[int] = set()
    ends_at = time.monotonic() + _SECONDS_AT_ONCE
    for member in members:
        tried.append(member)
        command, number = _command_of(bulk, member), numbers[member.run]
        if command.fields.keys() - {"reason"} or number in unsaved:
            # A command may read its run's events, or which steps hold a reference, from the store.
            uow.save()
            unsaved.clear()
        unsaved.add(number)
        try:
            if (operation := known.get(command.operation_id)) is None:
                operation = apply_or_refuse(uow.journal(number), author, command)
                added.append((number, operation))
            elif operation.digest != digest_of(author, command):
                raise IdInUse(operation.id)
            outcomes[member.place] = operation.refusal or bulks.ACCEPTED
        except (IdInUse, Invalid) as error:
            outcomes[member.place] = error.code
        if time.monotonic() > ends_at:
            break
    operations.add_all(uow.conn, added)
    bulks.mark(uow.conn, bulk.id, outcomes)


def _command_of(bulk: Bulk, member: Member) -> Command:
    own = values.decode(member.command or "{}")
    action = ActionName(own.get("action", bulk.action))
    fields = ({"reason": bulk.reason} if bulk.reason else {}) | own.get("fields", {})
    about = (member.revision, action, member.run, member.step)
    return Command(operation_id(bulk, member), *about, fields, own.get("basis"))
