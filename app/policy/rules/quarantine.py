"""Decide how a run is shown, and when it is tried again, after our own code has failed on it.

These rules take no `Run`, because the failure may be that the run cannot be read.
"""

from collections.abc import Mapping
from typing import NamedTuple

from app.policy.model.enums import Category, ErrorCode, ReasonFamily

_TRY_AGAIN_AFTER = 60.0


class QuarantineStatus(NamedTuple):
    """The worklist columns of a quarantined step."""

    error: ErrorCode
    category: Category
    dead: bool
    retryable: bool
    reason: str
    reason_family: ReasonFamily
    review_at: float
    cause: str = ErrorCode.EXECUTION_FAILED
    offers: None = None


def quarantine_status(now: float) -> QuarantineStatus:
    """Make the step a dead letter. It is not retryable, since its evidence was not evaluated."""
    return QuarantineStatus(
        error=ErrorCode.EXECUTION_FAILED,
        category=Category.REVIEW_REQUIRED,
        dead=True,
        retryable=False,
        reason=ErrorCode.EXECUTION_FAILED,
        reason_family=ReasonFamily.BACKGROUND_FAILED,
        review_at=now + _TRY_AGAIN_AFTER,
    )


def quarantined_steps(endings: Mapping[str, str | None], reported: str | None) -> list[str]:
    """Return the steps that have not ended, and the step whose report could not be applied.

    That step counts even if it has ended, because a late report can reopen it.
    """
    return [name for name, ending in endings.items() if ending is None or name == reported]
