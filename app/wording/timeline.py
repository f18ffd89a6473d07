"""Describes each event in a sentence for the timeline."""

from typing import assert_never

from app.policy.events import (
    AbsenceConfirmed,
    ActionDropped,
    ActionTaken,
    Adopted,
    Approved,
    AttemptReported,
    AttemptStarted,
    CallbackReceived,
    CompensationCreated,
    DeadlinePassed,
    Event,
    InputBuilt,
    InputCorrected,
    InputFailed,
    InputRechecked,
    InputRevised,
    JobOverran,
    KeyRenewed,
    LeaseExpired,
    ManualReceipt,
    MayHaveSent,
    NoteAdded,
    ProposalExpired,
    ReceiptDisputed,
    ReceiptKind,
    ReceiptRetracted,
    ReplyReread,
    RequestChanged,
    RiskAccepted,
    RulesEvaluated,
    RunClosed,
    RunConfirmed,
    RunInputCorrected,
    RunPurged,
    RunQuarantined,
    RunReopened,
    RunStarted,
    SecretChanged,
    StateChanged,
    Stopped,
    StoppedOnRejection,
    TurnCame,
    UncertaintyAccepted,
    ValueRevealed,
    WaitRequested,
    Waived,
    WriteHeld,
)
from app.policy.model.attempt import Attempt
from app.policy.model.context import StepContext
from app.policy.model.enums import Direction, ErrorCode, Kind, Outcome
from app.policy.privacy.redaction import visible
from app.wording import adoption, callbacks, flow
from app.wording.actions.table import WORDING
from app.wording.phrases import count, field_name, moment, sentence, series, span
from app.wording.placeholders import say
from app.wording.retraction import of_hold
from app.wording.states import error, headline

# For these errors the detail is shown alone, since it says all that the code does and more.
_NETWORK_ERRORS = (
    ErrorCode.CONNECTION_FAILED,
    ErrorCode.CONNECTION_LOST,
    ErrorCode.TIMED_OUT,
    ErrorCode.TLS_FAILED,
)
_LATE = {
    False: "A late report, from a worker that had lost its lease. ",
    True: "A late report, from a job that had outlasted its timeout. ",
}


def text_of(event: Event, ctx: StepContext) -> str:
    return visible(_sentence_for(event, ctx))


