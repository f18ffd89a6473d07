"""The sentences of each action: its labels, what it will do, and the text of its fields.

Importing this module fails if an action has no wording, or if its wording does not fit its spec.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from app.policy.actions.availability import Action
from app.policy.actions.compensation import undo_direction, withdrawable
from app.policy.actions.prediction import with_events
from app.policy.actions.recovery import approvals_wanted, still_waiting
from app.policy.actions.spec import ActionSpec, BulkScope, FieldKind
from app.policy.actions.table import ON_STEP, SPECS
from app.policy.events import Entry, InputRevised, ReceiptKind
from app.policy.model.context import GlobalState, StepContext, context_of
from app.policy.model.enums import ActionName, Direction, Ending, ErrorCode, Friction, Mode, State
from app.policy.model.reasons import Reason
from app.policy.model.run import Run
from app.policy.privacy.redaction import visible
from app.policy.rules import dependencies, retry_safety, write_permission
from app.policy.rules.compensation import owed_decisions
from app.policy.rules.reversals import key_is_spent
from app.policy.rules.step_state import undecided_duplicates
from app.wording import retraction, step_lists, undoing
from app.wording.corrections import consequences
from app.wording.phrases import sentence, series, span
from app.wording.placeholders import fill, say

RECOVERY_PLAN = "Review recovery plan"
Labels = tuple[str, str]  # An action's label, and the text of the button that submits it.


class Topic(Enum):
    """A section of a review page. reviews.py writes the sentences of each."""

    KNOWN = auto()
    EXISTING_DUPLICATE = auto()
    MAY_EXIST = auto()
    UNVERIFIABLE = auto()
    CHECKED = auto()
    POSSIBLE_DUPLICATE = auto()
    WITHDRAWAL = auto()
    LATER_STEPS_IF_SENT = auto()
    LATER_STEPS_TO_DECIDE = auto()


@dataclass(frozen=True)
class FieldWording:
    label: str | None  # None if the console does not ask for the field.
    help: str  # For the CLI's flag. It follows the words "For ACTION:".
    hint: str = ""
    options: Mapping[str, str] = field(default_factory=dict)  # The labels of a choice or a flag.


@dataclass(frozen=True, kw_only=True)
class ActionWording:
    label: str
    button: str
    # Returns other labels for some steps, and None for the rest.
    other_labels: Callable[[StepContext, Action], Labels | None] | None
    past: str  # It follows a person's name, as in the timeline.
    # What the action will do. A person confirms these sentences.
    will_on_step: Callable[[StepContext], list[str]] | None
    will_on_run: Callable[[Run, GlobalState], list[str]] | None
    fields: Mapping[str, FieldWording]
    review: tuple[Topic, ...]
    bulk_headline: str | None


def labels(ctx: StepContext, action: Action) -> Labels:
    wording = WORDING[action.name]
    other = wording.other_labels(ctx, action) if wording.other_labels else None
    return other or (fill(wording.label, ctx), wording.button)


def will(ctx: StepContext, name: ActionName) -> list[str]:
    describe = WORDING[name].will_on_step
    assert describe is not None
    return describe(ctx)


def run_will(run: Run, global_state: GlobalState, name: ActionName) -> list[str]:
    describe = WORDING[name].will_on_run
    assert describe is not None
    return describe(run, global_state)


def who_may_take(name: ActionName, role: str) -> str:
    who = "the run's initiator" if SPECS[name].initiator_only else f"the role {role}"
    return f"It is for {who}."


def withdrawal_limits(ctx: StepContext) -> str:
    undo = ctx.planned.withdraw or ctx.planned.release
    if undo is None:
        return "The workflow declares no withdrawal, so it could not be undone from here."
    limits = f"Its limits: {sentence(undo.limits)}" if undo.limits else "No limits are declared."
    return (
        f"{'A withdrawal' if ctx.planned.withdraw else 'A release'} calls {undo.adapter}. {limits}"
    )


def of_effect(reference: str, standing: str, origin: str) -> str:
    return visible(f"{reference}: {standing}. {origin}".rstrip())


def _held_back(ctx: StepContext, entries: list[Entry]) -> list[str]:
    """Play an action's events, and say what would then delay the write of the step they change."""
    name, _ = entries[-1]
    assert name is not None
    after = context_of(with_events(ctx.run, entries, ctx.global_state), name, ctx.global_state)
    why = write_permission.not_yet(after) or write_permission.block(after)
    has_rules = after.step.input is None and after.step.adapter in ctx.global_state.rules
    if why is Reason.UNSCREENED or (why is None and has_rules):
        return ["The policy is checked first, and may hold it back."]
    why = why or still_waiting(after)
    return [f"It is not sent yet. {say(why, after)}"] if why else []


