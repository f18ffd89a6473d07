"""Leaves out the row of a step whose `for_each` list is fixed, since its items stand for it."""

from sqlalchemy import ColumnElement, Connection, case, exists, select

from app.policy.model.enums import Ending, State
from app.storage.tables import steps, versions

# Quotes inside a stored text are escaped, so only the field `Flow.item_count` can match.
_IS_FIXED = steps.c.facts.contains('"items":')
_IS_ORDINARY = case(
    (steps.c.ending == Ending.REPEATED, False),
    (steps.c.state == State.PENDING, ~_IS_FIXED),
    else_=True,
)


def are_used(conn: Connection) -> bool:
    """Tell whether any stored definition may have a `for_each`."""
    mentions = versions.c.document.contains("for_each", autoescape=True)
    return bool(conn.scalar(select(exists().where(mentions))))


def without_lists(conn: Connection) -> list[ColumnElement[bool]]:
    """Return the condition only if it is needed, since it stops a count from using an index."""
    return [_IS_ORDINARY] if are_used(conn) else []
