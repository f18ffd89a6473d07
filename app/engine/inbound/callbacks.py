"""Record the callbacks that destinations send to Counterfoil."""

from collections.abc import Mapping
from enum import StrEnum, auto

from app.adapters.inbound_callbacks import Message, Unreadable, read
from app.engine.core.advance import advance
from app.engine.core.engine import Engine
from app.engine.errors import NotFound
from app.errors import CounterfoilError
from app.policy.events import CallbackReceived
from app.policy.model import keys
from app.policy.rules import reports, restore
from app.storage.runtime import runs
from app.storage.store import LockScope


class CallbackStatus(StrEnum):
    RECORDED = auto()
    REPEATED = auto()
    IGNORED = auto()


class RestoreInProgress(CounterfoilError):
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
        for run_id, name in keys.steps_named_by(callback.key):
            journal = uow.find(run_id)
            if journal and (
                step := reports.step_for_callback(journal.run, name, adapter, callback.key)
            ):
                break
        else:
            if restore.pauses_all_writes(uow.global_state):
                # The restore may have lost the key's run, and that run may be submitted again.
                raise RestoreInProgress(
                    "The store is being restored, and lacks this key. Send it again."
                )
            # Every key is committed before it is sent, so this one is not ours.
            return CallbackStatus.IGNORED
        if message.flaw:
            raise Unreadable(f"{message.flaw} Nothing was recorded.")
        for event in runs.load_events(uow.conn, journal.number):
            match event.data:
                case CallbackReceived(callback.message, callback.key):
                    return CallbackStatus.REPEATED
        advance(journal)
        if callback.result is not None:
            journal.keep(message.result, callback.result)
        data = reports.classified_callback(journal.context(step.name), callback)
        advance(journal, journal.add(step.name, data, f"callback {adapter}"))
        return CallbackStatus.RECORDED
