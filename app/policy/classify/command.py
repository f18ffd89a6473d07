"""Decides what the exit of a command shows about its effect (evidence rule 2)."""

from dataclasses import dataclass

from app.policy.classify.http import Classification
from app.policy.model.enums import ErrorCode, Outcome

_NO_EFFECT = (Outcome.REJECTED, Outcome.NOT_SENT, Outcome.RATE_LIMITED)


@dataclass(frozen=True)
class ExitCodes:
    """The exit codes that a contract declares. All but `succeeded` promise there was no effect."""

    succeeded: tuple[int, ...] = (0,)
    rejected: tuple[int, ...] = ()
    retryable: tuple[int, ...] = ()
    rate_limited: tuple[int, ...] = ()


def classify_exit(status: int, declared: ExitCodes) -> tuple[Outcome, ErrorCode | None]:
    """Classify an exit status. A negative one is a signal, which can come at any point."""
    if status < 0:
        return Outcome.UNCLEAR, ErrorCode.KILLED
    if status in declared.succeeded:
        return Outcome.SUCCEEDED, None
    if status in declared.rejected:
        return Outcome.REJECTED, ErrorCode.REJECTED
    if status in declared.retryable:
        return Outcome.NOT_SENT, ErrorCode.REFUSED_FOR_NOW
    if status in declared.rate_limited:
        return Outcome.RATE_LIMITED, ErrorCode.RATE_LIMITED
    return Outcome.UNCLEAR, ErrorCode.UNDECLARED_STATUS


def may_be_a_crash(status: int) -> bool:
    """Most programs exit with 1 on any error, and a shell adds 128 to a signal's number."""
    return status == 1 or 128 < status <= 192


def classify_write_exit(status: int, declared: ExitCodes) -> Classification:
    """Classify the end of a command that may have made an effect."""
    outcome, code = classify_exit(status, declared)
    if may_be_a_crash(status) and outcome in _NO_EFFECT:
        why = f"A crash also gives exit code {status}, so it cannot show that nothing was done."
        return Classification(Outcome.UNCLEAR, ErrorCode.UNDECLARED_STATUS, why)
    return Classification(outcome, code)


def classify_call_exit(status: int, declared: ExitCodes, harmless: bool) -> Classification:
    """Classify the end of an adapter's own command. A read or a computation has no effect."""
    if harmless:
        return Classification(*classify_exit(status, declared))
    return classify_write_exit(status, declared)


def never_started(gate_passed: bool, error_names_a_file: bool) -> bool:
    """Decide whether an operating system error proves that the program never ran.

    An error from entering the directory or executing the program names that file. Any other error
    after the send gate may have come when the program was already running.
    """
    return error_names_a_file or not gate_passed


def why_exit_is_no_answer(
    status: int, declared: ExitCodes, is_web_page: bool
) -> Classification | None:
    """Classify the end of a lookup's or a poll's command, unless its output is an answer."""
    outcome, code = classify_exit(status, declared)
    if code is not None:
        return Classification(outcome if outcome is Outcome.RATE_LIMITED else Outcome.UNCLEAR, code)
    if is_web_page:
        why = "The output is an HTML page."
        return Classification(Outcome.UNCLEAR, ErrorCode.REPLY_UNREADABLE, why)
    return None
