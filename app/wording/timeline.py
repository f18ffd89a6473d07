"""One sentence for each event."""

from app.policy import facts
from app.policy.attempt import Attempt
from app.policy.case import Case
from app.policy.facts import Event, ReceiptKind
from app.policy.redaction import visible
from app.policy.vocabulary import ActionName, Direction, ErrorCode, Kind, Outcome
from app.wording.claims import error, headline
from app.wording.phrases import count, field_name, moment, sentence, series, span
from app.wording.terms import say

COMMANDS = {
    ActionName.CHECK: "asked for a check of the destination",
    ActionName.RETRY: "asked for a retry",
    ActionName.REVISE: "revised the input",
    ActionName.APPROVE: "gave an approval",
    ActionName.ATTACH_RECEIPT: "attached a receipt",
    ActionName.WITHDRAW: "requested a withdrawal or a release",
    ActionName.RISK_DUPLICATE: "authorized a duplicate-risk attempt",
    ActionName.ACCEPT_UNCERTAINTY: "closed it with accepted uncertainty",
    ActionName.WAIVE: "waived a requirement",
    ActionName.STOP: "stopped the remaining work",
    ActionName.CONFIRM: "confirmed the run",
    ActionName.MARK_HANDLED: "marked the run as handled",
}
_FIXED: dict[type, str] = {
    facts.Confirmed: "The proposal was confirmed, so its steps may be sent.",
    facts.Expired: "The proposal expired unconfirmed.",
    facts.Overdue: "The run's deadline passed. No further step is sent.",
    facts.Stopped: "No further write begins. Nothing that was sent is undone.",
    facts.Closed: "The run closed: every step has a receipt or a waiver.",
    facts.Reopened: "The run was opened again.",
    facts.InputBuilt: "The step's input was built.",
    facts.RequestChanged: (
        "The request no longer renders as it was sent, so it is not repeated, and an empty lookup "
        "proves nothing."
    ),
    facts.Rechecked: "The input was checked again, because an earlier release had prepared it.",
    facts.Purged: (
        "Retention removed the run's inputs, requests, results, excerpts and notes. "
        "Keys, references, digests and decisions stay."
    ),
}
# The detail of these says all that the code does, and more.
_TOLD_BY_THE_WIRE = (
    ErrorCode.CONNECTION_FAILED,
    ErrorCode.CONNECTION_LOST,
    ErrorCode.TIMED_OUT,
    ErrorCode.TLS_FAILED,
)
_LATE = {
    False: "A late report, from a worker that had lost its lease. ",
    True: "A late report, from a job that had outlasted its timeout. ",
}
_RECEIPTS = {
    ReceiptKind.EFFECT: "the effect exists as {}",
    ReceiptKind.ABSENCE: "no effect is left unaccounted for",
    ReceiptKind.ARTIFACT: "the output exists with digest {}",
    ReceiptKind.WITHDRAWAL: "it was carried out as {}",
    ReceiptKind.BUSINESS_RESULT: "{} was completed",
}


def text_of(event: Event, case: Case) -> str:
    return visible(_FIXED.get(type(event.fact)) or _machine(event, case) or _person(event))


def _machine(event: Event, case: Case) -> str | None:
    match fact := event.fact:
        case facts.Began() if case.contract.records:
            return "Recording the request began."
        case facts.Observed(seen=seen) if case.contract.records and seen.references:
            return f"The request was recorded as coming from {case.run.initiator}."
        case facts.Began(attempt):
            return _began(attempt)
        case facts.Observed():
            late = _LATE[bool(fact.attempt.guard)] if fact.late else ""
            return late + _observed(fact)
        case facts.CalledBack():
            return _called_back(fact)
        case facts.MayHaveSent(lost, key):
            since = moment(int(lost.since), case.now)
            return (
                f"The store was restored, and knows nothing from {since} "
                f"to {moment(lost.until, case.now)}. The step may have been sent in that time, "
                f"under key {key}{' or another' if lost.other_key else ''}."
            )
        case facts.Overran(attempt, until):
            return (
                f"The job is still making the call of attempt {attempt.lease}, past its timeout. "
                f"It counts as able to land until {moment(until, case.now)}."
            )
        case facts.LeaseExpired(attempt) if attempt.guard:
            return f"The job did not report attempt {attempt.lease} within its timeout."
        case facts.LeaseExpired(attempt):
            return f"The worker's lease ran out with no report of attempt {attempt.lease}."
        case facts.Crashed(_, seen):
            named = (
                f" A report named {series(seen.references)}." if seen and seen.references else ""
            )
            return f"Counterfoil's own code raised an error, and the run was set aside.{named}"
        case facts.Cleared(by_replay=True):
            return "The rejection is the stored result of the first write, so it had no effect."
        case facts.Cleared():
            return "The lookup was complete and late enough to rule out any effect it did not list."
        case facts.Disputed(references):
            return f"The lookup rules out {series(references)}, so that receipt no longer counts."
        case facts.Concluded(state, ending):
            named = headline(case.contract, state, ending, case.step.error)
            return f"{'Ended' if ending else 'State'}: {named}."
        case facts.Deferred(until, holds_adapter):
            scope = "through this adapter" if holds_adapter else "for this step"
            return f"Nothing is sent {scope} before {moment(until, case.now)}."
        case facts.InputCorrected():
            key = ", so it has a new key" if fact.new_key else ""
            return f"The step's input was built again from the corrected request{key}."
        case facts.InputFailed(_, detail):
            return f"The step's input could not be built ({detail})."
        case facts.Screened(_, demands):
            applying = series(demand.rule for demand in demands)
            return f"The input was checked against the policy. Rules that apply: {applying}."
        case facts.SecretChanged(account):
            verb = "differs from" if account else "is once more"
            return f"The adapter's secret {verb} the one under which the doubt arose."
        case facts.ErrandDropped(_, why):
            return f"Nothing was sent for the request. {say(why, case)}"
        case facts.Linked(direction, _, _, target):
            noun = "A withdrawal" if direction is Direction.WITHDRAWAL else "A release"
            return f"{noun} of {target} fell due, as step {event.step}."
    return None


