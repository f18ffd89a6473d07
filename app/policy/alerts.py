"""Decides which changes alert the team or call back an initiator, and when."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum, auto
from typing import NamedTuple, assert_never

from app.policy.actions.recovery import asks_for_a_correction
from app.policy.events import EventData, ProposalExpired, RunClosed, RunReopened, RunStarted
from app.policy.model.context import StepContext
from app.policy.model.enums import PARTIAL_DELIVERY, Category, RunState, State
from app.policy.model.reasons import Reason
from app.policy.model.run import OWN

INITIATOR = f"{OWN}system"
LONGEST_QUIET = 3600.0
_SHORTEST_QUIET_FRACTION = 1 / 8
# These are worth an alert although the step goes on by itself, or has ended.
_WORTH_A_LOOK = (*PARTIAL_DELIVERY, Reason.STILL_QUEUED, Reason.STILL_LIMITED)
_RUN_STATE_EVENTS = (RunClosed, RunReopened, ProposalExpired)


class Concern(StrEnum):
    NEEDS_PERSON = auto()
    NEEDS_A_LOOK = auto()
    DEADLINE_NEAR = auto()


class News(StrEnum):
    """What an initiator is called back about."""

    NEEDS_CONFIRMATION = auto()
    NEEDS_CORRECTION = auto()
    CLOSED = auto()
    EXPIRED = auto()
    REOPENED = auto()


@dataclass(frozen=True)
class Alerting:
    gather: float = 10.0
    quiet: float = 300.0
    tests: bool = True


@dataclass(frozen=True)
class Subscription:
    initiator: str
    workflows: tuple[str, ...] | None = None


@dataclass(frozen=True)
class Subscriptions:
    """The team's alert settings and the initiators' callbacks."""

    alerting: Alerting | None = None
    callbacks: Mapping[str, Subscription] = field(default_factory=dict)

    def alerts_on(self, initiator: str, test: bool) -> bool:
        """Tell whether a run can alert. Our own runs cannot, so a failed alert raises no other."""
        if self.alerting is None or initiator == INITIATOR:
            return False
        return self.alerting.tests or not test

    def callbacks_for(self, initiator: str, workflow: str) -> list[str]:
        """Return only the initiator's own callbacks, since it may not see other people's runs."""
        return [
            name
            for name, wanted in self.callbacks.items()
            if wanted.initiator == initiator != INITIATOR
            and (wanted.workflows is None or workflow in wanted.workflows)
        ]


class AlertState(NamedTuple):
    """The columns of a step's row that decide whether it raises an alert."""

    state: str
    category: str | None = None
    dead: bool = False
    deadline: float | None = None
    deadline_near: bool = False
    reason: str | None = None


class Throttle(NamedTuple):
    """When the last alert for a cause was sent, and how long the quiet period after it lasts."""

    told_at: float
    quiet: float


def concerns(alert_state: AlertState) -> dict[Concern, object]:
    """Return the step's concerns, each with a value whose change counts as a new concern."""
    found: dict[Concern, object] = {}
    if alert_state.dead:
        found[Concern.NEEDS_PERSON] = alert_state.category
    elif alert_state.reason in _WORTH_A_LOOK or alert_state.category == Category.REVIEW_REQUIRED:
        found[Concern.NEEDS_A_LOOK] = alert_state.category
    if alert_state.deadline_near:
        found[Concern.DEADLINE_NEAR] = alert_state.deadline
    return found


def arisen(before: AlertState | None, after: AlertState) -> list[Concern]:
    known = concerns(before).items() if before else ()
    return [each for each, which in concerns(after).items() if (each, which) not in known]


def cause(concern: Concern, adapter: str, alert_state: AlertState) -> str:
    """Return the key that alerts are throttled by, so that an outage cannot delay other alerts."""
    return f"{concern} {adapter} {'' if concern is Concern.DEADLINE_NEAR else alert_state.category}"


def tell_by(concern: Concern, alert_state: AlertState, now: float) -> float:
    """Return the latest time to alert. A deadline warning leaves half of the remaining time."""
    if concern is Concern.DEADLINE_NEAR and alert_state.deadline is not None:
        return (now + alert_state.deadline) / 2
    return now + LONGEST_QUIET


def quiet_until(throttle: Throttle | None) -> float:
    return throttle.told_at + throttle.quiet if throttle else 0.0


def due_at(alerting: Alerting, throttle: Throttle | None, arose_at: float, by: float) -> float:
    """Return when to send a cause's alert, given its most urgent step. The others are included.

    A deadline warning may shorten the quiet period, but not to zero, because short deadlines would
    then cause a flood of alerts.
    """
    soonest = throttle.told_at + throttle.quiet * _SHORTEST_QUIET_FRACTION if throttle else 0.0
    return min(max(arose_at + alerting.gather, quiet_until(throttle)), max(by, soonest))


def throttle_after(
    alerting: Alerting, throttle: Throttle | None, arose_at: float, now: float
) -> Throttle:
    """Double the quiet period while a cause continues, and reset it if the cause had stopped."""
    if throttle is None or arose_at >= quiet_until(throttle):
        return Throttle(now, alerting.quiet)
    return Throttle(now, min(2 * throttle.quiet, LONGEST_QUIET))


def news_of_run(state: RunState, added: Iterable[EventData]) -> News | None:
    for data in added:
        is_proposal = isinstance(data, RunStarted) and state is RunState.PROPOSED
        if is_proposal or isinstance(data, _RUN_STATE_EVENTS):
            return _news_for(state)
    return None


def _news_for(state: RunState) -> News:
    match state:
        case RunState.PROPOSED:
            return News.NEEDS_CONFIRMATION
        case RunState.CLOSED:
            return News.CLOSED
        case RunState.EXPIRED:
            return News.EXPIRED
        case RunState.OPEN:
            return News.REOPENED
    assert_never(state)


def needs_correction(ctx: StepContext, before: AlertState | None, after: AlertState) -> bool:
    if after.state != State.REJECTED or (before and before.state == State.REJECTED):
        return False
    return asks_for_a_correction(ctx)
