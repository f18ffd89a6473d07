"""Turns an external job's report of its own call into an observation."""

from collections.abc import Iterable, Mapping
from typing import Any

from app import values
from app.adapters.call import AttemptResult
from app.adapters.settings import secrets_of
from app.definitions.model import Adapter
from app.policy.classify import named_times
from app.policy.classify.external import code_of_report
from app.policy.model.attempt import Observation
from app.policy.model.enums import Outcome
from app.policy.model.frozen import frozen
from app.policy.privacy import redaction


@frozen
class JobReport:
    outcome: Outcome
    reference: str | None = None
    result: Any = None
    reason: str | None = None
    retry_after: str | None = None  # Seconds, or a date, as a destination writes it.
    withheld: bool = False  # The guard never let the block run.


def result_of_report(
    job_report: JobReport, adapter: Adapter, environment: Mapping[str, str], now: float
) -> AttemptResult:
    """Convert a job's report.

    The attempt counts as ending when the report arrives. The job's clock may differ from ours, and
    a later time is the safe choice.
    """
    secrets = tuple(secrets_of(adapter, environment).values())
    if job_report.outcome is Outcome.SUCCEEDED:
        reference = redaction.scrub_value(job_report.reference, secrets)
        result, digest, flaw = storable_result(job_report.result, secrets)
        observation = Observation(
            job_report.outcome, now, references=(reference,), result=digest, detail=flaw
        )
        return AttemptResult(observation, result)
    observation = Observation(
        job_report.outcome,
        now,
        code_of_report(job_report.outcome, job_report.withheld),
        retry_at=named_times.named_time(job_report.retry_after, now)
        if job_report.retry_after
        else None,
        detail=redaction.excerpt(job_report.reason, secrets) if job_report.reason else None,
    )
    return AttemptResult(observation)


def storable_result(given: Any, secrets: Iterable[str]) -> tuple[Any, str | None, str | None]:
    """Return the redacted result, its digest, and the reason if it cannot be stored.

    A result that cannot be stored does not weaken the proof of the effect.
    """
    for path, flaw in values.flaws(given):
        return None, None, redaction.excerpt(f"result{path}: {flaw}", secrets)
    result = redaction.scrub_value(given, secrets)
    return result, None if result is None else values.digest(result), None
