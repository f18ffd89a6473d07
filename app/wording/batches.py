"""Describes a batch's progress and the outcomes of its runs."""

from app.policy.model.batches import BatchOutcome
from app.wording.tables import require_complete

LABELS: dict[str, str] = {
    BatchOutcome.FULFILLED: "Done",
    BatchOutcome.IN_PROGRESS: "In progress",
    BatchOutcome.PROPOSED: "Waiting for confirmation",
    BatchOutcome.IN_DOUBT: "In doubt",
    BatchOutcome.REJECTED: "Refused",
    BatchOutcome.NEEDS_PERSON: "Needs a person",
    BatchOutcome.UNCONFIRMED: "Closed, outcome unconfirmed",
    BatchOutcome.NOT_FULFILLED: "Closed, not completed",
}
MEANINGS: dict[str, str] = {
    BatchOutcome.FULFILLED: "Everything that was asked for went through.",
    BatchOutcome.IN_PROGRESS: "Counterfoil is still working on it, or is waiting to.",
    BatchOutcome.PROPOSED: "Nothing is sent until it is confirmed.",
    BatchOutcome.IN_DOUBT: "A step may have gone through. Do not submit it again.",
    BatchOutcome.REJECTED: "A refused step waits for a person. Others may have gone through.",
    BatchOutcome.NEEDS_PERSON: "It waits for a decision, such as an approval or a retry.",
    BatchOutcome.UNCONFIRMED: "The team could not establish whether a step went through.",
    BatchOutcome.NOT_FULFILLED: "It ended early or was undone. Some steps may have gone through.",
}
require_complete(LABELS, BatchOutcome)
require_complete(MEANINGS, BatchOutcome)
NO_SUCH_BATCH = "There is no such batch."


def progress(finished: int, total: int) -> str:
    return f"{finished:,} of {total:,} {'run' if total == 1 else 'runs'} finished"
