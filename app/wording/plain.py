"""A run as its initiator reads it: no leases, keys or error codes, and never "failed"."""

from collections.abc import Sequence

from app.policy import order
from app.policy.case import Case
from app.policy.claims import shown
from app.policy.corrections import initiators_fields
from app.policy.run import Run
from app.policy.vocabulary import Ending, RunState, State
from app.policy.worklist import standing
from app.wording.claims import is_recorded
from app.wording.phrases import field_name, series
from app.wording.terms import fill

DO_NOT_RESUBMIT = "Please do not submit this again: it may already have gone through."
CONFIRM = "Confirm this request, or nothing will be sent."
NEEDS_A_CORRECTION = "Needs a correction"
_STEPS: dict[str, str] = {
    State.PENDING: "{The_effect} has not been started.",
    State.READY: "{The_effect} is about to be sent.",
    State.RUNNING: "{The_effect} is being sent.",
    State.ACCEPTED: "{The_effect} was received and is being processed.",
    State.REJECTED: "{The_effect} was refused, and did not go through.",
    State.RETRYABLE: "{The_effect} has not gone through yet, and will be tried again.",
    State.UNKNOWN: "Counterfoil is checking whether {the_effect} went through.",
    State.RATE_LIMITED: "{The_effect} is waiting its turn.",
    State.POLICY_BLOCKED: "{The_effect} is on hold until the team allows it.",
    State.DUPLICATED: "{The_effect} went through more than once, and needs review.",
    State.COMPENSATION_INCOMPLETE: "{The_effect} went through, and is being undone or released.",
    Ending.VERIFIED_ABSENCE: "{The_effect} did not go through.",
    Ending.COUNTERACTED: "{The_effect} went through, and was then undone.",
    Ending.DUPLICATE_REPAIRED: "{The_effect} went through. An extra one was undone.",
    Ending.ACCEPTED_UNCERTAINTY: "The team could not establish whether {the_effect} went through.",
    Ending.WAIVED: "The team decided to go without {the_effect}.",
    Ending.SKIPPED: "{The_effect} was never sent.",
}
_STALLED: dict[str, str] = {
    State.UNKNOWN: "Whether {the_effect} went through needs review.",
    **dict.fromkeys(
        (State.RETRYABLE, State.READY, State.RATE_LIMITED),
        "{The_effect} has not gone through, and needs review.",
    ),
}
_WITH_EFFECT: dict[str, str] = {
    Ending.ACCEPTED_UNCERTAINTY: "{The_effect} went through. Something about it is unconfirmed.",
    Ending.WAIVED: "{The_effect} went through, and the team decided to let it stay.",
}


def of_step(case: Case) -> str:
    step = case.step
    if is_recorded(case.contract, step.ending):
        return fill("{The_effect} was recorded for the team.", case)
    if order.stands_in_part(step):
        return fill("{The_effect} went out, but not to everyone it was meant for.", case)
    templates = _STEPS
    if step.ending is None and standing(case).dead:
        templates = _STEPS | _STALLED
    elif order.took_effect(step):
        templates = _STEPS | _WITH_EFFECT
    return fill(templates.get(step.ending or shown(step), "{The_effect} went through."), case)


def unnamed(run: Run) -> str:
    """In place of an outcome that cannot be filled in."""
    return f"Run {run.id} of {run.workflow}"


def correction(case: Case) -> str:
    fields = series(field_name([name]) for name in initiators_fields(case))
    asking = "{The_effect} was refused.{reason} Check {fields} and send it again."
    return fill(asking, case, fields=fields)


def of_run(run: Run, cases: Sequence[Case]) -> tuple[str, str]:
    """A heading and a sentence. `cases` are the forward steps."""
    # Only after a restore can a proposal have a doubt or an effect.
    is_unsent = not any(c.step.evidence.in_doubt or c.step.evidence.references for c in cases)
    if run.state is RunState.PROPOSED and is_unsent:
        return "Waiting for confirmation", "Nothing is sent until the request is confirmed."
    if run.state is RunState.EXPIRED and is_unsent:
        return "Expired", "The request was not confirmed in time. Nothing was sent."
    doubted = [case for case in cases if case.step.evidence.unsettled]
    unended = [case for case in cases if case.step.ending is None]
    stalled = [case for case in unended if standing(case).dead]
    if doubted:
        heading = "Needs review" if standing(doubted[0]).dead else "Being checked"
        return heading, of_step(doubted[0])
    if unended:
        return "Needs review" if stalled else "In progress", of_step((stalled or unended)[0])
    if run.state is RunState.OPEN:
        return "Needs review", "The work has stopped. The team is deciding what to undo."
    unmet = [case for case in cases if not order.stands(run, case.step)]
    partial = [case for case in cases if order.stands_in_part(case.step)]
    if not unmet and partial:
        return "Done in part", of_step(partial[0])
    if not unmet and any(case.contract.records for case in cases):
        if run.handled_by:
            return "Handled", "The team has marked it as handled. What it did is not recorded here."
        return "Recorded", "The request is recorded for the team, which has not handled it yet."
    if not unmet:
        return "Done", "Everything that was asked for went through."
    is_unknown = any(case.step.ending is Ending.ACCEPTED_UNCERTAINTY for case in unmet)
    heading = "Closed, outcome unconfirmed" if is_unknown else "Closed, not completed"
    return heading, of_step(unmet[0])
