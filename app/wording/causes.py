"""Says why a step is stuck, and describes a group of steps that share a cause."""

import re
from collections.abc import Mapping

from app.policy.causes import RECONCILE, Cause
from app.policy.model.enums import ActionName, ErrorCode, State
from app.policy.model.reasons import Reason
from app.wording.phrases import capital, count, moment, sentence
from app.wording.states import ERRORS
from app.wording.tables import require_complete

NOT_ANSWERING = "The destination is not answering."
_WHY: dict[str, str] = {
    **{code: capital(text) for code, text in ERRORS.items()},
    ErrorCode.TIMED_OUT: "Timed out",
    Reason.NEEDS_APPROVAL: "Needs approval",
    Reason.APPROVAL_STALE: "Needs a new approval",
    Reason.DENIED: "Denied by a rule",
    Reason.RULE_FAILED: "A rule could not be evaluated",
    Reason.UNSCREENED: "The rules have yet to be evaluated",
    Reason.ADAPTER_PAUSED: "The adapter is paused",
    Reason.WORKFLOW_PAUSED: "The workflow is paused",
    Reason.ADAPTER_DELETED: "The adapter was deleted",
    Reason.INITIATOR_DISABLED: "The initiator is disabled",
    Reason.SECRET_CHANGED: "A secret has changed",
    Reason.STORE_COPIED: "This store is a copy",
    Reason.RESTORED: "Writes are paused after a restore",
    Reason.UNSURE_AFTER_RESTORE: "Needs approval after a restore",
    Reason.LOST_INTERVAL: "A restore may have lost the record of a write",
    Reason.PURGED: "The input has been removed",
    Reason.TARGET_REVERSED: "The effect to undo has failed or was returned",
    Reason.DECISION_OWED: "Someone must decide whether to withdraw the effect",
    Reason.NO_JOB: "No job has come to send it",
    Reason.STILL_QUEUED: "The destination has not finished its work",
    Reason.STILL_LIMITED: "The destination is still rate limiting",
    State.PENDING: "An earlier step ended without giving what is needed",
}
_WITH_DETAIL = (
    ErrorCode.REVERSED,
    ErrorCode.REQUEST_INVALID,
    ErrorCode.SETTING_MISSING,
    ErrorCode.UNDECLARED_STATUS,
)
# Each is in the past tense, since a time follows it.
_HAPPENED: dict[str, str] = {
    State.PENDING: "{were} held up",
    State.READY: "became due",
    State.RUNNING: "{were} sent again",
    State.ACCEPTED: "{were} queued by the destination",
    State.REJECTED: "{were} rejected",
    State.RETRYABLE: "did not go through",
    State.UNKNOWN: "{were} left in doubt",
    State.RATE_LIMITED: "{were} rate limited",
    State.POLICY_BLOCKED: "{were} blocked",
    State.DUPLICATED: "{were} duplicated",
    State.COMPENSATION_INCOMPLETE: "began to wait for a withdrawal or a release",
    State.RESOLVED: "{were} made for work that did not finish",
}
require_complete(_HAPPENED, State)
_CAN: dict[str, str] = {
    ActionName.CHECK: "can be checked",
    ActionName.RETRY: "can be retried safely",
    ActionName.APPROVE: "can be approved",
    ActionName.ADOPT: "can adopt newer definitions",
}
# Only a short phrase without a preposition is sure to end in its noun.
_SIMPLE_NOUN = re.compile(
    r"an? ((?:(?!(?:of|to|for|in|on|at|by|from|with) )[\w-]+ ){0,2}[a-z]+)(?<!is)(?<!ed)"
)


def why(cause: str, reason: str | None) -> str | None:
    """Say in a few words why a step is stuck, or return None if its state says it all."""
    code, _, rules = cause.partition(": ")
    detail = (reason or "").partition(": ")[2]
    if detail and code == ErrorCode.REJECTED:
        return detail
    more = detail if code in _WITH_DETAIL else rules
    return ": ".join(filter(None, (_WHY[code], more))) if code in _WHY else None


def headline(cause: Cause, effect: str) -> str:
    happened = _HAPPENED[cause.kind.state].format(were="was" if cause.size == 1 else "were")
    return f"{_things(cause.size, effect)} {'timed out' if _timed_out(cause) else happened}"


def period(cause: Cause, now: float) -> str:
    first, last = _minute(cause.first_at, now), _minute(cause.last_at, now)
    if first == last:
        return f"at {first}"
    clock, _, day = first.partition(" ")
    return f"between {clock if day == last.partition(' ')[2] else first} and {last}"


def answered(at: float, now: float) -> str:
    return f"The destination answered again at {_minute(at, now)}."


def explanation(cause: Cause, health: str | None, actions: Mapping[str, int]) -> str:
    """Say why the steps are stuck, how the destination is now, and what can be done."""
    can = [f"{size:,} {_CAN[name]}." for name, size in actions.items() if name != RECONCILE]
    if size := cause.need_evidence:
        can.append(f"{size:,} {'needs' if size == 1 else 'need'} evidence.")
    return " ".join(filter(None, (_why_all(cause), health, *can)))


def _why_all(cause: Cause) -> str | None:
    if _timed_out(cause):
        return f"{'It' if cause.size == 1 else 'Each'} may or may not exist."
    said = why(cause.kind.cause, cause.reason)
    if said is None or cause.kind.cause != ErrorCode.REJECTED:
        return said and sentence(said)
    if cause.reason is None:
        return "The reasons differ."
    return None if cause.reason == ErrorCode.REJECTED else f"The reason given is “{sentence(said)}”"


def button(action: str, size: int) -> str:
    if action == RECONCILE:
        return "Reconcile from a statement"
    return f"{action.capitalize()} {size:,}"


def _timed_out(cause: Cause) -> bool:
    return (cause.kind.state, cause.kind.cause) == (State.UNKNOWN, ErrorCode.TIMED_OUT)


def _minute(at: float, now: float) -> str:
    return moment(at // 60 * 60, now)


def _things(size: int, effect: str) -> str:
    """Turn 312 and "a card charge" into "312 card charges"."""
    if not (simple := _SIMPLE_NOUN.fullmatch(effect)):
        return f"{count(size, 'step')} for {effect}"
    noun = simple[1]
    if size == 1:
        return f"1 {noun}"
    stem = re.sub(r"(s|x|z|ch|sh)$", r"\1e", re.sub(r"(?<=[^aeiou])y$", "ie", noun))
    return count(size, stem)
