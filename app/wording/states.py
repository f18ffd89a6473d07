"""Describes a step's state: what is known, on what evidence, and what happens next."""

from app.policy.model.context import StepContext
from app.policy.model.contract import Contract
from app.policy.model.enums import SUCCESS_ENDINGS, Category, Ending, ErrorCode, Kind, Mode, State
from app.policy.model.plan import SIGNAL
from app.policy.model.reasons import Reason
from app.policy.rules import copies, long_waits, restore, retry_safety, reversals, write_permission
from app.policy.rules.compensation import owed_decisions, unreleased_references
from app.policy.rules.next_attempt import query_blocker
from app.policy.rules.step_state import shown_state
from app.policy.rules.workflows import flow
from app.policy.worklist import WorklistStatus, stuck_compensations
from app.wording import adoption, callbacks
from app.wording import flow as flow_words
from app.wording.guards import awaited
from app.wording.phrases import count, moment
from app.wording.placeholders import fill, say
from app.wording.tables import require_complete

# A resolved step is described by its ending.
STATES_AND_ENDINGS = (*(state for state in State if state is not State.RESOLVED), *Ending)

HEADLINES: dict[str, str] = {
    State.PENDING: "Waiting, nothing sent",
    State.READY: "Ready to send",
    State.RUNNING: "Being sent",
    State.ACCEPTED: "Queued by the destination",
    State.REJECTED: "Rejected",
    State.RETRYABLE: "No effect, safe to retry",
    State.UNKNOWN: "Outcome unknown",
    State.RATE_LIMITED: "Rate limited",
    State.POLICY_BLOCKED: "Blocked by policy",
    State.DUPLICATED: "Duplicated",
    State.COMPENSATION_INCOMPLETE: "Withdrawal or release incomplete",
    Ending.VERIFIED_SUCCESS: "Verified",
    Ending.IDEMPOTENT_RETRY: "Verified by a safe repeat",
    Ending.MANUAL_RECEIPT: "Verified by a person",
    Ending.VERIFIED_ABSENCE: "Ended with no effect",
    Ending.COUNTERACTED: "Happened, then withdrawn",
    Ending.DUPLICATE_REPAIRED: "Duplicate withdrawn",
    Ending.ACCEPTED_UNCERTAINTY: "Closed with accepted uncertainty",
    Ending.WAIVED: "Waived",
    Ending.SKIPPED: "Skipped, nothing sent",
    Ending.NOT_NEEDED: "Not needed",
    Ending.REPEATED: "Repeated for each item",
}
require_complete(HEADLINES, STATES_AND_ENDINGS)

PARTIAL_HEADLINES: dict[str | None, str] = {
    ErrorCode.PARTLY_REFUSED: "Sent to some recipients only",
    ErrorCode.PARTLY_UNCONFIRMED: "Sent to some recipients, unknown for others",
}
# These have no effect either, but a retry cannot help until something is corrected.
NOT_BUILT: dict[tuple[str, str | None], str] = {
    (State.RETRYABLE, ErrorCode.REQUEST_INVALID): "Request cannot be built",
    (State.RETRYABLE, ErrorCode.SETTING_MISSING): "Setting missing or wrong",
}
_RECIPIENTS_UNREPORTED = (
    "The worker stopped before it reported which recipients got it, so check the mail server's "
    "log for each of them. It will not be sent again."
)

_OF_A_SIGNAL: dict[str, str] = {
    State.PENDING: "Waiting for a signal",
    Ending.VERIFIED_SUCCESS: "Signal received",
}

STATES: dict[str, str] = {state: HEADLINES.get(state, "Resolved") for state in State}

CATEGORIES = {
    Category.NO_EVIDENCE_PATH: "Manual evidence required",
    Category.COMPENSATION_INCOMPLETE: "Withdrawal or release open",
    Category.DEADLINE_NEAR: "Deadline near",
    Category.REVIEW_REQUIRED: "Review required",
    Category.QUERY_AVAILABLE: "Destination can be asked",
    Category.RETRY_SCHEDULED: "Safe retry scheduled",
    Category.ACCEPTED_RISK: "Accepted risk",
}
require_complete(CATEGORIES, Category)

