"""Builds a step's row in a list: its summary, the filterable values and whether a retry is safe."""

import logging
from collections.abc import Sequence

from app.adapters.call import trace_of
from app.api.projections.summaries import outcome_of, summary
from app.engine.core.unit_of_work import UnitOfWork
from app.engine.masking.reader import MaskedReader
from app.policy.model.context import StepContext
from app.policy.model.enums import ErrorCode
from app.policy.model.reasons import Reason
from app.policy.rules import write_permission
from app.policy.worklist import retry_apart_from_waits
from app.step_stats import dispatch_family, totals
from app.storage.queries import listings
from app.storage.queries.listings import History, ListedStep, Place
from app.values import Json
from app.wording.causes import why
from app.wording.placeholders import say
from app.wording.store import RUN_UNREADABLE

_UNREADABLE = {
    "retryable": False,
    "retry_reason": ErrorCode.EXECUTION_FAILED,
    "retry_why": RUN_UNREADABLE,
    "retry_at": None,
}
log = logging.getLogger("counterfoil")


def rows(uow: MaskedReader, positions: Sequence[Place]) -> list[Json]:
    listed = listings.load_steps(uow.conn, positions)
    uow.fetch({each.number for each in listed})
    listed = [uow.listed(each) for each in listed]
    runs = {each.number: each.run for each in listed}
    outcomes = {number: outcome_of(uow, number, run) for number, run in runs.items()}
    histories = listings.histories(uow.conn, runs)
    return [
        {
            **with_history(summary(uow, each), histories[each.number]),
            **_retry_or_unreadable(uow, each),
            "outcome": outcomes[each.number],
        }
        for each in listed
    ]


def with_history(step: Json, history: History) -> Json:
    """Add to a step's summary its counts, and why and since when it is stuck."""
    stats, dead = history.stats_by_step[step["name"]]
    return {
        **step,
        **vars(stats),
        "why_stuck": step["cause"] and why(step["cause"], step["reason"]),
        "stuck_since": (step["doubted_at"] or stats.moved_at) if step["cause"] else None,
        **totals([(stats, dead)])._asdict(),
        "dead_since": stats.moved_at if dead else None,
        "dispatch_family": dispatch_family(stats.dispatch),
        "whole_run": {
            **totals(history.stats_by_step.values())._asdict(),
            "latest_event": history.latest_event,
        },
    }


def retry_of(ctx: StepContext) -> Json:
    retry, until = retry_apart_from_waits(ctx), write_permission.wait_until(ctx)
    waits = retry.available and until > ctx.now
    reasons = (retry.why, Reason.WAITING) if waits else (retry.why,)
    return {
        "retryable": retry.available,
        "retry_reason": retry.why,
        "retry_why": " ".join(say(reason, ctx) for reason in reasons),
        "retry_at": until if waits else None,
    }


def _retry_or_unreadable(uow: UnitOfWork, listed: ListedStep) -> Json:
    """Return `retry_of`, or a fixed answer if that raises, so that one bad run breaks no list."""
    try:
        return retry_of(uow.journal(listed.number).context(listed.step.name))
    except Exception as error:
        log.error("Run number %d cannot be read:\n%s", listed.number, trace_of(error))
        return _UNREADABLE
