"""Describes contracts, workflow plans and policy rules to people."""

from collections.abc import Mapping
from typing import Any

from app import values
from app.policy.model.contract import Contract
from app.policy.model.enums import Mode
from app.policy.model.plan import Plan
from app.wording.phrases import count, series, span


def guarantees(contract: Contract) -> list[str]:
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
        sentences.append("If a reply is lost, a person must find out what happened.")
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


def course(plan: Plan) -> list[str]:
    sentences = []
    for name, step in plan.steps.items():
        parts = [f"calls {step.adapter}" + (f" after {series(step.needs)}" if step.needs else "")]
        if step.withdraw:
            parts.append(f"can be withdrawn by {step.withdraw.adapter}")
        if step.release:
            parts.append(f"is released by {step.release.adapter}")
        sentences.append(f"Step {name} {series(parts)}.")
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
