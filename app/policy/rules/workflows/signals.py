"""Decides who may send a signal, and what a signal does to the step that waits for it."""

from enum import StrEnum, auto

from app.policy.access import Actor
from app.policy.model.context import StepContext
from app.policy.model.enums import ErrorCode, Role
from app.policy.model.plan import Plan


class SignalVerdict(StrEnum):
    NEW = auto()
    REPEAT = auto()
    OTHER_DATA = auto()  # The step has a signal already, and this one says something else.
    TIMED_OUT = auto()
    ENDED = auto()


def steps_by_signal(plan: Plan) -> dict[str, str]:
    return {step.signal.name: name for name, step in plan.steps.items() if step.signal}


def may_send(actor: Actor, ctx: StepContext) -> bool:
    """Require an operator by default, or initiators could approve their own requests."""
    if actor.is_at_least(Role.OPERATOR):
        return True
    signal = ctx.planned.signal
    is_own = actor.role is Role.INITIATOR and actor.name == ctx.run.initiator
    return is_own and signal is not None and signal.from_initiator


def verdict_on(ctx: StepContext, data: str) -> SignalVerdict:
    """Judge a signal by the digest of its data. Call `advance` on the run first."""
    step = ctx.step
    if step.flow.signal_id is not None:
        return SignalVerdict.REPEAT if step.flow.signal_data == data else SignalVerdict.OTHER_DATA
    if step.error is ErrorCode.SIGNAL_TIMED_OUT:
        return SignalVerdict.TIMED_OUT
    return SignalVerdict.ENDED if step.ending else SignalVerdict.NEW
