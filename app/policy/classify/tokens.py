"""Decides what the refusal of an access token, or a health check, shows about a call."""

from app.policy.classify.http import Classification, Test
from app.policy.model.enums import ErrorCode, Outcome

_UNAUTHORIZED = 401
_REFUSED = Classification(
    Outcome.NOT_SENT, ErrorCode.SIGN_IN_FAILED, "The destination did not accept the access token."
)


def is_refusal(status: int, has_token: bool) -> bool:
    """Tell whether a reply refuses the call's token. Its body is not needed for that."""
    return has_token and status == _UNAUTHORIZED


def classify_refusal(succeeded: Test | None = None) -> Classification:
    """Classify a refused token. The request was not applied (RFC 9110, 15.5.2).

    This outranks `rejected`, which is often `status >= 400`, since a new token may well work. Only
    a write's `succeeded` test that clearly claims the reply leaves a doubt.
    """
    if succeeded is not None and succeeded.is_specific:
        return Classification(Outcome.UNCLEAR, ErrorCode.AMBIGUOUS_REPLY)
    return _REFUSED


def shows_acceptance(outcome: Outcome) -> bool:
    return outcome in (Outcome.SUCCEEDED, Outcome.REJECTED, Outcome.ANSWERED)


def code_for_refusal(was_accepted: bool) -> ErrorCode:
    """Tell an expired token from one that never worked. Only the latter counts as an outage."""
    return ErrorCode.TOKEN_EXPIRED if was_accepted else ErrorCode.SIGN_IN_FAILED


def is_healthy(status: int | None) -> bool:
    return status is not None and 200 <= status < 300
