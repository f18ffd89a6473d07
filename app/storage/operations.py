"""Submitted commands and their stored outcomes."""

from dataclasses import dataclass

from sqlalchemy import Connection, insert, select

from app.policy.vocabulary import ActionName, State
from app.storage import codec
from app.storage.tables import operations


@dataclass(frozen=True)
class Operation:
    id: str
    digest: str  # Of the whole command, its author included.
    actor: str
    action: ActionName
    run: str
    step: str | None
    revision: int  # The one that its author saw.
    received_at: float
    refusal: str | None = None
    event: int | None = None
    linked: str | None = None  # The withdrawal or release that it created.
    state: State | None = None  # The step's, just after.


def find(link: Connection, operation_id: str) -> Operation | None:
    record = link.scalar(select(operations.c.record).filter_by(id=operation_id))
    return None if record is None else codec.load(record, Operation)


def add(link: Connection, number: int, operation: Operation) -> None:
    link.execute(
        insert(operations).values(id=operation.id, run=number, record=codec.dump(operation))
    )
