"""Rules 8 to 10: whether a write may begin now, whatever the evidence says."""

from app.policy import copies, restoring
from app.policy.case import Case
from app.policy.order import waiting_for
from app.policy.reasons import Why
from app.policy.step import Demand
from app.policy.vocabulary import RunState

LONG_WAIT = 24 * 3600.0


def against_write(case: Case) -> Why | None:
    if why := halt(case) or not_yet(case):
        return why
    return Why.NO_INPUT if case.step.input is None else block(case)


def halt(case: Case) -> Why | None:
    """Final, unlike a block. A withdrawal or a release outlives its run's stop and deadline."""
    step, run = case.step, case.run
    if copies.is_inherited(run, case.world):
        return Why.INHERITED
    if step.rulings.stopped:
        return Why.STOPPED
    if step.parent is not None:
        return None
    if run.stopped or run.state is RunState.EXPIRED:
        return Why.STOPPED
    if run.deadline is not None and case.now >= run.deadline:
        return Why.OVERDUE
    return Why.OVERDUE if run.overdue else None


def not_yet(case: Case) -> Why | None:
    if case.run.state is RunState.PROPOSED:
        return Why.UNCONFIRMED
    return Why.NEEDS if waiting_for(case) else None


def block(case: Case) -> Why | None:
    step, run, world = case.step, case.run, case.world
    if copies.sends_nothing(world):
        return Why.STORE_COPIED
    if step.adapter not in world.contracts:
        return Why.ADAPTER_DELETED
    if step.purged:
        return Why.PURGED
    if world.losses and restoring.is_paused(case):
        return Why.RESTORED
    if step.adapter in world.paused_adapters:
        return Why.ADAPTER_PAUSED
    if run.workflow in world.paused_workflows:
        return Why.WORKFLOW_PAUSED
    if step.parent is None and run.initiator in world.disabled:
        return Why.INITIATOR_DISABLED
    return rule_block(case)


def rule_block(case: Case) -> Why | None:
    if case.step.adapter not in case.world.rules:
        return None
    if needs_screening(case):
        return Why.UNSCREENED
    demands = unmet_demands(case)
    if any(demand.fault for demand in demands):
        return Why.RULE_FAILED
    if any(demand.deny for demand in demands):
        return Why.DENIED
    if demands:
        return Why.APPROVAL_STALE if case.step.clearance.approvals else Why.NEEDS_APPROVAL
    return None


def needs_screening(case: Case) -> bool:
    step, rules = case.step, case.world.rules.get(case.step.adapter)
    if rules is None or step.input is None or step.purged:
        return False
    return step.clearance.screened != (rules, step.input)


def unmet_demands(case: Case) -> list[Demand]:
    """An approval covers one input under one version of its rule."""
    step = case.step
    return [
        demand
        for demand in step.clearance.demands
        if demand.fault or (demand.version, step.input) not in step.clearance.approvals
    ]


def wait_until(case: Case) -> float:
    return max(case.step.writes.wait_until, case.world.windows.get(case.step.adapter, 0.0))


def waits_long(case: Case) -> bool:
    return is_long(wait_until(case), case.now)


def is_long(until: float, now: float) -> bool:
    return until - now > LONG_WAIT
