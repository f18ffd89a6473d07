"""Submitted commands and their stored outcomes."""

from collections.abc import Collection, Iterable

from sqlalchemy import Connection, select

from app.policy.model.enums import ActionName, State
from app.policy.model.frozen import frozen
from app.policy.model.stored import Holds, stored
from app.storage.backends.statements import Writer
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


_ADD = Writer(operations, ("id", "run", "record"), "add")


def find(conn: Connection, operation_id: str) -> Operation | None:
    return find_all(conn, [operation_id]).get(operation_id)


def find_all(conn: Connection, ids: Collection[str]) -> dict[str, Operation]:
    rows = conn.execute(select(operations).where(operations.c.id.in_(ids)))
    return {row.id: codec.load(row.record, Operation) for row in rows}


def add_all(conn: Connection, added: Iterable[tuple[int, Operation]]) -> None:
    """Store operations, each with its run's number."""
    _ADD.write(conn, [(each.id, number, codec.dump(each)) for number, each in added])
