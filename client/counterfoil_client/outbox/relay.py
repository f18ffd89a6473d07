"""The relay, which submits the outbox's rows in order and deletes each once its run exists.

A relay claims nothing. Starts are idempotent, so it is harmless if two relays submit one row, or if
one is killed before it deletes a row. No relay passes a row until Counterfoil has answered for it,
which keeps the order, and a relay that freezes holds up no other.
"""

import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from counterfoil_client.client import Counterfoil
from counterfoil_client.outbox import table
from counterfoil_client.outbox.connections import Connection
from counterfoil_client.outbox.submission import Doubted, Named, Started, submit
from counterfoil_client.outbox.table import Refusal, Row
from counterfoil_client.outbox.urls import opened

_FIRST_PAUSE, _LONGEST_PAUSE, _CHECK_STOP_EVERY = 0.1, 5.0, 0.1
# The pauses before an error that may pass is held against a start, which then loses its place.
_DOUBTED_FOR = (0.1, 0.4, 1.5, 3, *[5] * 11)
log = logging.getLogger("counterfoil.outbox")


@dataclass(frozen=True)
class Drained:
    started: list[str]  # The runs' ids, in order. A run that already existed is among them.
    refused: list[Refusal]


def drain(database: Any, counterfoil: Counterfoil | None = None) -> Drained:
    """Submit the pending starts, and return when there are none.

    `database` is a URL, or a connection that is in no transaction. In an outage this raises the
    client's or the driver's error, and the remaining starts stay pending.
    """
    client = counterfoil or Counterfoil()
    with opened(database) as connection:
        outcomes = [*submit_pending(connection, client)]
    return Drained(
        [each.run_id for each in outcomes if isinstance(each, Started)],
        [each for each in outcomes if isinstance(each, Refusal)],
    )


def submit_pending(
    connection: Connection, counterfoil: Counterfoil, stopping: Callable[[], bool] = lambda: False
) -> Iterator[Started | Refusal]:
    while not stopping() and (row := table.first_pending(connection)):
        match outcome := _submit_patiently(counterfoil, row, stopping):
            case Named():
                table.set_run_id(connection, row, outcome.run_id)
            case Started():
                table.delete(connection, row.number)
                log.info("Start %d is run %s.", row.number, outcome.run_id)
                yield outcome
            case Refusal():
                table.mark_refused(connection, outcome)
                # The detail stays out of the log, since it may quote the input.
                message = "Start %d of %s was refused (%s), and is kept. `status` says why."
                log.error(message, row.number, row.workflow, outcome.code)
                yield outcome


def _submit_patiently(
    counterfoil: Counterfoil, row: Row, stopping: Callable[[], bool]
) -> Started | Named | Refusal | None:
    """Repeat a start while its error may pass. Return None if the relay is stopped meanwhile."""
    pauses = iter(_DOUBTED_FOR)
    while isinstance(outcome := submit(counterfoil._link, row), Doubted):
        if (pause := next(pauses, None)) is None:
            return outcome.refusal
        message = "Start %d failed (%s). Trying again in %g s."
        log.warning(message, row.number, outcome.refusal.code, pause)
        _sleep(pause, stopping)
        if stopping():
            return None
    return outcome


def keep_relaying(
    database: Any, counterfoil: Counterfoil, interval: float, stopping: Callable[[], bool]
) -> None:
    """Submit starts as they are committed, and wait out every failure, until `stopping()`."""
    pause = 0.0
    while not stopping():
        try:
            with opened(database) as connection:
                while not stopping():
                    for _ in submit_pending(connection, counterfoil, stopping):
                        pause = _note_recovery(pause)
                    if not stopping():
                        pause = _note_recovery(pause)
                    _sleep(interval, stopping)
        except Exception as error:  # Each driver and framework has exceptions of its own.
            pause = min(max(pause * 2, _FIRST_PAUSE), _LONGEST_PAUSE)
            log.warning("Nothing can be submitted. Trying again in %g s. %s", pause, cause(error))
            _sleep(pause, stopping)


def cause(error: Exception) -> str:
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line}"


def _note_recovery(pause: float) -> float:
    if pause:
        log.info("The relay works again.")
    return 0.0


def _sleep(seconds: float, stopping: Callable[[], bool]) -> None:
    # This polls, because a signal handler cannot safely set a threading.Event.
    until = time.monotonic() + seconds
    while not stopping() and (left := until - time.monotonic()) > 0:
        time.sleep(min(left, _CHECK_STOP_EVERY))
