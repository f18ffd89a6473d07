"""Describes open circuit breakers to operators, to initiators and in alerts."""

from collections.abc import Sequence

from app.policy.model.breaker import Outage
from app.policy.model.context import StepContext
from app.policy.model.enums import State
from app.policy.model.reasons import Reason
from app.policy.rules.step_state import shown_state
from app.policy.rules.traffic.outages import BreakerStatus, OutageNews
from app.wording import initiator, states
from app.wording.phrases import count, moment
from app.wording.placeholders import fill, say

HELD_BACK = "Waiting for the destination"
NOT_ANSWERING = "The receiving service is not answering."
NOTHING_NEEDED = "Nothing is needed from you."
_SUBJECTS = {
    OutageNews.BREAKER_OPEN: ("is not answering", "are not answering"),
    OutageNews.BREAKER_NEEDS_PERSON: (
        "is still not answering, and needs a person",
        "are still not answering, and need a person",
    ),
    OutageNews.BREAKER_CLOSED: ("is answering again", "are answering again"),
}


def claim(ctx: StepContext) -> str:
    """Return the claim of a step that waits. One that is ready is not said to be due."""
    if shown_state(ctx.step) is State.READY:
        return fill("{The_effect} is waiting to be sent under key {key}.", ctx)
    return states.claim(ctx)


def outlook(ctx: StepContext, outage: Outage) -> str:
    since = moment(int(outage.since), ctx.now)
    return f"{say(Reason.BREAKER_OPEN, ctx)} The circuit breaker has been open since {since}."


def for_initiator(ctx: StepContext) -> str:
    if ctx.step.evidence.unsettled:
        return f"{initiator.of_step(ctx)} {NOT_ANSWERING}"
    return fill("{The_effect} is waiting, because the receiving service is not answering.", ctx)


def subject(news: OutageNews, statuses: Sequence[BreakerStatus]) -> str:
    if any(status.is_turned_off for status in statuses):  # Its destination may still be down.
        return f"{count(len(statuses), 'circuit breaker')} closed"
    one, many = _SUBJECTS[news]
    return f"1 destination {one}" if len(statuses) == 1 else f"{len(statuses)} destinations {many}"


def of_status(status: BreakerStatus, now: float) -> str:
    if status.is_turned_off:
        return "Its circuit breaker was turned off or removed. The destination may still be down."
    if status.since is None:
        return "Its circuit breaker has closed, and the steps that waited are being sent."
    return (
        f"Its circuit breaker has been open since {moment(int(status.since), now)}, with "
        f"{count(status.waiting, 'step')} waiting. Writes go on once a trial succeeds."
    )
