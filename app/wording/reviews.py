"""Writes the sections of a review page, which a person must see before accepting a risk."""

from collections.abc import Sequence
from typing import assert_never

from app.definitions.expressions.templates import expressions_in
from app.definitions.model import Workflow
from app.policy.actions.risk import later_steps
from app.policy.events import (
    AttemptReported,
    CallbackReceived,
    Event,
    JobOverran,
    LeaseExpired,
    ManualReceipt,
    MayHaveSent,
    ReceiptRetracted,
)
from app.policy.model.context import StepContext
from app.policy.model.enums import ActionName
from app.policy.model.plan import planned_name
from app.policy.rules import retry_safety
from app.policy.rules.next_attempt import query_blocker
from app.policy.rules.step_state import gaps
from app.wording import states
from app.wording.actions.spec import Topic, withdrawal_limits
from app.wording.actions.table import WORDING
from app.wording.phrases import moment, sentence
from app.wording.placeholders import fill, say
from app.wording.step_lists import shortened, step_names
from app.wording.timeline import text_of

Section = tuple[str, list[str]]
_CHECKS = (
    AttemptReported,
    LeaseExpired,
    JobOverran,
    CallbackReceived,
    ManualReceipt,
    MayHaveSent,
    ReceiptRetracted,
)
_CHECKS_SHOWN = 10


def review(
    ctx: StepContext, name: ActionName, workflow: Workflow, events: Sequence[Event]
) -> list[Section]:
    sections = (_section(topic, ctx, workflow, events) for topic in WORDING[name].review)
    return [section for section in sections if section]


def _section(
    topic: Topic, ctx: StepContext, workflow: Workflow, events: Sequence[Event]
) -> Section | None:
    match topic:
        case Topic.KNOWN:
            return "What is known", [states.claim(ctx), *(say(gap, ctx) for gap in gaps(ctx))]
        case Topic.EXISTING_DUPLICATE:
            is_duplicated = len(ctx.step.evidence.references) > 1
            return ("What the duplicate changes", [_if_duplicated(ctx)]) if is_duplicated else None
        case Topic.MAY_EXIST:
            return "What may already exist", [say(gap, ctx) for gap in gaps(ctx)]
        case Topic.UNVERIFIABLE:
            return "Why it cannot be verified", _unverifiable(ctx)
        case Topic.CHECKED:
            return "What was checked", _checked(ctx, events)
        case Topic.POSSIBLE_DUPLICATE:
            return "What a duplicate would change", [_if_duplicated(ctx)]
        case Topic.WITHDRAWAL:
            return "Whether it could be withdrawn", [withdrawal_limits(ctx)]
        case Topic.LATER_STEPS_IF_SENT | Topic.LATER_STEPS_TO_DECIDE:
            return "Later steps", _later(ctx, topic, workflow)
    assert_never(topic)


def _if_duplicated(ctx: StepContext) -> str:
    words = ctx.contract.if_duplicated
    return sentence(words) if words else fill("{The_effect} is made twice.", ctx)


def _unverifiable(ctx: StepContext) -> list[str]:
    lookup = query_blocker(ctx)
    repeat = retry_safety.retry_blocker(ctx)
    return [
        say(lookup, ctx) if lookup else "No lookup has settled it. Another can still be made.",
        say(repeat, ctx) if repeat else "A safe repeat under the same key is still possible.",
    ]


def _checked(ctx: StepContext, events: Sequence[Event]) -> list[str]:
    seen = [
        f"{moment(int(event.happened_at), ctx.now)}: {text_of(event, ctx)}"
        for event in events
        if isinstance(event.data, _CHECKS)
    ]
    older = len(seen) - _CHECKS_SHOWN
    return [f"{older} earlier ones are in the timeline."] * (older > 0) + seen[-_CHECKS_SHOWN:]


def _later(ctx: StepContext, topic: Topic, workflow: Workflow) -> list[str]:
    later = later_steps(ctx)
    if not later:
        return ["No later step is waiting for this one."]
    named = step_names(later)
    if topic is Topic.LATER_STEPS_IF_SENT:
        return [f"If the send succeeds, these proceed: {named}. If not, they stay blocked."]
    said = [f"Waiting for this step: {named}. Unless you let them proceed, none is sent."]
    if ctx.step.parent is None and not ctx.step.evidence.references:
        said += [
            f"Step {step} reads from this one. It stays blocked if it needs a reference "
            "or a result, since nobody has them."
            for step in dict.fromkeys(map(planned_name, later))
            if any(
                planned_name(ctx.step.name) in each.steps
                for each in expressions_in(workflow.inputs[step].forward)
            )
        ]
    return shortened(said)
