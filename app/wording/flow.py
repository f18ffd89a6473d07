"""Describes conditions, lists, waits, signals and turns."""

from typing import assert_never

from app.policy.events import (
    AccessRefused,
    ConditionEvaluated,
    FlowEvent,
    GapAccepted,
    ItemCreated,
    ItemsSummarised,
    ListFixed,
    SignalReceived,
    WaitBegan,
    WaitEnded,
)
from app.policy.model.context import StepContext
from app.policy.model.enums import Ending, ErrorCode, State
from app.policy.model.reasons import Reason
from app.policy.rules.workflows import flow
from app.policy.rules.workflows.flow import WaitKind
from app.policy.rules.workflows.signals import SignalVerdict
from app.wording.phrases import count, moment
from app.wording.placeholders import fill, say

TO_BE_WITHDRAWN = "The rollback has yet to withdraw it."
# The code and the message of each refusal.
SIGNAL_REFUSALS = {
    SignalVerdict.OTHER_DATA: (
        "already_signalled",
        "The run already has this signal, with other data. The first one stands.",
    ),
    SignalVerdict.TIMED_OUT: ("signal_too_late", "The wait for this signal has timed out."),
    SignalVerdict.ENDED: ("signal_too_late", "The step that waited for this signal has ended."),
}


def no_such_signal(name: str, suggestion: str | None) -> str:
    return f"The run's workflow has no signal `{name}`. {suggestion or 'It waits for none.'}"


def needs_an_operator(name: str) -> str:
    return f"Only an operator may send the signal `{name}`."


def of_turn(holder: str | None) -> str:
    other = f"Run {holder}" if holder else "An earlier run"
    return f"{other} has the same `one_at_a_time` value, and must close first."


def of_others_open(of_list: str, number: int) -> str:
    return f"The run also waits for {count(number, 'more step')} under {of_list}."


def of_wait(ctx: StepContext) -> str:
    """Say what the step waits for, in words that an initiator understands too."""
    kind = flow.wait_of(ctx)
    if kind is WaitKind.TURN:
        return "This waits until an earlier, related request has finished."
    if kind is WaitKind.DELAY:
        return fill("{The_effect} is scheduled for {flow_until}.", ctx)
    until = ", until {flow_until}" if ctx.step.flow.waits_until else ""
    return fill(f"Waiting for {{the_effect}}{until}.", ctx)


def of_step(ctx: StepContext) -> str | None:
    """Describe a step that waits, or that is not an ordinary call. Return None for any other."""
    step = ctx.step
    if flow.wait_of(ctx):
        return of_wait(ctx)
    if step.flow.item_count is not None:
        if not step.flow.item_count:
            return fill("{The_effect} was not needed, because its list is empty.", ctx)
        items = count(step.flow.item_count, "item")
        return fill("{The_effect} is repeated for {items}, each a step.", ctx, items=items)
    if not ctx.planned.signal or step.ending in (Ending.NOT_NEEDED, Ending.WAIVED):
        return None
    if step.evidence.references:
        return fill("{The_effect} arrived.", ctx)
    if step.error is ErrorCode.SIGNAL_TIMED_OUT:
        return fill("{The_effect} did not arrive by {flow_until}.", ctx)
    if step.ending:
        return fill("The run no longer waits for {the_effect}.", ctx)
    is_early = step.flow.signal_id is not None
    if step.state is State.PENDING:
        said = "{The_effect} came early, and is kept." if is_early else "{The_effect} comes later."
        return fill(said, ctx)
    return None


def of_event(data: FlowEvent, who: str, ctx: StepContext) -> str:
    match data:
        case ConditionEvaluated(is_needed):
            verdict = "true, so it is" if is_needed else "false, so it is not"
            return f"Its condition is {verdict} needed."
        case ItemCreated():
            return "The step was added for one item of its list."
        case ListFixed(number):
            return f"The list was fixed, with {count(number, 'item')}."
        case ItemsSummarised(summary):
            if summary is None:
                return "One of its items is open again."
            later = "may" if summary.let_proceed else "may not"
            return f"The work on all of its items has ended. Later steps {later} proceed."
        case WaitBegan(until):
            end = f", until {moment(until, ctx.now)}" if until else ""
            return f"Its needs were met, and it began to wait{end}."
        case SignalReceived(signal_id):
            return f"{who} sent the signal, with the id {signal_id}."
        case WaitEnded(timed_out):
            return "The wait timed out." if timed_out else "The signal became the step's result."
        case GapAccepted():
            return f"{who} let it go on. {say(Reason.UNSURE_AFTER_RESTORE, ctx)}"
        case AccessRefused():
            return "The refusal is about our credentials, so it does not stop the run."
    assert_never(data)