def _says(template: str) -> Callable[[StepContext], list[str]]:
    return lambda ctx: [fill(template, ctx)]


def _if_external(ctx: StepContext) -> list[str]:
    """Return what an action that sends must add when the user's own job makes the call."""
    within = ctx.contract.job_within
    if within is None:
        return []
    said = ["Counterfoil does not make this call. Deliver your own job again to make it."]
    expiry = f"If no job comes within {span(within)}, this permission expires."
    return [*said, expiry] if ctx.step.evidence.in_doubt else said


_REASON_HELP = "why you take the action. It is required when you accept a risk"
_OPTIONAL_REASON = {"reason": FieldWording(None, _REASON_HELP)}
_REFERENCE_HELP = "the destination's name for the effect"
_PROCEED = FieldWording(
    "What happens to later steps?",
    "whether later steps proceed",
    options={"false": "They are stopped for good", "true": "They proceed"},
)
_ABOUT_THE_DOUBT = (Topic.MAY_EXIST, Topic.UNVERIFIABLE, Topic.CHECKED)


def _reason(label: str) -> FieldWording:
    return FieldWording(label, _REASON_HELP, "It stays on the record, with your name.")


def _checking(ctx: StepContext) -> list[str]:
    said = [fill("Asks the destination about key {key}. Nothing is written there.", ctx)]
    may_clear = ctx.step.evidence.unsettled and retry_safety.absent_from(ctx) is not None
    if may_clear and not (ctx.step.evidence.references or write_permission.halt(ctx)):
        said.append(fill("If the answer rules out {the_effect}, it may then be sent again.", ctx))
    return said


