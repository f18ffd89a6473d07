"""A transactional outbox: a run starts if, and only if, the application's transaction commits.

The application calls `enqueue` in its own transaction. A relay submits each committed row to
Counterfoil, and deletes it once Counterfoil has the run.
"""

from counterfoil_client.outbox.backlog import Status, discard, retry, status
from counterfoil_client.outbox.insertion import enqueue
from counterfoil_client.outbox.relay import Drained, drain
from counterfoil_client.outbox.table import Refusal, create_table, schema

__all__ = [
    "Drained",
    "Refusal",
    "Status",
    "create_table",
    "discard",
    "drain",
    "enqueue",
    "retry",
    "schema",
    "status",
]
