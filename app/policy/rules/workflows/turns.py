"""Decides which of the runs with one `one_at_a_time` value may go next."""

from enum import StrEnum, auto
from hashlib import blake2s

from app.policy.model.enums import RunState
from app.policy.model.run import Run


class Turn(StrEnum):
    WAITING = auto()
    HELD = auto()
    OVER = auto()


def turn_of(run: Run) -> Turn:
    """A run that is opened again holds its turn again, and so delays those that still wait."""
    if run.state in (RunState.CLOSED, RunState.EXPIRED):
        return Turn.OVER
    return Turn.WAITING if run.awaits_turn else Turn.HELD


def next_to_go(holder: int | None, longest_waiting: int | None) -> int | None:
    return longest_waiting if holder is None else None


def queue_name(value: str, salt: str) -> str:
    """Return what is stored in place of the value, which may be personal data."""
    return blake2s(f"{salt} {value}".encode(), digest_size=16).hexdigest()
