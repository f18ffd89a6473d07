"""Describes a run to its initiator, without leases, keys, error codes or the word "failed"."""

from collections.abc import Sequence

from app.policy.model.context import StepContext, context_of
from app.policy.model.enums import Ending, ErrorCode, Mode, RunState, State
from app.policy.model.reasons import Reason
from app.policy.model.run import Run
from app.policy.model.step import Step
from app.policy.rules import dependencies, reversals, write_permission
from app.policy.rules.corrections import initiators_fields
from app.policy.rules.step_state import shown_state
from app.policy.rules.workflows import flow
from app.policy.worklist import stuck_compensations, worklist_status
from app.wording import flow as flow_words
from app.wording.phrases import field_name, series
from app.wording.placeholders import fill
from app.wording.states import STATES_AND_ENDINGS, is_recorded
from app.wording.tables import require_complete

DO_NOT_RESUBMIT = "Please do not submit this again: it may already have gone through."
CONFIRM = "Confirm this request, or nothing will be sent."
NEEDS_A_CORRECTION = "Needs a correction"
WAITING = "Waiting"  # For a signal, a delay or its turn, and for nothing else.
_STEPS: dict[str, str] = {
    State.PENDING: "{The_effect} has not been started.",
    State.READY: "{The_effect} is about to be sent.",
    State.RUNNING: "{The_effect} is being sent.",
    State.ACCEPTED: "{The_effect} was received and is being processed.",
    State.REJECTED: "{The_effect} was refused, and did not go through.{reason}",
    State.RETRYABLE: "{The_effect} has not gone through yet, and will be tried again.",
    State.UNKNOWN: "Counterfoil is checking whether {the_effect} went through.",
    State.RATE_LIMITED: "{The_effect} is delayed, because the receiving service said to wait.",
    State.POLICY_BLOCKED: "{The_effect} is on hold until the team allows it.",
    State.DUPLICATED: "{The_effect} went through more than once, and needs review.",
    State.COMPENSATION_INCOMPLETE: "{The_effect} went through, and is being undone or released.",
    Ending.VERIFIED_SUCCESS: "{The_effect} went through.",
    Ending.IDEMPOTENT_RETRY: "{The_effect} went through.",
    Ending.MANUAL_RECEIPT: "{The_effect} went through.",
    Ending.VERIFIED_ABSENCE: "{The_effect} did not go through.",
    Ending.COUNTERACTED: "{The_effect} went through, and was then undone.",
    Ending.DUPLICATE_REPAIRED: "{The_effect} went through. An extra one was undone.",
    Ending.ACCEPTED_UNCERTAINTY: "The team could not establish whether {the_effect} went through.",
    Ending.WAIVED: "The team decided to go without {the_effect}.",
    Ending.SKIPPED: "{The_effect} was never sent.",
    Ending.NOT_NEEDED: "{The_effect} was not needed.",
    Ending.REPEATED: "{The_effect} was repeated for each item.",
}
require_complete(_STEPS, STATES_AND_ENDINGS)
_NEEDING_A_PERSON: dict[str, str] = {
    State.UNKNOWN: "Whether {the_effect} went through needs review.",
    **dict.fromkeys(
        (State.RETRYABLE, State.READY, State.RATE_LIMITED),
        "{The_effect} has not gone through, and needs review.",
    ),
}
# No approval and no resume lifts these blocks.
_NOT_ALLOWED: dict[Reason | None, str] = {
    Reason.DENIED: "{The_effect} was not sent, because the team's rules forbid it ({denials}).",
    **dict.fromkeys(
        (Reason.RULE_FAILED, Reason.ADAPTER_DELETED, Reason.PURGED),
        "{The_effect} cannot be sent as it is, and needs review.",
    ),
}
_WITH_EFFECT: dict[str, str] = {
    Ending.ACCEPTED_UNCERTAINTY: "{The_effect} went through. Something about it is unconfirmed.",
    Ending.WAIVED: "{The_effect} went through, and the team decided to let it stay.",
}


def of_step(ctx: StepContext) -> str:
    step = ctx.step
    if is_recorded(ctx.contract, step.ending):
        return fill("{The_effect} was recorded for the team.", ctx)
    if said := flow_words.of_step(ctx):
        return said
    was_refused = step.name == ctx.run.rejected_step or step.error is ErrorCode.REJECTED
    if was_refused and step.ending is Ending.VERIFIED_ABSENCE:
        return fill("{The_effect} was refused.{reason}", ctx)
    if dependencies.partly_succeeded(step):
        if step.error is ErrorCode.PARTLY_UNCONFIRMED:
            return fill("{The_effect} went out, but may not have gone to everyone.", ctx)
        return fill("{The_effect} went out, but not to everyone it was meant for.", ctx)
    if reversals.is_reversed(step):
        return fill("{The_effect} was reversed by the receiving service, and needs review.", ctx)
    if _undoing_was_reversed(ctx):
        return fill("{The_effect} went through. Undoing it did not work, and needs review.", ctx)
    if stuck := stuck_compensations(ctx):
        return fill(f"{{The_effect}} went through. {_why_not_undone(stuck[0].step)}", ctx)
    if shown_state(step) is State.POLICY_BLOCKED:
        why = write_permission.rule_block(ctx)
        if template := _NOT_ALLOWED.get(why) or _NOT_ALLOWED.get(write_permission.block(ctx)):
            return fill(template, ctx)
    templates = _STEPS
    if step.ending is None and worklist_status(ctx).dead:
        templates = _STEPS | _NEEDING_A_PERSON
    elif dependencies.took_effect(step):
        templates = _STEPS | _WITH_EFFECT
    elif write_permission.wait_until(ctx) > ctx.now:  # The limit may have met another run.
        templates = _STEPS | {State.READY: _STEPS[State.RATE_LIMITED]}
    return fill(templates[step.ending or shown_state(step)], ctx)


