"""The review pages: what a person must have seen before accepting a consequence."""

from collections.abc import Sequence

from app.definitions.expressions.templates import expressions_in
from app.definitions.model import Workflow
from app.policy.actions.commands import later_steps
from app.policy.events import (
    AttemptReported,
    CallbackReceived,
    Event,
    JobOverran,
    LeaseExpired,
    ManualReceipt,
    MayHaveSent,
)
from app.policy.model.context import StepContext
from app.policy.model.enums import ActionName
from app.policy.rules import retry_safety
from app.policy.rules.next_attempt import query_blocker
from app.policy.rules.step_state import gaps
from app.wording import actions, states
from app.wording.phrases import moment, sentence, series
from app.wording.placeholders import fill, say
from app.wording.timeline import text_of

Section = tuple[str, list[str]]
_CHECKS = (
    AttemptReported,
    LeaseExpired,
    JobOverran,
    CallbackReceived,
    ManualReceipt,
    MayHaveSent,
)
_CHECKS_SHOWN = 10


def review(
    ctx: StepContext, name: ActionName, workflow: Workflow, events: Sequence[Event]
) -> list[Section]:
    missing = [say(gap, ctx) for gap in gaps(ctx)]
    later = ("Later steps", _later(ctx, name, workflow))
    if name is ActionName.WAIVE:
        sections = [("What is known", [states.claim(ctx), *missing])]
        if len(ctx.step.evidence.references) > 1:
            sections.append(("What the duplicate changes", [_if_duplicated(ctx)]))
        return [*sections, later]
    sections = [
        ("What may already exist", missing),
        ("Why it cannot be verified", _unverifiable(ctx)),
        ("What was checked", _checked(ctx, events)),
    ]
    if name is ActionName.RISK_DUPLICATE:
        sections.append(("What a duplicate would change", [_if_duplicated(ctx)]))
        sections.append(("Whether it could be withdrawn", [actions.withdrawal_limits(ctx)]))
    return [*sections, later]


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


def _later(ctx: StepContext, name: ActionName, workflow: Workflow) -> list[str]:
    later = later_steps(ctx)
    if not later:
        return ["No later step is waiting for this one."]
    if name is ActionName.RISK_DUPLICATE:
        return [f"If the send succeeds, these proceed: {series(later)}. If not, they stay blocked."]
    said = [f"Waiting for this step: {series(later)}. Unless you let them proceed, none is sent."]
    if ctx.step.parent is None and not ctx.step.evidence.references:
        said += [
            f"Step {step} reads from this one. It stays blocked if it needs a reference "
            "or a result, since nobody has them."
            for step in later
            if any(
                ctx.step.name in each.steps
                for each in expressions_in(workflow.inputs[step].forward)
            )
        ]
    return said
