"""Whether the definitions file of a process that is starting takes effect."""

from enum import Enum, auto


class AtStart(Enum):
    CURRENT = auto()
    TAKES_EFFECT = auto()
    REPLACED = auto()


def at_start(version: str, current: str | None, was_in_use: bool) -> AtStart:
    """Decide by the file's version. Only a person goes back to one that the store has replaced.

    Processes restart by themselves, and one with last week's file would lift this week's rules.
    """
    if version == current:
        return AtStart.CURRENT
    return AtStart.REPLACED if was_in_use else AtStart.TAKES_EFFECT
