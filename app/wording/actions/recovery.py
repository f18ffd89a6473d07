"""The sentences of check, retry, wait, revise, approve and adopt."""

from app.policy.actions.recovery import approvals_wanted
from app.policy.actions.table import ON_STEP
from app.policy.events import InputRevised
from app.policy.model.context import StepContext
from app.policy.model.enums import ActionName, ErrorCode, Mode, State
from app.policy.model.reasons import Reason
from app.policy.rules import retry_safety, write_permission
from app.policy.rules.reversals import key_is_spent
from app.wording.actions.spec import (
    OPTIONAL_REASON,
    ActionWording,
    FieldWording,
    held_back,
    if_external,
    reason_field,
    says,
)
from app.wording.corrections import consequences
from app.wording.placeholders import fill, say


def _checking(ctx: StepContext) -> list[str]:
    said = [fill("Asks the destination about key {key}. Nothing is written there.", ctx)]
    may_clear = ctx.step.evidence.unsettled and retry_safety.absent_from(ctx) is not None
    if may_clear and not (ctx.step.evidence.references or write_permission.halt(ctx)):
        said.append(fill("If the answer rules out {the_effect}, it may then be sent again.", ctx))
    return said


CHECK = ActionWording(
    label="Check destination",
    button="Check destination",
    other_labels=None,
    past="asked for a check of the destination",
    will_on_step=_checking,
    will_on_run=None,
    fields=OPTIONAL_REASON,
    review=(),
    bulk_headline="{included:,} of {steps} can be checked.",
)


def _retrying(ctx: StepContext) -> str:
    if ctx.contract.mode is not Mode.WRITE:
        verb = "Builds" if ctx.contract.mode is Mode.COMPUTE else "Reads"
        return verb + " {the_effect} again from the same input. Nothing outside has been touched."
    if ctx.step.evidence.in_doubt:
        return (
            "Sends the same request again for step {step}, under key {key}. Until {key_ends} the "
            "destination answers a repeat with the first result, so no second effect can result."
        )
    if key_is_spent(ctx.step):
        return "Sends {the_effect} for step {step} again in full, under a new key."
    said = (
        "Sends {the_effect} for step {step} under key {key}. The evidence shows that "
        "no earlier attempt took effect, so this cannot be a duplicate."
    )
    if ctx.step.error in (ErrorCode.REQUEST_INVALID, ErrorCode.SETTING_MISSING):
        return f"{said} Nothing is sent unless the request can now be built."
    is_rejected = ctx.step.state is State.REJECTED
    return f"{said} The same input was rejected before." if is_rejected else said


def _retry_labels(ctx: StepContext) -> tuple[str, str] | None:
    if key_is_spent(ctx.step):
        return "Retry with a new key", "Retry this step"
    return ("Recompute", "Recompute this step") if ctx.contract.mode is Mode.COMPUTE else None


RETRY = ActionWording(
    label="Retry with the same key",
    button="Retry this step",
    other_labels=lambda ctx, _: _retry_labels(ctx),
    past="asked for a retry",
    will_on_step=lambda ctx: [fill(_retrying(ctx), ctx), *if_external(ctx)],
    will_on_run=None,
    fields=OPTIONAL_REASON,
    review=(),
    bulk_headline="{included:,} of {steps} can be retried safely.",
)

WAIT = ActionWording(
    label="Wait until {wait_until}",
    button="",
    other_labels=lambda _, action: None if action.available else ("Wait", ""),
    past="waited",
    will_on_step=says("Nothing needs doing. The step is not sent before {wait_until}."),
    will_on_run=None,
    fields={},
    review=(),
    bulk_headline=None,
)

_REVISING = (
    "Sends {the_effect} with the changed input, under a new key. "
    "The earlier attempts stay in the history."
)
REVISE = ActionWording(
    label="Review input",
    button="Send with this input",
    other_labels=None,
    past="revised the input",
    will_on_step=lambda ctx: [
        fill(_REVISING, ctx),
        *held_back(ctx, [(ctx.step.name, InputRevised("", ()))]),
        *consequences(ctx),
        *if_external(ctx),
    ],
    will_on_run=None,
    # The console shows one field for each revisable value, in place of `input`.
    fields={**OPTIONAL_REASON, "input": FieldWording(None, "the changed fields")},
    review=(),
    bulk_headline=None,
)

_APPROVING_A_RULE = (
    "Allows {the_effect} with this input ({rules}). "
    "The approval ends if the input or the rule changes."
)
_APPROVALS = {
    Reason.SECRET_CHANGED: (
        "States that the new secret belongs to the same account at the destination. "
        "If it does not, a repeat could duplicate {the_effect}."
    ),
    Reason.LONG_WAIT: "Lifts the wait until {wait_until}, for every step that uses {adapter}.",
}


def _approving(ctx: StepContext) -> list[str]:
    wanted = approvals_wanted(ctx)
    if wanted[0] is Reason.UNSURE_AFTER_RESTORE:
        return [f"{say(wanted[0], ctx)} This lets the step go on all the same."]
    rules = [why for why in wanted if why is not Reason.UNSURE_AFTER_RESTORE]
    said = [fill(_APPROVALS.get(why, _APPROVING_A_RULE), ctx) for why in rules]
    if ctx.step.state is not State.POLICY_BLOCKED or Reason.LONG_WAIT in wanted:
        return said
    return [*said, *held_back(ctx, ON_STEP[ActionName.APPROVE].events(ctx, {}))]


APPROVE = ActionWording(
    label="Approve under current policy",
    button="Approve",
    other_labels=None,
    past="gave an approval",
    will_on_step=_approving,
    will_on_run=None,
    fields={"reason": reason_field("Reason")},
    review=(),
    bulk_headline="{included:,} of {steps} can be approved.",
)

ADOPT = ActionWording(
    label="Adopt current definitions",
    button="Adopt",
    other_labels=None,
    past="moved it to the current definitions",
    # The engine adds what this step would become.
    will_on_step=lambda _: ["Moves the step to the current definitions."],
    will_on_run=None,
    fields={"reason": reason_field("Reason")},
    review=(),
    bulk_headline="{included:,} of {steps} can adopt the current definitions.",
)