ERRORS = {
    ErrorCode.CONNECTION_FAILED: "the destination could not be reached",
    ErrorCode.TLS_FAILED: "no secure connection could be made",
    ErrorCode.TIMED_OUT: "time ran out",
    ErrorCode.CONNECTION_LOST: "the connection was lost",
    ErrorCode.REPLY_TOO_LARGE: "the reply was too large to read",
    ErrorCode.REPLY_UNREADABLE: "the reply could not be read",
    ErrorCode.REDIRECTED: "the reply was a redirect",
    ErrorCode.UNDECLARED_STATUS: "the contract does not say what the reply means",
    ErrorCode.AMBIGUOUS_REPLY: "the reply matched two of the contract's tests",
    ErrorCode.NO_REFERENCE: "the reply contained no reference",
    ErrorCode.REJECTED: "the destination refused the request",
    ErrorCode.REVERSED: "the destination reported that an effect failed or was returned",
    ErrorCode.RATE_LIMITED: "the destination was rate limiting",
    ErrorCode.JOB_SENT_NOTHING: "the job reported that it sent nothing",
    ErrorCode.JOB_UNSURE: "the job could not say what became of its call",
    ErrorCode.REFUSED_FOR_NOW: "the destination refused it for now",
    ErrorCode.PARTLY_REFUSED: "some recipients were refused",
    ErrorCode.PARTLY_UNCONFIRMED: "the mail was not acknowledged for some recipients",
    ErrorCode.SIGN_IN_FAILED: "signing in failed",
    ErrorCode.TOKEN_EXPIRED: "the access token had expired",
    ErrorCode.UNHEALTHY: "the destination did not pass its health check",
    ErrorCode.NOT_STARTED: "the program could not be started",
    ErrorCode.KILLED: "a signal ended the program",
    ErrorCode.REQUEST_INVALID: "the request could not be built",
    ErrorCode.SETTING_MISSING: "a setting is missing or wrong",
    ErrorCode.SIGNAL_TIMED_OUT: "the signal did not arrive in time",
    ErrorCode.LEASE_EXPIRED: "the worker stopped reporting",
    ErrorCode.WITHHELD: "the worker held the request back",
    ErrorCode.LOOKUP_DISTRUSTED: "the new lookup cannot be trusted",
    ErrorCode.DEFINITION_REPLACED: "the definition that ruled it out has changed",
    ErrorCode.INTERRUPTED: "the worker was shut down during the call",
    ErrorCode.EXECUTION_FAILED: "Counterfoil's own code raised an error",
}
require_complete(ERRORS, ErrorCode)

_JOB_ERRORS = {
    ErrorCode.LEASE_EXPIRED: "the job did not report within its timeout",
    ErrorCode.WITHHELD: "the guard held the call back",
}

