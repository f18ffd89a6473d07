"""Decides whether the definitions file of a starting process takes effect."""

from enum import Enum, auto


class AtStart(Enum):
    CURRENT = auto()
    TAKES_EFFECT = auto()
    REPLACED = auto()


def at_start(version: str, current: str | None, was_in_use: bool) -> AtStart:
    """Accept a new version of the definitions, but not one that the store has already replaced.

    Only a person may go back to an old version. Processes restart by themselves, and one with last
    week's file would otherwise remove this week's rules.
    """
    if version == current:
        return AtStart.CURRENT
    return AtStart.REPLACED if was_in_use else AtStart.TAKES_EFFECT
