"""Describes contracts, workflow plans and policy rules to people."""

from collections.abc import Mapping
from typing import Any

from app import values
from app.policy.model.contract import Contract
from app.policy.model.enums import Mode, OnRejected
from app.policy.model.plan import MAX_ITEMS, Plan, StepPlan
from app.wording.phrases import count, series, span


def guarantees(contract: Contract, has_statement: bool = False) -> list[str]:
    if contract.records:
        return ["The request is kept here with its initiator's name. Nothing is sent anywhere."]
    tries = count(contract.retry.attempts, "attempt")
    limits = (
        f"Where it is safe, it makes up to {tries} by itself, of {span(contract.timeout)} each."
    )
    if contract.mode is not Mode.WRITE:
        noun = "read" if contract.mode is Mode.READ else "computation"
        return [f"A {noun} changes nothing outside, so it is safe to repeat.", limits]
    sentences = [_repeats(contract), _lookups(contract)]
    if contract.calls_back:
        sentences.append("The destination can report a key's result through a signed callback.")
    if contract.reverses:
        sentences.append(
            "If it reports that an effect was reversed, a person decides what follows."
        )
    if contract.job_within is not None:
        limits = (
            f"Your own job makes the call. Where it is safe, its guard lets up to {tries} "
            f"through, of {span(contract.timeout)} each. A call that is due waits "
            f"{span(contract.job_within)} for that job, and then for a person too."
        )
    if contract.poll_every is not None:
        every = span(contract.poll_every)
        sentences.append(f"A reference only means queued. At first it is polled every {every}.")
    if contract.holds_for is None and contract.lookup is None and not contract.calls_back:
        sentences.append(
            "If a reply is lost, `reconcile` can settle it from the destination's statement."
            if has_statement
            else "If a reply is lost, a person must find out what happened."
        )
    return [*sentences, limits]


def _repeats(contract: Contract) -> str:
    if contract.holds_for is None:
        return "A write in doubt is never repeated."
    if contract.holds_for <= contract.timeout:
        return "Its key does not outlast its timeout, so a write in doubt is never repeated."
    return f"A write in doubt is repeated under the same key, for up to {span(contract.holds_for)}."


def _lookups(contract: Contract) -> str:
    lookup = contract.lookup
    if lookup is None:
        return "It cannot be looked up."
    how = "It is looked up by its key" if lookup.attempts else "A person can have it looked up"
    if lookup.absent_after is None:
        return f"{how}. A lookup can find the effect, but never rule it out."
    return f"{how}. After {span(lookup.absent_after)}, an empty answer rules the effect out."


def _of_step(name: str, step: StepPlan) -> str:
    call, after = step.item or step, f" after {series(step.needs)}" if step.needs else ""
    if signal := step.signal:
        sender = "its initiator or an operator" if signal.from_initiator else "an operator"
        said = [f"Step {name} waits{after} for the signal “{signal.name}” from {sender}."]
        if signal.timeout:
            said.append(f"After {span(signal.timeout)} without it, the step counts as rejected.")
    else:
        each = f" for each item of {step.for_each}" if step.for_each else ""
        parts = [f"calls {step.adapter}{each}{after}"]
        if call.withdraw:
            parts.append(f"can be withdrawn by {call.withdraw.adapter}")
        if call.release:
            parts.append(f"is released by {call.release.adapter}")
        said = [f"Step {name} {series(parts)}."]
    if step.for_each:
        said.append(f"Each of up to {MAX_ITEMS:,} items is a step of its own, such as {name}.1.")
    if when := step.when or call.when:
        subject = "It" if step.when else "An item"
        said.append(f"{subject} is needed only if {when} is true. If not, later steps go on.")
    if call.delay:
        said.append(f"It is sent {span(call.delay)} after {'that' if step.needs else 'the start'}.")
    if call.from_item:
        fields = series(f"“{field}”" for field in sorted(call.from_item))
        said.append(f"{fields} cannot be revised, because the list is fixed once.")
    return " ".join(said)


def course(plan: Plan) -> list[str]:
    sentences = [_of_step(name, step) for name, step in plan.steps.items()]
    if plan.id:
        sentences.append(f"A run's id is {plan.id}, so the same request cannot run twice.")
    if plan.one_at_a_time:
        earlier = f"earlier runs with the same value of {plan.one_at_a_time}, in any workflow"
        sentences.append(f"A run waits until {earlier}, have closed.")
    if plan.on_rejected is not OnRejected.ASK:
        then = "and a person decides on any earlier effect that can be withdrawn"
        if plan.on_rejected is OnRejected.WITHDRAW:
            then = "and withdraws its earlier effects, the last first"
        sentences.append(f"A rejection stops the run, {then}. A 401 or a 403 asks a person.")
    if plan.confirm_within:
        sentences.append(f"Its initiator must confirm a run within {span(plan.confirm_within)}.")
    if plan.deadline:
        sentences.append(f"No step is sent after {span(plan.deadline)}.")
    return sentences


def of_rule(rule: Mapping[str, Any]) -> str:
    when = rule.get("when", True)
    condition = (
        "" if when is True else f" when {when if isinstance(when, str) else values.text(when)}"
    )
    effect = "is denied" if rule["then"] == "deny" else "needs an admin's approval"
    return f"A call to {rule['adapter']} {effect}{condition}."
