"""Submitted commands and their stored outcomes."""

from sqlalchemy import Connection, insert, select

from app.policy.model.enums import ActionName, State
from app.policy.model.frozen import frozen
from app.policy.model.stored import Holds, stored
from app.storage.runtime import codec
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
    state: State | None = stored("state", default=None)  # The step's state just afterwards.


def find(conn: Connection, operation_id: str) -> Operation | None:
    record = conn.scalar(select(operations.c.record).filter_by(id=operation_id))
    return None if record is None else codec.load(record, Operation)


def add(conn: Connection, number: int, operation: Operation) -> None:
    conn.execute(
        insert(operations).values(id=operation.id, run=number, record=codec.dump(operation))
    )
