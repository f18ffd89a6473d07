"""The outcomes by which the runs of a batch are counted."""

from enum import StrEnum, auto


class BatchOutcome(StrEnum):
    """Each run has exactly one of these. The members are in display order."""

    FULFILLED = auto()
    IN_PROGRESS = auto()
    PROPOSED = auto()
    IN_DOUBT = auto()
    REJECTED = auto()
    NEEDS_PERSON = auto()
    UNCONFIRMED = auto()
    NOT_FULFILLED = auto()


FINISHED = (BatchOutcome.FULFILLED, BatchOutcome.UNCONFIRMED, BatchOutcome.NOT_FULFILLED)
