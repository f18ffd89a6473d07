"""Write the log lines about attempts: their ends, expired leases and quarantined runs."""

import logging
from typing import Any

from app.policy.model import keys
from app.policy.model.attempt import Attempt, Observation
from app.policy.model.enums import ErrorCode, Outcome

log = logging.getLogger("counterfoil.attempts")


def _about(step: str, adapter: str, attempt: Attempt) -> dict[str, Any]:
    """Return the log fields. They are only names and codes: other text may repeat the input."""
    run = next(run for run, name in keys.steps_named_by(attempt.key) if name == step)
    return {
        "run": run,
        "step": step,
        "attempt": attempt.lease,
        "kind": attempt.kind,
        "adapter": adapter,
    }


def duration(attempt: Attempt, observation: Observation) -> float:
    return max(0.0, observation.ended_at - attempt.began_at)


def ended(by: str, step: str, adapter: str, attempt: Attempt, observation: Observation) -> None:
    about = {
        **_about(step, adapter, attempt),
        "outcome": observation.outcome,
        "code": observation.code,
        "status": observation.status,
        "seconds": round(duration(attempt, observation), 4),
        "worker": by,
    }
    message = "%(run)s/%(step)s attempt %(attempt)d (%(kind)s) ended: %(outcome)s"
    log.info(message, about, extra={"about": about})


def lease_expired(step: str, adapter: str, attempt: Attempt) -> None:
    about = _about(step, adapter, attempt)
    about |= {"outcome": Outcome.UNCLEAR, "code": ErrorCode.LEASE_EXPIRED}
    message = "%(run)s/%(step)s attempt %(attempt)d (%(kind)s) lost its lease, and has not reported"
    log.warning(message, about, extra={"about": about})


def quarantined(run: str, step: str | None, attempt: int | None, trace: str) -> None:
    """`attempt` is None if none had begun. `step` is None if the whole run was at fault."""
    about = {"run": run, "step": step, "attempt": attempt, "code": ErrorCode.EXECUTION_FAILED}
    where = "/".join(filter(None, (run, step))) + (f" attempt {attempt}" if attempt else "")
    log.error(
        "%s: the run was quarantined after this error:\n%s", where, trace, extra={"about": about}
    )
