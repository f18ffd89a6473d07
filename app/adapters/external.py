"""The `external` adapter: what a job says of its own call, as an observation."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from app import values
from app.adapters.call import Finding
from app.adapters.settings import secrets_of
from app.definitions.model import Adapter
from app.policy import named_times, redaction
from app.policy.attempt import Observation
from app.policy.vocabulary import ErrorCode, Outcome

CODES = {
    Outcome.SUCCEEDED: None,
    Outcome.REJECTED: ErrorCode.REJECTED,
    Outcome.RATE_LIMITED: ErrorCode.RATE_LIMITED,
    Outcome.NOT_SENT: ErrorCode.JOB_SENT_NOTHING,
    Outcome.UNCLEAR: ErrorCode.JOB_UNSURE,
}


@dataclass(frozen=True)
class Told:
    outcome: Outcome
    reference: str | None = None
    result: Any = None
    reason: str | None = None
    retry_after: str | None = None  # Seconds, or a date, as a destination writes it.
    withheld: bool = False  # The guard never let the block run.


def finding_of(told: Told, adapter: Adapter, environment: Mapping[str, str], now: float) -> Finding:
    """It ends when it is heard of: the job's clock is not ours, and later is the safe side."""
    secrets = tuple(secrets_of(adapter, environment).values())
    if told.outcome is Outcome.SUCCEEDED:
        reference = redaction.scrub_value(told.reference, secrets)
        result, digest, flaw = kept_result(told.result, secrets)
        seen = Observation(told.outcome, now, references=(reference,), result=digest, detail=flaw)
        return Finding(seen, result)
    is_withheld = told.withheld and told.outcome is Outcome.NOT_SENT
    seen = Observation(
        told.outcome,
        now,
        ErrorCode.WITHHELD if is_withheld else CODES[told.outcome],
        retry_at=named_times.named_time(told.retry_after, now) if told.retry_after else None,
        detail=redaction.excerpt(told.reason, secrets) if told.reason else None,
    )
    return Finding(seen)


def kept_result(given: Any, secrets: Iterable[str]) -> tuple[Any, str | None, str | None]:
    """The value, its digest and why there is none. A flaw takes nothing from the effect's proof."""
    for path, flaw in values.flaws(given):
        return None, None, redaction.excerpt(f"result{path}: {flaw}", secrets)
    result = redaction.scrub_value(given, secrets)
    return result, None if result is None else values.digest(result), None
