"""Describe each attempt as a span, and hand it to the process's exporter once it is committed."""

from functools import partial
from typing import NamedTuple, Protocol

from app.engine.core.journal import Journal
from app.policy.model.attempt import Attempt, Observation
from app.policy.model.enums import Kind, Outcome

_NO_FAILURE = (Outcome.SUCCEEDED, Outcome.ANSWERED, Outcome.RATE_LIMITED)


class Span(NamedTuple):
    name: str
    traceparent: str | None
    began_at: float
    ended_at: float
    attributes: dict[str, str | int | bool]
    failure: str | None  # The error's code, if the attempt is known to have failed.


class Exporter(Protocol):
    def add(self, span: Span) -> None:
        """Queue the span. This must neither wait nor raise."""

    def close(self) -> None:
        """Send what is queued, and give up after a moment."""


# Like logging, this is set once for a process. It is None while no spans are wanted.
exporter: Exporter | None = None


def flush_at_exit() -> None:
    global exporter
    closing, exporter = exporter, None
    if closing:
        closing.close()


def ended(
    journal: Journal, name: str, attempt: Attempt, observation: Observation, is_late: bool = False
) -> None:
    """Add the attempt's span. Call it after the step has advanced, since the span has its state.

    The attributes are only names and codes: other text may repeat the input.
    """
    if exporter is None:
        return
    run, step = journal.run, journal.run.steps[name]
    about = {
        "run": run.id,
        "workflow": run.workflow,
        "step": name,
        "adapter": step.adapter,
        "attempt": attempt.lease,
        "kind": attempt.kind.value,
        "guarded": attempt.guard is not None,
        "outcome": observation.outcome.value,
        "code": observation.code and observation.code.value,
        "status": observation.status,
        "state": step.state.value,
        "in_doubt": step.evidence.in_doubt,
    }
    # An attempt that lost its lease got its span then, so its report is only a point in time.
    span = Span(
        f"{'late report' if is_late else attempt.kind.value} {step.adapter}",
        attempt.traceparent or run.traceparent,
        observation.ended_at if is_late else min(attempt.began_at, observation.ended_at),
        observation.ended_at,
        {f"counterfoil.{key}": v for key, v in about.items() if isinstance(v, str | int)},
        None if step.evidence.in_doubt else _failure(attempt, observation),
    )
    journal.uow.once_committed.append(partial(exporter.add, span))


def _failure(attempt: Attempt, observation: Observation) -> str | None:
    may_have_effect = attempt.kind is Kind.WRITE and not attempt.harmless
    outcome = observation.outcome
    if outcome in _NO_FAILURE or (outcome is Outcome.UNCLEAR and may_have_effect):
        return None
    return (observation.code or outcome).value
