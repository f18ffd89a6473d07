"""Write the log lines about attempts: their ends, expired leases and quarantined runs."""

import logging
from typing import Any

from app.policy.model import keys
from app.policy.model.attempt import Attempt, Observation
from app.policy.model.enums import ErrorCode, Outcome
from app.policy.model.trace_context import trace_id

log = logging.getLogger("counterfoil.attempts")


def _about(step: str, adapter: str, attempt: Attempt, of_run: str | None) -> dict[str, Any]:
    """Return the log fields. They are only names and codes: other text may repeat the input.

    `of_run` is the run's traceparent, which counts unless the attempt has its own.
    """
    run = next(run for run, name in keys.steps_named_by(attempt.key) if name == step)
    trace = trace_id(attempt.traceparent or of_run)
    return {
        "run": run,
        "step": step,
        "attempt": attempt.lease,
        "kind": attempt.kind,
        "adapter": adapter,
        **({"trace_id": trace} if trace else {}),
    }


def _write(level: int, message: str, about: dict[str, Any]) -> None:
    trace = " (trace %(trace_id)s)" if "trace_id" in about else ""
    log.log(level, message + trace, about, extra={"about": about})


def duration(attempt: Attempt, observation: Observation) -> float:
    return max(0.0, observation.ended_at - attempt.began_at)


def ended(
    by: str, step: str, adapter: str, attempt: Attempt, observation: Observation, of_run: str | None
) -> None:
    about = {
        **_about(step, adapter, attempt, of_run),
        "outcome": observation.outcome,
        "code": observation.code,
        "status": observation.status,
        "seconds": round(duration(attempt, observation), 4),
        "worker": by,
    }
    message = "%(run)s/%(step)s attempt %(attempt)d (%(kind)s) ended: %(outcome)s"
    _write(logging.INFO, message, about)


def lease_expired(step: str, adapter: str, attempt: Attempt, of_run: str | None) -> None:
    about = _about(step, adapter, attempt, of_run)
    about |= {"outcome": Outcome.UNCLEAR, "code": ErrorCode.LEASE_EXPIRED}
    message = "%(run)s/%(step)s attempt %(attempt)d (%(kind)s) lost its lease, and has not reported"
    _write(logging.WARNING, message, about)


def quarantined(run: str, step: str | None, attempt: int | None, trace: str) -> None:
    """`attempt` is None if none had begun. `step` is None if the whole run was at fault."""
    about = {"run": run, "step": step, "attempt": attempt, "code": ErrorCode.EXECUTION_FAILED}
    where = "/".join(filter(None, (run, step))) + (f" attempt {attempt}" if attempt else "")
    log.error(
        "%s: the run was quarantined after this error:\n%s", where, trace, extra={"about": about}
    )
