"""Submitted commands and their stored outcomes."""

from sqlalchemy import Connection, insert, select

from app.policy.frozen import frozen
from app.policy.stored import Holds, stored
from app.policy.vocabulary import ActionName, State
from app.storage import codec
from app.storage.tables import operations


@frozen
class Operation:
    id: str = stored("id", Holds.OURS)
    digest: str = stored("digest", Holds.OURS)  # Of the whole command, its author included.
    actor: str = stored("actor", Holds.OURS)
    action: ActionName = stored("action")
    run: str = stored("run", Holds.OURS)
    step: str | None = stored("step", Holds.OURS)
    revision: int = stored("revision")  # The one that its author saw.
    received_at: float = stored("received_at")
    refusal: str | None = stored("refusal", Holds.OURS, default=None)
    event: int | None = stored("event", default=None)
    # The withdrawal or release that it created.
    linked: str | None = stored("linked", Holds.OURS, default=None)
    state: State | None = stored("state", default=None)  # The step's, just after.


def find(link: Connection, operation_id: str) -> Operation | None:
    record = link.scalar(select(operations.c.record).filter_by(id=operation_id))
    return None if record is None else codec.load(record, Operation)


def add(link: Connection, number: int, operation: Operation) -> None:
    link.execute(
        insert(operations).values(id=operation.id, run=number, record=codec.dump(operation))
    )
