"""Inserts a start into the outbox, in the application's own transaction."""

import time
from typing import Any

from counterfoil_client import exact_json, tracing
from counterfoil_client.outbox import limits, table
from counterfoil_client.outbox.connections import wrap


def enqueue(
    connection: Any,
    workflow: str,
    id: str | None = None,
    input: Any = None,
    *,
    test: bool = False,
    batch: str | None = None,
    traceparent: str | None = None,
) -> None:
    """Have a run started once the connection's transaction commits. This commits nothing.

    The arguments after the connection are those of `Counterfoil.start`. A start that is past
    Counterfoil's fixed limits raises ValueError or TypeError, and leaves the transaction usable.
    """
    wrapped = wrap(connection)
    names = {field: name for field, name in (("id", id), ("batch", batch)) if name is not None}
    names["workflow"] = workflow
    for field, name in names.items():
        limits.check_name(field, name)
    if not isinstance(test, bool):
        raise TypeError("test: Must be True or False.")
    given = {} if input is None else input
    limits.check_input(given)
    if wrapped.autocommits():
        raise ValueError(
            "This connection is in no transaction, so the start could not be rolled back with "
            "your changes. Begin one, as with Django's `transaction.atomic()`."
        )
    trace = traceparent or tracing.current() or ""
    table.insert(
        wrapped,
        workflow=workflow,
        run_id=id,
        enqueued_at=time.time(),
        # A malformed trace must not fail the application's transaction.
        traceparent=trace if trace and trace.isascii() and trace.isprintable() else None,
        request=exact_json.dumps({**names, "input": given, "test": test}),
    )
