"""Shows what is in the outbox, and retries or discards the starts that were refused.

`database` is a URL, or a connection that is in no transaction.
"""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from counterfoil_client.outbox.table import Refusal
from counterfoil_client.outbox.urls import opened

_GREATEST_NUMBER = 2**63 - 1


@dataclass(frozen=True)
class Status:
    pending: int
    longest_wait: float  # The seconds since the oldest pending start was inserted, or 0.
    refused: list[Refusal]


def status(database: Any) -> Status:
    with opened(database) as connection:
        [(pending, oldest)] = connection.execute_alone(
            "SELECT COUNT(*), MIN(enqueued_at) FROM counterfoil_outbox WHERE refusal IS NULL"
        )
        refused = connection.execute_alone(
            "SELECT number, workflow, run_id, refusal FROM counterfoil_outbox "
            "WHERE refusal IS NOT NULL ORDER BY number"
        )
    waited = max(time.time() - oldest, 0.0) if pending else 0.0
    return Status(pending, waited, [Refusal.of(*row) for row in refused])


def retry(database: Any, numbers: Iterable[int] | None = None) -> int:
    """Make refused starts pending again, or all of them if none is named. Return how many."""
    return _change(database, "UPDATE counterfoil_outbox SET refusal = NULL", numbers)


def discard(database: Any, numbers: Iterable[int]) -> int:
    """Delete refused starts, with their inputs. Return how many."""
    return _change(database, "DELETE FROM counterfoil_outbox", [*numbers])


def _change(database: Any, statement: str, numbers: Iterable[int] | None) -> int:
    """Change the rows in one statement, so that a relay finds them all, and in their order."""
    where, wanted = "WHERE refusal IS NOT NULL", set()
    if numbers is not None:
        wanted = {*map(int, numbers)}
        listed = ", ".join(str(each) for each in wanted if 0 < each <= _GREATEST_NUMBER)
        where += f" AND number IN ({listed or 'NULL'})"
    with opened(database) as connection:
        rows = connection.execute_alone(f"SELECT number FROM counterfoil_outbox {where}")
        if missing := wanted - {number for (number,) in rows}:
            raise ValueError(f"There is no refused start {min(missing)}. Nothing was changed.")
        connection.execute_alone(f"{statement} {where}")
    return len(rows)