_CHECK = ActionWording(
    label="Check destination",
    button="Check destination",
    other_labels=None,
    past="asked for a check of the destination",
    will_on_step=_checking,
    will_on_run=None,
    fields=_OPTIONAL_REASON,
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


_RETRY = ActionWording(
    label="Retry with the same key",
    button="Retry this step",
    other_labels=lambda ctx, _: _retry_labels(ctx),
    past="asked for a retry",
    will_on_step=lambda ctx: [fill(_retrying(ctx), ctx), *_if_external(ctx)],
    will_on_run=None,
    fields=_OPTIONAL_REASON,
    review=(),
    bulk_headline="{included:,} of {steps} can be retried safely.",
)

_WAIT = ActionWording(
    label="Wait until {wait_until}",
    button="",
    other_labels=lambda _, action: None if action.available else ("Wait", ""),
    past="waited",
    will_on_step=_says("Nothing needs doing. The step is not sent before {wait_until}."),
    will_on_run=None,
    fields={},
    review=(),
    bulk_headline=None,
)

_REVISING = (
    "Sends {the_effect} with the changed input, under a new key. "
    "The earlier attempts stay in the history."
)
_REVISE = ActionWording(
    label="Review input",
    button="Send with this input",
    other_labels=None,
    past="revised the input",
    will_on_step=lambda ctx: [
        fill(_REVISING, ctx),
        *_held_back(ctx, [(ctx.step.name, InputRevised("", ()))]),
        *consequences(ctx),
        *_if_external(ctx),
    ],
    will_on_run=None,
    # The console shows one field for each revisable value, in place of `input`.
    fields={**_OPTIONAL_REASON, "input": FieldWording(None, "the changed fields")},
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
    return [*said, *_held_back(ctx, ON_STEP[ActionName.APPROVE].events(ctx, {}))]


_APPROVE = ActionWording(
    label="Approve under current policy",
    button="Approve",
    other_labels=None,
    past="gave an approval",
    will_on_step=_approving,
    will_on_run=None,
    fields={"reason": _reason("Reason")},
    review=(),
    bulk_headline="{included:,} of {steps} can be approved.",
)

_ADOPT = ActionWording(
    label="Adopt current definitions",
    button="Adopt",
    other_labels=None,
    past="moved it to the current definitions",
    # The engine adds what this step would become.
    will_on_step=lambda _: ["Moves the step to the current definitions."],
    will_on_run=None,
    fields={"reason": _reason("Reason")},
    review=(),
    bulk_headline="{included:,} of {steps} can adopt the current definitions.",
)

_ATTACH_RECEIPT = ActionWording(
    label="Attach verified receipt",
    button="Attach receipt",
    other_labels=None,
    past="attached a receipt",
    will_on_step=_says(
        "Records, under your name, what you found at the destination. "
        "Nothing is sent again for this step."
    ),
    will_on_run=None,
    fields={
        "finding": FieldWording(
            "What did you find at the destination?",
            "exists or absent",
            options={
                ReceiptKind.EFFECT: "It exists",
                ReceiptKind.ARTIFACT: "The output exists",
                ReceiptKind.WITHDRAWAL: "It was carried out",
                ReceiptKind.BUSINESS_RESULT: "The destination has decided",
                ReceiptKind.ABSENCE: "It is not there",
            },
        ),
        "reference": FieldWording(
            "Reference", _REFERENCE_HELP, "The destination\u2019s own name for it."
        ),
        "content_digest": FieldWording(
            "Content digest", "the digest of a computation's output", "The output\u2019s SHA-256."
        ),
        "target": FieldWording("Target", "what a withdrawal targeted", "What it undid."),
        "resulting_state": FieldWording(
            "Resulting state",
            "the state of a withdrawal's target",
            "Such as refunded or cancelled.",
        ),
        "business_result": FieldWording(
            "Business result",
            "done or rejected, for queued work",
            options={"done": "Done", "rejected": "Rejected"},
        ),
        "source": FieldWording(
            "Source of the evidence", "where you saw it", "Such as a dashboard, or a support case."
        ),
        "observed_at": FieldWording(
            "When you saw it",
            "when you saw it, with the time zone",
            "The time is in UTC.",
        ),
        "reason": _reason("Why this settles it"),
        "limitation": FieldWording("Any doubt that remains", "any doubt that remains"),
        "input_digest": FieldWording(
            "Digest of the input that you compared",
            "the digest that you compared, as `step` shows it",
            "Filled in from this step. Change it if you compared another input.",
        ),
        "result": FieldWording(
            "Result for later steps",
            "the step's result",
            "As JSON, if a later step reads this one\u2019s result.",
        ),
    },
    review=(),
    bulk_headline=None,
)

_RETRACT = ActionWording(
    label="Retract a receipt",
    button="Retract receipt",
    other_labels=None,
    past="retracted a receipt",
    will_on_step=retraction.consequences,
    will_on_run=None,
    fields={
        "receipt": FieldWording(
            "Which receipt is wrong?", "the receipt's event id, if the step has several"
        ),
        "reason": _reason("Why is it wrong?"),
    },
    review=(),
    bulk_headline=None,
)


def _earlier_withdrawals(ctx: StepContext) -> list[str]:
    """Say which duplicates are already dealt with, and warn if only one is left."""
    said = [
        f"{each.target} is already withdrawn."
        if each.ending is Ending.VERIFIED_SUCCESS
        else f"A withdrawal of {each.target} has already been requested."
        for each in ctx.run.compensations(ctx.step)
        if each.direction is Direction.WITHDRAWAL
    ]
    kept = dependencies.kept_references(ctx.run, ctx.step)
    if said and len(kept) == 1:
        said.append(f"{kept[0]} is the last one. If you withdraw it too, none may be left.")
    return said


def _withdrawing(ctx: StepContext) -> list[str]:
    starts = (
        "Starts a step of its own to undo {the_effect} ({withdrawable}). That is a new call, "
        "which can itself be refused or end in doubt."
    )
    entries = ON_STEP[ActionName.WITHDRAW].events(ctx, {"reference": withdrawable(ctx)[0]})
    said = [*_earlier_withdrawals(ctx), fill(starts, ctx), *_held_back(ctx, entries)]
    said.append(withdrawal_limits(ctx))
    is_last_effect = len(dependencies.kept_references(ctx.run, ctx.step)) == 1
    if is_last_effect and not dependencies.forward_work_ended(ctx.run):
        said.append("Later steps that need it and have not been sent are then held back.")
    return said


_WITHDRAW = ActionWording(
    label="Request withdrawal",
    button="Request withdrawal",
    other_labels=lambda ctx, _: (
        ("Request release now", "Request release")
        if undo_direction(ctx) is Direction.RELEASE
        else None
    ),
    past="requested a withdrawal or a release",
    will_on_step=_withdrawing,
    will_on_run=None,
    fields={
        "reference": FieldWording("Reference to undo", _REFERENCE_HELP),
        "reason": _reason("Reason"),
    },
    review=(),
    bulk_headline=None,
)

_RISKING = (
    "Sends {the_effect} exactly once more under key {key}. If an earlier attempt "
    "took effect, this makes a second one."
)
_RISK_DUPLICATE = ActionWording(
    label="Authorize duplicate-risk attempt",
    button="Authorize one more send",
    other_labels=None,
    past="authorized a duplicate-risk attempt",
    will_on_step=lambda ctx: [fill(_RISKING, ctx), *_if_external(ctx)],
    will_on_run=None,
    fields={"reason": _reason("Why is a duplicate worth risking?")},
    review=(
        *_ABOUT_THE_DOUBT,
        Topic.POSSIBLE_DUPLICATE,
        Topic.WITHDRAWAL,
        Topic.LATER_STEPS_IF_SENT,
    ),
    bulk_headline=None,
)

_ACCEPTING = (
    "Ends the step without knowing whether {the_effect} exists. Your name and reason "
    "stay on the record, and later evidence can still be attached."
)
_ACCEPT_UNCERTAINTY = ActionWording(
    label="Close with accepted uncertainty",
    button="Close without knowing",
    other_labels=None,
    past="closed it with accepted uncertainty",
    will_on_step=lambda ctx: [
        fill(_ACCEPTING, ctx),
        *undoing.after_ending(ctx, ActionName.ACCEPT_UNCERTAINTY),
    ],
    will_on_run=None,
    fields={"proceed": _PROCEED, "reason": _reason("Why close it without knowing?")},
    review=(*_ABOUT_THE_DOUBT, Topic.LATER_STEPS_TO_DECIDE),
    bulk_headline=None,
)


def _waiving(ctx: StepContext) -> str:
    if undecided_duplicates(ctx):
        return "Lets all of {references} stay. The duplicate remains at the destination."
    if owed_decisions(ctx):
        return "Lets {the_effect} stay although the run did not complete. It is not withdrawn."
    if ctx.planned.signal:
        return "Stops waiting for {the_effect}. One that comes later is refused."
    if ctx.step.evidence.references:
        return (
            "Stops waiting for the result of {references}. The destination may still complete it."
        )
    if ctx.step.target:
        return "Gives up on this step. {target} stays as it is at the destination."
    return (
        "Ends the step without {effect}. Nothing more is sent for it, and it is not shown as done."
    )


_WAIVE = ActionWording(
    label="Waive this requirement",
    button="Waive it",
    other_labels=None,
    past="waived a requirement",
    will_on_step=lambda ctx: [
        fill(_waiving(ctx), ctx),
        *undoing.after_ending(ctx, ActionName.WAIVE),
    ],
    will_on_run=None,
    fields={"proceed": _PROCEED, "reason": _reason("Why waive it?")},
    review=(Topic.KNOWN, Topic.EXISTING_DUPLICATE, Topic.LATER_STEPS_TO_DECIDE),
    bulk_headline=None,
)


def _confirming(run: Run, global_state: GlobalState) -> list[str]:
    return step_lists.confirming([context_of(run, s.name, global_state) for s in run.forward])


_CONFIRM = ActionWording(
    label="Confirm this request",
    button="Confirm and start",
    other_labels=None,
    past="confirmed the run",
    will_on_step=None,
    will_on_run=_confirming,
    fields=_OPTIONAL_REASON,
    review=(),
    bulk_headline=None,
)


def _stopping(run: Run, global_state: GlobalState) -> list[str]:
    return step_lists.stopping([context_of(run, s.name, global_state) for s in run.forward])


_STOP = ActionWording(
    label="Stop remaining work",
    button="Stop remaining work",
    other_labels=None,
    past="stopped the remaining work",
    will_on_step=lambda ctx: _stopping(ctx.run, ctx.global_state),
    will_on_run=_stopping,
    fields=_OPTIONAL_REASON,
    review=(),
    bulk_headline="{runs} can be stopped, found through {steps}. A stop cannot be reversed.",
)

_MARK_HANDLED = ActionWording(
    label="Mark as handled",
    button="Mark as handled",
    other_labels=None,
    past="marked the run as handled",
    will_on_step=None,
    will_on_run=lambda *_: [
        "Says that the team has dealt with this run. It changes no step and proves no effect."
    ],
    fields=_OPTIONAL_REASON,
    review=(),
    bulk_headline=None,
)

WORDING = {
    ActionName.CHECK: _CHECK,
    ActionName.RETRY: _RETRY,
    ActionName.WAIT: _WAIT,
    ActionName.REVISE: _REVISE,
    ActionName.APPROVE: _APPROVE,
    ActionName.ADOPT: _ADOPT,
    ActionName.ATTACH_RECEIPT: _ATTACH_RECEIPT,
    ActionName.RETRACT: _RETRACT,
    ActionName.WITHDRAW: _WITHDRAW,
    ActionName.RISK_DUPLICATE: _RISK_DUPLICATE,
    ActionName.ACCEPT_UNCERTAINTY: _ACCEPT_UNCERTAINTY,
    ActionName.WAIVE: _WAIVE,
    ActionName.CONFIRM: _CONFIRM,
    ActionName.STOP: _STOP,
    ActionName.MARK_HANDLED: _MARK_HANDLED,
}


def check_wording(spec: ActionSpec, wording: ActionWording | None) -> None:
    """Raise unless the wording has exactly the sentences that the spec calls for."""
    if wording is None:
        raise TypeError(f"Action {spec.name} has no entry in WORDING.")
    with_options = (each for each in spec.fields if each.kind in (FieldKind.CHOICE, FieldKind.FLAG))
    fits = {
        "will_on_step": bool(wording.will_on_step) == bool(spec.on_step),
        "will_on_run": bool(wording.will_on_run) == bool(spec.on_run),
        "fields": {*wording.fields} == {each.name for each in spec.fields}
        and all(wording.fields[each.name].options for each in with_options),
        "review": bool(wording.review) == (spec.friction is Friction.REVIEW),
        "bulk_headline": bool(wording.bulk_headline) == (spec.bulk is not BulkScope.NOT_ALLOWED),
    }
    if wrong := [name for name, fit in fits.items() if not fit]:
        raise TypeError(f"The wording of {spec.name} does not fit its spec in {series(wrong)}.")


for _spec in SPECS.values():
    check_wording(_spec, WORDING.get(_spec.name))
