"""Recording what a destination reports unasked."""

from collections.abc import Mapping
from enum import StrEnum, auto

from app.adapters.callbacks import Message, Unreadable, read
from app.engine.engine import Engine
from app.engine.refusals import NotFound
from app.engine.settling import settle
from app.errors import CounterfoilError
from app.policy import callbacks, facts, keys, restoring
from app.storage import runs
from app.storage.store import Company


class Heard(StrEnum):
    RECORDED = auto()
    REPEATED = auto()
    IGNORED = auto()


class NotYet(CounterfoilError):
    code = "restore_paused"


def hear(
    engine: Engine,
    adapter: str,
    body: bytes,
    headers: Mapping[str, str],
    environment: Mapping[str, str],
) -> Heard:
    """The signature is checked before any lock is taken."""
    with engine.reading() as desk:
        defined = desk.definitions.adapters.get(adapter)
    if defined is None or defined.callback is None:
        raise NotFound("No adapter of this name declares a callback.")
    message = read(defined, body, headers, environment)
    if message is None or "\x00" in message.fact.key:
        return Heard.IGNORED
    return _record(engine, adapter, message)


def _record(engine: Engine, adapter: str, message: Message) -> Heard:
    told = message.fact
    with engine.changing(Company.ANY) as desk:
        for run_id, name in keys.places_in(told.key):
            journal = desk.find(run_id)
            if journal and (step := callbacks.subject(journal.run, name, adapter, told.key)):
                break
        else:
            if restoring.is_held(desk.world):  # Its run may be lost, and yet be submitted again.
                raise NotYet("The store is being restored, and lacks this key. Send it again.")
            return Heard.IGNORED  # A key is committed before it is sent, so it is not ours.
        if message.flaw:
            raise Unreadable(f"{message.flaw} Nothing was recorded.")
        for event in runs.load_events(desk.link, journal.number):
            match event.fact:
                case facts.CalledBack(told.message, told.key):
                    return Heard.REPEATED
        settle(journal)
        if told.result is not None:
            journal.keep(message.result, told.result)
        fact = callbacks.weighed(journal.case(step.name), told)
        settle(journal, journal.add(step.name, fact, f"callback {adapter}"))
        return Heard.RECORDED