_DESCRIPTIONS: dict[str, str] = {
    State.PENDING: "Nothing has been sent for {the_effect}.",
    State.READY: "{The_effect} is due to be sent under key {key}.",
    State.RUNNING: "{The_effect} is being sent under key {key}.",
    State.ACCEPTED: "The destination queued {the_effect} as {queued}. Its result is not known yet.",
    State.REJECTED: "The destination rejected {the_effect}.{reason} No effect exists.",
    State.RETRYABLE: "{The_effect} was not made.",
    State.UNKNOWN: "{The_effect} may or may not exist.",
    State.RATE_LIMITED: "The destination rate limited {the_effect}. No effect exists.",
    State.POLICY_BLOCKED: "{The_effect} is blocked from being sent. No effect exists.",
    State.DUPLICATED: "{The_effect} should exist once, but exists as {references}.",
    State.COMPENSATION_INCOMPLETE: (
        "{The_effect} was made as {references}, and there is no receipt yet for {open_links}."
    ),
    Ending.VERIFIED_SUCCESS: "{The_effect} was verified as {references}.",
    Ending.IDEMPOTENT_RETRY: "{The_effect} was verified as {references} by a same-key repeat.",
    Ending.MANUAL_RECEIPT: "{The_effect} was verified as {references} by a person's receipt.",
    Ending.VERIFIED_ABSENCE: "{The_effect} was attempted, and the evidence shows no effect.",
    Ending.COUNTERACTED: "{The_effect} was made as {references}, and has been withdrawn.",
    Ending.DUPLICATE_REPAIRED: (
        "{The_effect} was made more than once: {withdrawn}, and {standing} was kept."
    ),
    Ending.ACCEPTED_UNCERTAINTY: "An admin accepted not knowing what became of {the_effect}.",
    Ending.WAIVED: "An admin waived {the_effect}. Nothing shows that it was made.",
    Ending.SKIPPED: "Nothing was sent for {the_effect}, and nothing will be.",
    Ending.NOT_NEEDED: "{The_effect} was not needed, because its condition is false.",
    Ending.REPEATED: "{The_effect} was repeated for each item of a list.",
}
require_complete(_DESCRIPTIONS, STATES_AND_ENDINGS)
_WITH_EFFECT: dict[str, str] = {
    State.UNKNOWN: "{The_effect} exists as {references}, and a second one may exist too.",
    Ending.ACCEPTED_UNCERTAINTY: (
        "{The_effect} was made as {references}. An admin accepted the doubt that remains."
    ),
    Ending.WAIVED: "{The_effect} was made as {references}, and an admin waived what was left open.",
}
# After a restore, the evidence may show that no effect exists, but not that nothing was sent.
_NO_EFFECT_AFTER_RESTORE: dict[str, str] = {
    State.PENDING: "The evidence shows that {the_effect} has not been made.",
    Ending.SKIPPED: "The evidence shows that {the_effect} was not made, and it will not be sent.",
}
_RECORDED = "{The_effect} was recorded as coming from {initiator}. That does not say it was done."
_ROLLING_BACK = "The run is being rolled back, and this will be withdrawn after the later steps."
_NEXT = {
    Kind.WRITE: "It will be sent under key {key}",
    Kind.LOOKUP: "Counterfoil will look it up",
    Kind.POLL: "Counterfoil will ask for its status",
}
require_complete(_NEXT, Kind)
_IN_FLIGHT = {
    Kind.WRITE: "An attempt is in flight.",
    Kind.LOOKUP: "Counterfoil is looking it up.",
    Kind.POLL: "Counterfoil is asking for its status.",
}
require_complete(_IN_FLIGHT, Kind)


def is_recorded(contract: Contract, ending: str | None) -> bool:
    return contract.records and ending == Ending.VERIFIED_SUCCESS


def headline(contract: Contract, state: str, ending: str | None, error: str | None = None) -> str:
    if error in PARTIAL_HEADLINES and ending in SUCCESS_ENDINGS:
        return PARTIAL_HEADLINES[error]
    if error == ErrorCode.SIGNAL_TIMED_OUT and ending != Ending.WAIVED:
        return "No signal in time"
    if contract.adapter.startswith(SIGNAL) and (ending or state) in _OF_A_SIGNAL:
        return _OF_A_SIGNAL[ending or state]
    if (state, error) in NOT_BUILT:
        return NOT_BUILT[state, error]
    if (state, error) == (State.REJECTED, ErrorCode.REVERSED):
        return callbacks.HEADLINE
    return "Recorded for the team" if is_recorded(contract, ending) else HEADLINES[ending or state]


def error(code: ErrorCode, by_a_job: bool) -> str:
    return _JOB_ERRORS.get(code, ERRORS[code]) if by_a_job else ERRORS[code]


