"""The output of a computation: when it may be kept, and which one is a step's."""

from collections.abc import Iterable

from app.policy import facts, redaction
from app.policy.attempt import Observation
from app.policy.step import Step


def holds_a_secret(content: bytes, secrets: Iterable[str]) -> bool:
    """Rule 14. An output cannot be redacted, since its digest is its name."""
    return redaction.holds_a_secret(content.decode(errors="ignore").replace("\x00", ""), secrets)


def kept_for(step: Step, events: Iterable[facts.Event]) -> Observation | None:
    """The report that brought the very output which the step's reference names."""
    if step.purged:
        return None
    reports = (event.fact.seen for event in events if isinstance(event.fact, facts.Observed))
    named = step.evidence.references[:1]
    return next((seen for seen in reports if seen.artifact and seen.references == named), None)
