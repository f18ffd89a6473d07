"""Checks that a person has said enough for a statement to be compared safely."""

import re
from enum import Enum, auto

from app.policy.actions.receipts import CLOCK_TOLERANCE
from app.policy.model.contract import Contract
from app.policy.rules.contract_gaps import has_outside_effects
from app.policy.statements.model import Interval, Layout

MATCH_FIELD = re.compile(r"run\.id|input(?:\.[^.]+)*")


class Lack(Enum):
    """What is wrong with a request."""

    ADAPTER_HAS_NO_EFFECTS = auto()
    KEY_OR_MATCH = auto()
    MATCH_FIELD = auto()
    REFERENCE_NEEDED = auto()
    ONLY_OR_EVERY_ROW = auto()
    COMPLETE_FROM_NEEDED = auto()
    COMPLETE_TO_NEEDED = auto()
    COMPLETE_TO_TOO_EARLY = auto()
    COMPLETE_TO_IN_FUTURE = auto()
    SETTLES_WITHIN_NEEDED = auto()


def lack_of(
    contract: Contract, layout: Layout, start: float | None, end: float | None, now: float
) -> Lack | None:
    has_interval = start is not None or end is not None or bool(layout.match)
    lacks = {
        Lack.ADAPTER_HAS_NO_EFFECTS: not has_outside_effects(contract),
        Lack.KEY_OR_MATCH: bool(layout.key) == bool(layout.match),
        Lack.MATCH_FIELD: not all(MATCH_FIELD.fullmatch(field) for field, _ in layout.match),
        Lack.REFERENCE_NEEDED: not layout.reference,
        Lack.ONLY_OR_EVERY_ROW: bool(layout.only) == layout.every_row,
        Lack.COMPLETE_FROM_NEEDED: has_interval and start is None,
        Lack.COMPLETE_TO_NEEDED: has_interval and end is None,
        Lack.COMPLETE_TO_TOO_EARLY: start is not None and end is not None and end <= start,
        # No file covers the future. This is usually a wrong time zone, or "the end of today".
        Lack.COMPLETE_TO_IN_FUTURE: end is not None and end > now + CLOCK_TOLERANCE,
        Lack.SETTLES_WITHIN_NEEDED: has_interval and _settles_within(contract, layout) is None,
    }
    return next((lack for lack, holds in lacks.items() if holds), None)


def interval_of(
    contract: Contract, layout: Layout, start: float | None, end: float | None, now: float
) -> Interval | None:
    """Return the interval of a request that lacks nothing, if it states one."""
    settles_within = _settles_within(contract, layout)
    if start is None or end is None or settles_within is None:
        return None
    return Interval(start, min(end, now), settles_within, layout.settles_within is None)


def _settles_within(contract: Contract, layout: Layout) -> float | None:
    if layout.settles_within is None and contract.lookup:
        return contract.lookup.absent_after
    return layout.settles_within