def _sentence_for(event: Event, ctx: StepContext) -> str:
    who = event.source
    match data := event.data:
        case AttemptStarted() if ctx.contract.records:
            return "Recording the request began."
        case AttemptReported(observation=observation) if (
            ctx.contract.records and observation.references
        ):
            return f"The request was recorded as coming from {ctx.run.initiator}."
        case AttemptStarted(attempt):
            return _attempt_started(attempt)
        case AttemptReported():
            late = _LATE[bool(data.attempt.guard)] if data.late else ""
            return late + _attempt_reported(data)
        case CallbackReceived():
            return callbacks.received(data)
        case KeyRenewed():
            return callbacks.KEY_RENEWED
        case MayHaveSent(possibly_sent, key):
            since = moment(int(possibly_sent.since), ctx.now)
            return (
                f"The store was restored, and has no record from {since} "
                f"to {moment(possibly_sent.until, ctx.now)}. "
                "The step may have been sent in that time, "
                f"under key {key}{' or another' if possibly_sent.other_key else ''}."
            )
        case JobOverran(attempt, until):
            return (
                f"The job is still making the call of attempt {attempt.lease}, past its timeout. "
                f"The call may still take effect until {moment(until, ctx.now)}."
            )
        case LeaseExpired(attempt) if attempt.guard:
            return f"The job did not report attempt {attempt.lease} within its timeout."
        case LeaseExpired(attempt):
            return f"The worker's lease ran out with no report of attempt {attempt.lease}."
        case RunQuarantined(_, observation):
            named = (
                f" A report named {series(observation.references)}."
                if observation and observation.references
                else ""
            )
            return f"Counterfoil's own code raised an error, and the run was quarantined.{named}"
        case AbsenceConfirmed(by_replay=True):
            return "The rejection is the stored result of the first write, so it had no effect."
        case AbsenceConfirmed():
            return "The lookup was complete and late enough to rule out any effect it did not list."
        case ReceiptDisputed(references):
            return f"The lookup rules out {series(references)}, so that receipt no longer counts."
        case StateChanged(state, ending):
            named = headline(ctx.contract, state, ending, ctx.step.error)
            return f"{'Ended' if ending else 'State'}: {named}."
        case WaitRequested(until, holds_adapter):
            scope = "through this adapter" if holds_adapter else "for this step"
            return f"Nothing is sent {scope} before {moment(until, ctx.now)}."
        case Adopted() | ReplyReread():
            return adoption.in_timeline(data)
        case InputCorrected():
            key = ", so it has a new key" if data.new_key else ""
            source = "current workflow" if data.adopted else "corrected request"
            return f"The step's input was built again from the {source}{key}."
        case InputFailed(_, detail):
            return f"The step's input could not be built ({detail})."
        case RulesEvaluated(_, matches):
            applying = series(rule_match.rule for rule_match in matches)
            return f"The input was checked against the policy. Rules that apply: {applying}."
        case SecretChanged(account):
            verb = "differs from" if account else "is once more"
            return f"The adapter's secret {verb} the one used for the write in doubt."
        case ActionDropped(_, why):
            return f"Nothing was sent for the requested action. {say(why, ctx)}"
        case CompensationCreated(direction, _, _, target):
            noun = "A withdrawal" if direction is Direction.WITHDRAWAL else "A release"
            return f"{noun} of {target} fell due, as step {event.step}."
        case InputBuilt():
            return "The step's input was built."
        case InputRechecked():
            return "The input was checked again, because an earlier release had prepared it."
        case RequestChanged():
            return (
                "The request no longer renders as it was sent, so it is not repeated, and an "
                "empty lookup proves nothing."
            )
        case RunConfirmed():
            return "The proposal was confirmed, so its steps may be sent."
        case ProposalExpired():
            return "The proposal expired unconfirmed."
        case DeadlinePassed():
            return "The run's deadline passed. No further step is sent."
        case Stopped():
            return "No further write begins. Nothing that was sent is undone."
        case StoppedOnRejection(step, rolls_back):
            undoing = " Its effects are withdrawn, the last first." if rolls_back else ""
            return f"Step {step} was rejected, so the run was stopped.{undoing}"
        case TurnCame():
            return (
                "No earlier run with the same `one_at_a_time` value is open, so this one goes on."
            )
        case RunClosed():
            return "The run closed: every step has a receipt or a waiver."
        case RunReopened():
            return "The run was opened again."
        case RunPurged(is_erasure=True):
            return (
                f"{who} erased the run's inputs, requests, results, excerpts, notes and reasons. "
                "Keys, references, digests and decisions stay."
            )
        case RunPurged():
            return (
                "Retention removed the run's inputs, requests, results, excerpts and notes. "
                "Keys, references, digests and decisions stay."
            )
        case RunStarted():
            return f"{who} {'proposed' if data.confirm_by else 'started'} the run."
        case ActionTaken(action, _, reason):
            return sentence(f"{who} {WORDING[action].past}" + (f": {reason}" if reason else ""))
        case InputRevised(_, fields):
            return f"The input's {series(fields)} changed, so the step has a new key."
        case RunInputCorrected(_, paths):
            return f"{who} corrected {series(map(field_name, paths))} in the request."
        case Approved(rules, account, lifts_wait):
            granted = [f"this input under {rule_match.rule}" for rule_match in rules]
            granted += ["the new secret as the same account"] * bool(account)
            granted += ["lifting the wait"] * lifts_wait
            return f"{who} approved {series(granted)}."
        case ManualReceipt():
            return sentence(f"{who} found that {_finding(data)}. Source: {data.source}")
        case ReceiptRetracted(receipt):
            return f"The receipt of event {receipt} no longer counts: {who} retracted it."
        case WriteHeld():
            return of_hold(data)
        case RiskAccepted():
            return f"{who} accepted the risk of a duplicate, for one more send."
        case UncertaintyAccepted(_, proceed):
            return f"{who} accepted not knowing the outcome. {_later(proceed)}"
        case Waived(_, proceed, references):
            what = f"let {series(references)} stay" if references else "waived the step"
            return f"{who} {what}. {_later(proceed)}"
        case ValueRevealed(field, step):
            return f"{who} revealed {field} of {f'step {step}' if step else 'the run'}."
        case NoteAdded(text):
            return f"{who} noted: {text}"
    return flow.of_event(data, who, ctx)


