"""What an accepted command adds to the record."""

from collections.abc import Mapping
from typing import Any

from app.policy import authority, facts, order
from app.policy.actions import approvals_wanted, undo_direction, withdrawable
from app.policy.case import Case, World
from app.policy.claims import surplus, undecided
from app.policy.consequences import link
from app.policy.facts import Entry
from app.policy.reasons import Why
from app.policy.receipts import Flaw
from app.policy.run import Run


def confirm(run: Run, world: World) -> list[Entry]:
    allowed = world.plan(run.version).deadline
    return [(None, facts.Confirmed(None if allowed is None else world.now + allowed))]


def revision_flaws(case: Case, old: Any, changes: Mapping[str, Any]) -> dict[str, Flaw]:
    allowed = case.planned.revisable if isinstance(old, dict) else ()
    found = {f"input.{name}": Flaw.NOT_REVISABLE for name in changes if name not in allowed}
    return found or ({} if changed_fields(old, changes) else {"input": Flaw.UNCHANGED})


def changed_fields(old: Mapping[str, Any], changes: Mapping[str, Any]) -> tuple[str, ...]:
    # By repr, since Python holds 1 and True equal.
    return tuple(
        name for name, value in changes.items() if name not in old or repr(old[name]) != repr(value)
    )


def approve(case: Case) -> list[Entry]:
    wanted = approvals_wanted(case)
    for_rules = Why.NEEDS_APPROVAL in wanted or Why.APPROVAL_STALE in wanted
    approved = facts.Approved(
        rules=tuple(authority.unmet_demands(case)) if for_rules else (),
        account=case.step.clearance.other_account if Why.SECRET_CHANGED in wanted else None,
        lifts_wait=Why.LONG_WAIT in wanted,
    )
    return [(case.step.name, approved)]


def withdrawal_flaws(case: Case, reference: str) -> dict[str, Flaw]:
    return {} if reference in withdrawable(case) else {"reference": Flaw.NOT_WITHDRAWABLE}


def withdraw(case: Case, reference: str) -> list[Entry]:
    direction, undo = undo_direction(case), case.planned.withdraw or case.planned.release
    assert direction is not None
    assert undo is not None
    return [link(case.run, case.step, direction, undo, reference)]


def accept_uncertainty(case: Case, reason: str, proceed: bool) -> list[Entry]:
    return [(case.step.name, facts.UncertaintyAccepted(reason, proceed)), *_later(case, proceed)]


def waive(case: Case, reason: str, proceed: bool) -> list[Entry]:
    staying = undecided(case) if surplus(case) else order.owed(case) or undecided(case)
    return [(case.step.name, facts.Waived(reason, proceed, tuple(staying))), *_later(case, proceed)]


def later_steps(case: Case) -> list[str]:
    """The steps whose fate a person's `proceed` decides."""
    plan = case.world.plan(case.run.version)
    later = (case.run.steps[name] for name in plan.dependants(case.step.parent or case.step.name))
    return [step.name for step in later if step.ending is None and not step.evidence.references]


def _later(case: Case, proceed: bool) -> list[Entry]:
    """A refusal to proceed is final: evidence that comes afterwards must not set them going."""
    return [] if proceed else [(name, facts.Stopped()) for name in later_steps(case)]