def claim(ctx: StepContext) -> str:
    step = ctx.step
    name = step.ending or shown_state(step)
    if is_recorded(ctx.contract, step.ending):
        return fill(_RECORDED, ctx)
    if reversals.is_reversed(step):
        return callbacks.reversed_claim(ctx)
    if copies.original_may_have_sent(ctx):
        return fill("This store is a copy, and the original may have sent {the_effect}.", ctx)
    if said := flow_words.of_step(ctx):
        return said
    if step.name == ctx.run.rejected_step and name is Ending.VERIFIED_ABSENCE:
        return f"{fill(_DESCRIPTIONS[State.REJECTED], ctx)} That stopped the run."
    if name in _NO_EFFECT_AFTER_RESTORE and step.evidence.cleared_through and not step.writes.count:
        return fill(_NO_EFFECT_AFTER_RESTORE[name], ctx)
    if step.ending is Ending.VERIFIED_SUCCESS and ctx.contract.mode is Mode.COMPUTE:
        return fill("{The_effect} was made, and the digest of its output is on record.", ctx)
    templates = _DESCRIPTIONS | _WITH_EFFECT if step.evidence.references else _DESCRIPTIONS
    said = fill(templates[name], ctx)
    if step.error in PARTIAL_HEADLINES:
        if step.ending is Ending.VERIFIED_SUCCESS:  # Who was missed matters more than the id.
            said = fill("{The_effect} was sent.", ctx)
        if step.writes.partial is ErrorCode.LEASE_EXPIRED:
            return f"{said} {_RECIPIENTS_UNREPORTED}"
        return fill("{said} {detail}. It will not be sent again.", ctx, said=said)
    if step.ending in SUCCESS_ENDINGS and ctx.planned.release and not unreleased_references(ctx):
        return f"{said} It has since been released."
    if name is State.UNKNOWN and restore.possibly_sent_of(step):
        return f"{said} {say(Reason.LOST_INTERVAL, ctx)}"
    if step.error is None or name not in (State.RETRYABLE, State.UNKNOWN):
        return said
    if ctx.contract.mode is not Mode.WRITE:
        said = fill("There is no result yet for {the_effect}.", ctx)
    if step.error in (ErrorCode.REQUEST_INVALID, ErrorCode.SETTING_MISSING):
        return fill("{said} The request could not be built ({detail}).", ctx, said=said)
    return f"{said} On the last attempt, {error(step.error, bool(ctx.contract.job_within))}."


def outlook(ctx: StepContext, status: WorklistStatus) -> str | None:
    """Say what will happen automatically, or why nothing will."""
    why = None if status.dead else long_waits.overdue(ctx)
    said = (why and say(why, ctx), _next_move(ctx, status), adoption.notice(ctx))
    return " ".join(filter(None, said)) or None


def _next_move(ctx: StepContext, status: WorklistStatus) -> str | None:
    step, upcoming = ctx.step, status.upcoming
    if step.in_flight and step.in_flight.guard:
        return "Your own job is making the call, and has yet to report."
    if step.in_flight:
        return _IN_FLIGHT[step.in_flight.kind]
    if upcoming:
        at = max(
            upcoming.at, write_permission.wait_until(ctx) if upcoming.kind is Kind.WRITE else 0.0
        )
        when = f"at {moment(at, ctx.now)}" if at > ctx.now else "as soon as a worker is free"
        return fill(f"{_NEXT[upcoming.kind]} {when}.", ctx)
    if status.job:
        return awaited(ctx, status)
    if step.ending:
        if not owed_decisions(ctx):
            return None
        return _ROLLING_BACK if ctx.run.rolls_back else say(Reason.DECISION_OWED, ctx)
    if flow.gap_to_accept(ctx):
        return f"{say(Reason.UNSURE_AFTER_RESTORE, ctx)} It goes on once an admin approves."
    if flow.wait_of(ctx) or step.flow.item_count:
        return None
    if step.evidence.references and not step.evidence.unsettled:
        stuck = stuck_compensations(ctx)
        return " ".join(f"{claim(each)} Step {each.step.name} needs review." for each in stuck)
    reasons = [retry_safety.retry_blocker(ctx)]
    if step.evidence.in_doubt:
        reasons.insert(0, query_blocker(ctx))
    said = [say(why, ctx) for why in dict.fromkeys(reasons) if why]
    if step.evidence.in_doubt and reasons[0] is None:
        looked = count(step.queries.count, "lookup")
        tried = f"After {looked} it is still not settled." if step.queries.count else ""
        said.insert(0, tried or "The contract allows only manual lookups.")
    if reasons[-1] is None:
        said.append(say(Reason.RETRY_NEEDED, ctx))
    if step.evidence.in_doubt and ctx.contract.calls_back:
        said.append("A callback from the destination could still settle it.")
    return " ".join(said)
