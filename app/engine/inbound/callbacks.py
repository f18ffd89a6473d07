"""Record the callbacks that destinations send to Counterfoil."""

from collections.abc import Mapping
from enum import StrEnum, auto

from app.adapters.inbound_callbacks import NO_REFERENCE, Message, Unreadable, read
from app.engine.core.advance import advance
from app.engine.core.engine import Engine
from app.engine.core.journal import Journal
from app.engine.core.unit_of_work import UnitOfWork
from app.engine.errors import NotFound
from app.errors import CounterfoilError
from app.policy.model import keys
from app.policy.model.frozen import replace
from app.policy.rules import reports, restore
from app.storage.queries import adapter_steps
from app.storage.runtime import key_uuids, runs
from app.storage.store import LockScope

# A reference that more steps than this have had identifies none, so their runs are not loaded.
_MOST_HOLDERS = 10


class CallbackStatus(StrEnum):
    RECORDED = auto()
    REPEATED = auto()
    IGNORED = auto()


class SendAgain(CounterfoilError):
    """The callback names no step now, but may do so later."""

    code = "reference_pending"


class RestoreInProgress(SendAgain):
    code = "restore_paused"


def receive_callback(
    engine: Engine,
    adapter: str,
    body: bytes,
    headers: Mapping[str, str],
    environment: Mapping[str, str],
) -> CallbackStatus:
    """Verify a callback and record it. The signature is checked before any lock is taken."""
    with engine.read_only() as uow:
        defined = uow.definitions.adapters.get(adapter)
    if defined is None or defined.callback is None:
        raise NotFound("No adapter of this name declares a callback.")
    message = read(defined, body, headers, environment)
    if message is None or "\x00" in message.data.key:
        return CallbackStatus.IGNORED
    return _record(engine, adapter, message)


def _record(engine: Engine, adapter: str, message: Message) -> CallbackStatus:
    callback = message.data
    with engine.transaction(LockScope.RUN) as uow:
        may_be_early = False
        if callback.key:
            callback = replace(callback, key=key_uuids.key_for(uow.conn, callback.key))
            found = _by_key(uow, adapter, callback.key)
        else:
            callback = replace(callback, by_reference=True)
            # Ask this first, or a reply that is committed between the two queries is missed.
            may_be_early = callback.reversed and adapter_steps.any_unanswered(uow.conn, adapter)
            found = _by_reference(uow, adapter, callback.reference or "")
        if found is None:
            if restore.pauses_all_writes(uow.global_state):
                # The restore may have lost the key's run, and that run may be submitted again.
                raise RestoreInProgress(
                    "The store is being restored, and lacks this key. Send it again."
                )
            if may_be_early:
                raise SendAgain(
                    "No step has this reference yet, but some writes are unanswered. Send it again."
                )
            # Every key is committed before it is sent, so this one is not ours.
            return CallbackStatus.IGNORED
        if message.flaw:
            raise Unreadable(f"{message.flaw} Nothing was recorded.")
        journal, name = found
        events = runs.load_events(uow.conn, journal.number)
        if reports.is_repeated(callback, name, events):
            return CallbackStatus.REPEATED
        advance(journal)
        data = reports.classified_callback(journal.context(name), callback, events)
        if data.reversed and data.reference is None:
            raise Unreadable(f"{NO_REFERENCE} Nothing was recorded.")
        if data.result is not None:
            journal.keep(message.result, data.result)
        advance(journal, journal.add(name, data, f"callback {adapter}"))
        return CallbackStatus.RECORDED


def _by_key(uow: UnitOfWork, adapter: str, key: str) -> tuple[Journal, str] | None:
    for run_id, name in keys.steps_named_by(key):
        journal = uow.find(run_id)
        if journal and reports.step_for_callback(journal.run, name, adapter, key):
            return journal, name
    return None


def _by_reference(uow: UnitOfWork, adapter: str, reference: str) -> tuple[Journal, str] | None:
    holders = runs.holders(uow.conn, adapter, reference)
    if len(holders) <= _MOST_HOLDERS:
        uow.fetch([number for number, _ in holders])
        holders = [
            (number, name)
            for number, name in holders
            if reports.is_named_by(uow.run(number).steps[name], reference)
        ]
    if len(holders) > 1:
        raise Unreadable(
            "It has no key, and several steps have its reference. Nothing was recorded."
        )
    return next(((uow.journal(number), name) for number, name in holders), None)