def _finding(receipt: ManualReceipt) -> str:
    if receipt.refused:
        return f"{receipt.reference} was refused"
    match receipt.kind:
        case ReceiptKind.EFFECT:
            return f"the effect exists as {receipt.reference}"
        case ReceiptKind.ABSENCE:
            return "no effect is left unaccounted for"
        case ReceiptKind.ARTIFACT:
            return f"the output exists with digest {receipt.reference}"
        case ReceiptKind.WITHDRAWAL:
            return f"it was carried out as {receipt.reference}"
        case ReceiptKind.BUSINESS_RESULT:
            return f"{receipt.reference} was completed"
    assert_never(receipt.kind)


def _later(proceed: bool) -> str:
    return "Later steps proceed." if proceed else "Later steps do not proceed."


def _attempt_started(attempt: Attempt) -> str:
    lead = f"Attempt {attempt.lease} began:"
    if attempt.kind is Kind.LOOKUP:
        second = f" and of key {attempt.old_key}" if attempt.old_key else ""
        return f"{lead} a lookup of key {attempt.key}{second}."
    if attempt.kind is Kind.POLL:
        return f"{lead} a progress query about {attempt.reference}."
    if attempt.guard:
        what = "a repeat under the live key" if attempt.repeats else "a write under key"
        return f"{lead} the guard let your own job make {what} {attempt.key}."
    if attempt.repeats:
        return f"{lead} a repeat of the same request under the live key {attempt.key}."
    return f"{lead} a {'call' if attempt.harmless else 'write'} under key {attempt.key}."


def _attempt_reported(data: AttemptReported) -> str:
    attempt, observation = data.attempt, data.observation
    status = f" (HTTP {observation.status})" if observation.status else ""
    detail = f" {sentence(observation.detail)}" if observation.detail else ""
    cause = (
        f"{error(observation.code, bool(attempt.guard))}{status}.{detail}"
        if observation.code
        else ""
    )
    if observation.code in _NETWORK_ERRORS and observation.detail:
        cause = (
            f"{observation.detail[0].lower()}{observation.detail[1:].removesuffix('.')}{status}."
        )
    found = series(observation.references)
    match attempt.kind, observation.outcome:
        case Kind.WRITE, Outcome.SUCCEEDED if attempt.guard:
            verb = "was queued" if data.queues else "succeeded"
            return f"The job reported that attempt {attempt.lease} {verb} as {found}.{detail}"
        case Kind.WRITE, Outcome.SUCCEEDED if observation.artifact_bytes:
            size = count(observation.artifact_bytes, "byte")
            return f"Attempt {attempt.lease} gave an output of {size}{status}.{detail}"
        case Kind.WRITE, Outcome.SUCCEEDED:
            verb = "queued it as" if data.queues else "gave the reference"
            return f"The reply to attempt {attempt.lease} {verb} {found}{status}.{detail}"
        case Kind.POLL, Outcome.SUCCEEDED:
            return f"The destination said that {attempt.reference} is done.{detail}"
        case Kind.POLL, Outcome.ANSWERED:
            return f"The destination said that {attempt.reference} is still open."
        case Kind.LOOKUP, _ if observation.references:
            return f"The lookup found {found}."
        case Kind.LOOKUP, Outcome.ANSWERED:
            cached = (
                f" The answer may be {span(int(observation.age))} old."
                if observation.age >= 1
                else ""
            )
            where = "" if observation.complete else " in a partial list"
            return f"The lookup found nothing{where}.{detail}{cached}"
        case Kind.LOOKUP | Kind.POLL, Outcome.RATE_LIMITED:
            return f"Attempt {attempt.lease} got no answer: {cause}"
        case _, Outcome.NOT_SENT if not (
            observation.status or observation.code is ErrorCode.REFUSED_FOR_NOW
        ):
            return f"Attempt {attempt.lease} sent nothing: {cause}"
        case _, Outcome.REJECTED:
            reason = f" Its reason: {sentence(observation.detail)}" if observation.detail else ""
            if attempt.guard:
                return f"The job reported that the destination rejected the request.{reason}"
            return f"The destination rejected {attempt.reference or 'the request'}{status}.{reason}"
        case _, Outcome.RATE_LIMITED | Outcome.NOT_SENT:
            return f"Attempt {attempt.lease} had no effect: {cause}"
    return f"Attempt {attempt.lease} proved nothing: {cause}"
