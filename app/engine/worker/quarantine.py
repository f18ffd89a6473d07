"""Quarantine a run on which our own code raises, so that the rest of its batch goes on."""

from collections.abc import Callable
from typing import TypeVar

from sqlalchemy.exc import DBAPIError

from app.adapters.call import trace_of
from app.engine.alerts import outbox
from app.engine.core import attempt_log
from app.engine.core.journal import SYSTEM, Journal
from app.engine.core.unit_of_work import UnitOfWork
from app.engine.worker.leases import Report
from app.policy.events import Event, RunQuarantined
from app.policy.rules.quarantine import quarantine_status, quarantined_steps
from app.storage.runtime import notices, runs
from app.storage.runtime.batch import Batch

T = TypeVar("T")


def isolated(
    uow: UnitOfWork,
    number: int,
    change: Callable[[Journal], T],
    step: str | None = None,
    attempt: int | None = None,
    report: Report | None = None,
) -> T | None:
    """Change one run. If that raises, quarantine the run and return None.

    `step` and `attempt` are for the log. `report` is the one being recorded. It is stored with the
    quarantine, so that the next try can apply it.
    """
    try:
        return uow.change(number, change)
    except DBAPIError:
        raise
    except Exception as error:
        trace = trace_of(error)
        attempt_log.quarantined(notices.run_id(uow.conn, number), step, attempt, trace)
        _quarantine(uow, number, trace, report)
        return None


def _quarantine(uow: UnitOfWork, number: int, trace: str, report: Report | None) -> None:
    uow.forget(number)
    uow.save()
    last_event = runs.load(uow.conn, [number])[number].last_event
    data, cause, step = RunQuarantined(trace), None, None
    if report is not None:
        cause, step = report.lease.event, report.lease.step
        data = RunQuarantined(trace, report.attempt_result.observation)
        payloads = Batch()
        payloads.add_payloads(number, report.payloads)
        payloads.write(uow.conn)
    event = Event(last_event + 1, None, data, SYSTEM, cause, uow.now, uow.now)
    status = quarantine_status(uow.now)
    outbox.notice_quarantine(uow, number, status)
    names = quarantined_steps(runs.step_endings(uow.conn, number), step)
    runs.quarantine(uow.conn, number, event, names, status)