def _why_not_undone(undoing: Step) -> str:
    if undoing.evidence.in_doubt:
        return "Whether it was undone needs review."
    if undoing.state is State.REJECTED:
        return "Undoing it was refused, and needs review."
    return "It has not been undone, and needs review."


def _is_stalled(ctx: StepContext) -> bool:
    return bool(worklist_status(ctx).dead or stuck_compensations(ctx) or _undoing_was_reversed(ctx))


def _undoing_was_reversed(ctx: StepContext) -> bool:
    return any(map(reversals.is_reversed, ctx.run.compensations(ctx.step)))


def unnamed(run: Run) -> str:
    """Return a name for a run whose `outcome` template cannot be filled in."""
    return f"Run {run.id} of {run.workflow}"


def correction(ctx: StepContext) -> str:
    fields = series(field_name([name]) for name in initiators_fields(ctx))
    asking = "{The_effect} was refused.{reason} Check {fields} and send it again."
    return fill(asking, ctx, fields=fields)


def of_run(run: Run, contexts: Sequence[StepContext]) -> tuple[str, str]:
    """Return a heading and a sentence for a run. `contexts` are those of its forward steps."""
    # A proposal can have a doubt or an effect only after a restore.
    is_unsent = not any(c.step.evidence.in_doubt or c.step.evidence.references for c in contexts)
    if run.state is RunState.PROPOSED and is_unsent:
        return "Waiting for confirmation", "Nothing is sent until the request is confirmed."
    if run.state is RunState.EXPIRED and is_unsent:
        return "Expired", "The request was not confirmed in time. Nothing was sent."
    doubted = [ctx for ctx in contexts if ctx.step.evidence.unsettled]
    unfinished = [ctx for ctx in contexts if ctx.step.ending is None]
    stalled = [*filter(_is_stalled, unfinished)]
    if doubted:
        heading = "Needs review" if worklist_status(doubted[0]).dead else "Being checked"
        return heading, of_step(doubted[0])
    if run.rejected_step:
        return _after_rejection(run, contexts)
    moving = [ctx for ctx in unfinished if worklist_status(ctx).next_at is not None]
    if not (stalled or moving) and (waiting := [ctx for ctx in unfinished if flow.wait_of(ctx)]):
        return WAITING, of_step(waiting[0])
    if unfinished:
        return "Needs review" if stalled else "In progress", of_step((stalled or unfinished)[0])
    if run.state is RunState.OPEN:
        return "Needs review", "The work has stopped. The team is deciding what to undo."
    unmet = [ctx for ctx in contexts if not dependencies.is_complete(run, ctx.step)]
    partial = [ctx for ctx in contexts if dependencies.partly_succeeded(ctx.step)]
    if not unmet and partial:
        return "Done in part", of_step(partial[0])
    if not unmet and any(c.contract.records and c.step.evidence.references for c in contexts):
        if run.handled_by:
            return "Handled", "The team has marked it as handled. What it did is not recorded here."
        return "Recorded", "The request is recorded for the team, which has not handled it yet."
    if not unmet:
        if all(ctx.step.ending is Ending.NOT_NEEDED for ctx in contexts):
            return "Done", "No step was needed, so nothing was sent."
        return "Done", "Everything that was asked for went through."
    is_unknown = any(ctx.step.ending is Ending.ACCEPTED_UNCERTAINTY for ctx in unmet)
    heading = "Closed, outcome unconfirmed" if is_unknown else "Closed, not completed"
    return heading, of_step(unmet[0])


def _after_rejection(run: Run, contexts: Sequence[StepContext]) -> tuple[str, str]:
    """Describe a run that `on_rejected` has stopped."""
    cause = of_step(next(ctx for ctx in contexts if ctx.step.name == run.rejected_step))
    if run.state is RunState.OPEN:
        every_step = (context_of(run, name, contexts[0].global_state) for name in run.steps)
        if any(worklist_status(ctx).dead for ctx in every_step):
            if run.rolls_back:
                return "Needs review", f"{cause} Undoing what was done waits for the team."
            return "Needs review", f"{cause} The team is deciding what to undo."
        if run.rolls_back:
            return "Being undone", f"{cause} What was done so far is being undone."
        return "Stopping", f"{cause} Nothing more is started."
    if any(ctx.step.evidence.in_doubt for ctx in contexts):
        return "Closed, outcome unconfirmed", cause
    calls = [ctx for ctx in contexts if ctx.contract.mode is Mode.WRITE]
    if staying := [ctx for ctx in calls if dependencies.stays(run, ctx.step)]:
        return "Closed, not completed", f"{cause} {of_step(staying[0])}"
    was_undone = any(ctx.step.evidence.references for ctx in calls)
    return "Closed, not completed", cause + " What was done has been undone." * was_undone
