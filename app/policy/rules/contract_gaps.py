"""Decides what an adapter's contract lacks that would settle its doubts without a person."""

from enum import StrEnum, auto

from app.policy.model.contract import Contract
from app.policy.model.enums import Mode


class Gap(StrEnum):
    NO_KEY = auto()
    KEY_TOO_SHORT = auto()
    NO_LOOKUP = auto()
    NO_ABSENCE = auto()
    LOOKUP_NOT_AUTOMATIC = auto()
    NO_STATEMENT = auto()


def has_outside_effects(contract: Contract) -> bool:
    """Tell whether its steps can be in doubt, and a statement could list their effects."""
    return contract.mode is Mode.WRITE and not contract.records


def gaps(contract: Contract, has_statement: bool) -> list[Gap]:
    """Return the gaps, most useful first. A lookup that shows absence by itself leaves none."""
    lookup, holds_for = contract.lookup, contract.holds_for
    shows_absence = lookup is not None and lookup.absent_after is not None
    if not has_outside_effects(contract) or (shows_absence and lookup and lookup.attempts):
        return []
    found = {
        Gap.NO_LOOKUP: lookup is None,
        Gap.NO_ABSENCE: lookup is not None and not shows_absence,
        Gap.LOOKUP_NOT_AUTOMATIC: lookup is not None and not lookup.attempts,
        Gap.NO_KEY: holds_for is None,
        Gap.KEY_TOO_SHORT: holds_for is not None and holds_for <= contract.timeout,
        Gap.NO_STATEMENT: not (has_statement or shows_absence),
    }
    return [gap for gap, holds in found.items() if holds]
