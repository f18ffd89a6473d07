"""The outcomes that an external job may report, and the error code of each."""

from app.policy.model.enums import ErrorCode, Outcome

CODES = {
    Outcome.SUCCEEDED: None,
    Outcome.REJECTED: ErrorCode.REJECTED,
    Outcome.RATE_LIMITED: ErrorCode.RATE_LIMITED,
    Outcome.NOT_SENT: ErrorCode.JOB_SENT_NOTHING,
    Outcome.UNCLEAR: ErrorCode.JOB_UNSURE,
}


def code_of_report(outcome: Outcome, withheld: bool) -> ErrorCode | None:
    """`withheld` means that the guard never let the job's block run."""
    return ErrorCode.WITHHELD if withheld and outcome is Outcome.NOT_SENT else CODES[outcome]
