"""The values that go into the braces of a sentence about a step."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from app.policy import authority, guarantees, moves, receipts, restoring
from app.policy.actions import withdrawable
from app.policy.case import Case
from app.policy.gaps import Gap
from app.policy.order import waiting_for
from app.policy.reasons import Why
from app.policy.receipts import Flaw
from app.policy.redaction import visible
from app.wording.phrases import capital, definite, moment, sentence, series
from app.wording.reasons import FLAWS, GAPS, REASONS


def say(reason: Why | Gap | Flaw, case: Case, **more: str) -> str:
    if isinstance(reason, Why):
        return fill(REASONS[reason], case, **more)
    return fill(GAPS[reason] if isinstance(reason, Gap) else FLAWS[reason], case, **more)


def fill(template: str, case: Case, **more: str) -> str:
    """Templates are ours. People's text only ever goes in as a value."""
    return visible(template.format_map(_Terms(case, more)))


@dataclass(frozen=True)
class _Terms:
    case: Case
    more: dict[str, str]

    def __getitem__(self, name: str) -> str:
        if name in self.more:
            return self.more[name]
        if name in _TIMES:
            at = _TIMES[name](self.case)
            if at is None:
                return "an unknown time"
            return moment(math.floor(at) if name in _ENDS else at, self.case.now)
        return _WORDS[name](self.case)


def _needed(case: Case) -> str:
    step = waiting_for(case)
    return step.name if step else "an earlier step"


def _doubted_key(case: Case) -> str:
    keys, lost = [doubt.key for doubt in case.step.evidence.doubts], restoring.lost_of(case.step)
    old = guarantees.old_key(case)
    return (
        series(dict.fromkeys(keys))
        + (f" or {old}" if old else "")
        + (", or any other" if lost and lost.other_key else "")
    )


_ENDS = ("deadline", "key_ends", "lost_since")  # These must never be named too late.
_TIMES: dict[str, Callable[[Case], float | None]] = {
    "deadline": lambda case: case.run.deadline,
    "key_ends": guarantees.key_ends_at,
    "wait_until": authority.wait_until,
    "query_until": moves.query_wait_until,
    "absent_from": receipts.absent_from,
    "lost_since": lambda case: lost.since if (lost := restoring.lost_of(case.step)) else None,
    "lost_until": lambda case: lost.until if (lost := restoring.lost_of(case.step)) else None,
}
_WORDS: dict[str, Callable[[Case], str]] = {
    "effect": lambda case: case.contract.effect,
    "the_effect": lambda case: definite(case.contract.effect),
    "The_effect": lambda case: capital(definite(case.contract.effect)),
    "key": lambda case: case.key,
    "doubted_key": _doubted_key,
    "step": lambda case: case.step.name,
    "adapter": lambda case: case.step.adapter,
    "workflow": lambda case: case.run.workflow,
    "initiator": lambda case: case.run.initiator,
    "target": lambda case: case.step.target or "",
    "detail": lambda case: (case.step.detail or "no reason given").rstrip("."),
    "reason": lambda case: f" Reason: {sentence(case.step.detail)}" if case.step.detail else "",
    "input_digest": receipts.compared_input,
    "references": lambda case: series(case.step.evidence.references),
    "queued": lambda case: series(case.step.evidence.queued),
    "withdrawable": lambda case: series(withdrawable(case)),
    "revisable": lambda case: series(f"“{name}”" for name in case.planned.revisable),
    "needed": _needed,
    "open_links": lambda case: series(
        link.name for link in case.run.links(case.step) if link.ending is None
    ),
    "rules": lambda case: series(each.rule for each in authority.unmet_demands(case)),
    "denials": lambda case: series(each.rule for each in case.step.clearance.demands if each.deny),
    "faults": lambda case: series(
        f"{each.rule}: {each.fault}" for each in case.step.clearance.demands if each.fault
    ),
}
