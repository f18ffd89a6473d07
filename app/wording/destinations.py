"""Sentences about a destination: its health, its counts, and what its contract lacks."""

from enum import StrEnum, auto

from app.policy.rules.contract_gaps import Gap
from app.wording.tables import require_complete


class Health(StrEnum):
    NOT_ANSWERING = auto()
    PAUSED = auto()
    RECOVERING = auto()
    UNRELIABLE = auto()
    ANSWERING = auto()
    IDLE = auto()


HEALTH = {
    Health.NOT_ANSWERING: "Not answering",
    Health.PAUSED: "Paused",
    Health.RECOVERING: "Recovering",
    Health.UNRELIABLE: "Not always answering",
    Health.ANSWERING: "Answering",
    Health.IDLE: "No recent calls",
}
COUNTS = {
    "in_doubt": "In doubt",
    "need_evidence": "Of those, need evidence",
    "need_person": "Need a person",
    "safe_to_retry": "Of those, safe to retry",
    "scheduled": "Waiting for a call",
    "blocked": "Paused or blocked",
}
# For each: the field to add or change, and what it would do.
GAPS = {
    Gap.NO_LOOKUP: (
        "lookup",
        "Nobody can ask the destination what happened. If it can search by the key, a lookup "
        "finds the effects that exist, also for steps that are already in doubt.",
    ),
    Gap.NO_ABSENCE: (
        "lookup.absent_after",
        "An empty answer proves nothing. If every effect shows up within a known time, state it. "
        "Steps that are already in doubt must then adopt the change.",
    ),
    Gap.LOOKUP_NOT_AUTOMATIC: (
        "lookup.attempts",
        "Its lookup runs only when a person asks. With attempts above 0, it runs by itself.",
    ),
    Gap.NO_KEY: (
        "idempotency.holds_for",
        "A write in doubt is never repeated. If the destination answers a repeated key with the "
        "first result, state for how long. Later doubts are then settled by a safe repeat.",
    ),
    Gap.KEY_TOO_SHORT: (
        "idempotency.holds_for",
        "Its key does not outlast its timeout, so no repeat is safe. State a longer time if the "
        "destination promises one, or shorten the timeout.",
    ),
    Gap.NO_STATEMENT: (
        "statement",
        "If the destination exports statements, name their columns once. Reconciling then needs "
        "only the file and its interval.",
    ),
}
require_complete(HEALTH, Health)
require_complete(GAPS, Gap)


def pause_changed(kind: str, name: str, by: str | None, reason: str | None) -> str:
    if by is None:
        return f"Nothing was changed. Someone has resumed the {kind} {name} since you looked."
    said = f" Their reason: {reason}" if reason else ""
    return f"Nothing was changed. {by} has paused the {kind} {name} since you looked.{said}"