def _person(event: Event) -> str:
    who = event.source
    match fact := event.fact:
        case facts.Started():
            return f"{who} {'proposed' if fact.confirm_by else 'started'} the run."
        case facts.Commanded(action, _, reason):
            return sentence(f"{who} {COMMANDS[action]}" + (f": {reason}" if reason else ""))
        case facts.Revised(_, fields):
            return f"The input's {series(fields)} changed, so the step has a new key."
        case facts.Corrected(_, paths):
            return f"{who} corrected {series(map(field_name, paths))} in the request."
        case facts.Approved(rules, account, lifts_wait):
            granted = [f"this input under {demand.rule}" for demand in rules]
            granted += ["the new secret as the same account"] * bool(account)
            granted += ["lifting the wait"] * lifts_wait
            return f"{who} approved {series(granted)}."
        case facts.Vouched():
            found = ("{} was refused" if fact.refused else _RECEIPTS[fact.kind]).format(
                fact.reference
            )
            return sentence(f"{who} found that {found}. Source: {fact.source}")
        case facts.RiskAccepted():
            return f"{who} accepted the risk of a duplicate, for one more send."
        case facts.UncertaintyAccepted(_, proceed):
            return f"{who} accepted not knowing the outcome. {_later(proceed)}"
        case facts.Waived(_, proceed, references):
            what = f"let {series(references)} stay" if references else "set the step aside"
            return f"{who} {what}. {_later(proceed)}"
        case facts.Revealed(field, step):
            return f"{who} revealed {field} of {f'step {step}' if step else 'the run'}."
        case facts.Noted(text):
            return f"{who} noted: {text}"
    raise TypeError(type(fact).__name__)


def _later(proceed: bool) -> str:
    return "Later steps proceed." if proceed else "Later steps do not proceed."


def _began(attempt: Attempt) -> str:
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


def _called_back(fact: facts.CalledBack) -> str:
    lead = f"The destination's signed callback {fact.message} reported key {fact.key} as"
    detail = f" {sentence(fact.detail)}" if fact.detail else ""
    if not fact.rejected:
        return f"{lead} done, with the reference {fact.reference}.{detail}"
    said = f"{lead} rejected." + (f" Its reason:{detail}" if detail else "")
    unsure = " Other evidence stands, or it may speak of another attempt, so it settles nothing."
    return said if fact.binds else said + unsure


def _observed(fact: facts.Observed) -> str:
    attempt, seen = fact.attempt, fact.seen
    status = f" (HTTP {seen.status})" if seen.status else ""
    detail = f" {sentence(seen.detail)}" if seen.detail else ""
    cause = f"{error(seen.code, bool(attempt.guard))}{status}.{detail}" if seen.code else ""
    if seen.code in _TOLD_BY_THE_WIRE and seen.detail:
        cause = f"{seen.detail[0].lower()}{seen.detail[1:].removesuffix('.')}{status}."
    found = series(seen.references)
    match attempt.kind, seen.outcome:
        case Kind.WRITE, Outcome.SUCCEEDED if attempt.guard:
            verb = "was queued" if fact.queues else "succeeded"
            return f"The job reported that attempt {attempt.lease} {verb} as {found}.{detail}"
        case Kind.WRITE, Outcome.SUCCEEDED if seen.artifact_bytes:
            size = count(seen.artifact_bytes, "byte")
            return f"Attempt {attempt.lease} gave an output of {size}{status}.{detail}"
        case Kind.WRITE, Outcome.SUCCEEDED:
            verb = "queued it as" if fact.queues else "gave the reference"
            return f"The reply to attempt {attempt.lease} {verb} {found}{status}.{detail}"
        case Kind.POLL, Outcome.SUCCEEDED:
            return f"The destination said that {attempt.reference} is done.{detail}"
        case Kind.POLL, Outcome.ANSWERED:
            return f"The destination said that {attempt.reference} is still open."
        case Kind.LOOKUP, _ if seen.references:
            return f"The lookup found {found}."
        case Kind.LOOKUP, Outcome.ANSWERED:
            cached = f" The answer may be {span(int(seen.age))} old." if seen.age >= 1 else ""
            where = "" if seen.complete else " in a partial list"
            return f"The lookup found nothing{where}.{detail}{cached}"
        case Kind.LOOKUP | Kind.POLL, Outcome.RATE_LIMITED:
            return f"Attempt {attempt.lease} got no answer: {cause}"
        case _, Outcome.NOT_SENT if seen.code is not ErrorCode.REFUSED_FOR_NOW:
            return f"Attempt {attempt.lease} sent nothing: {cause}"
        case _, Outcome.REJECTED:
            reason = f" Its reason: {sentence(seen.detail)}" if seen.detail else ""
            if attempt.guard:
                return f"The job reported that the destination rejected the request.{reason}"
            return f"The destination rejected {attempt.reference or 'the request'}{status}.{reason}"
        case _, Outcome.RATE_LIMITED | Outcome.NOT_SENT:
            return f"Attempt {attempt.lease} had no effect: {cause}"
    return f"Attempt {attempt.lease} proved nothing: {cause}"
