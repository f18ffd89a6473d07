"""What an accepted command adds to the record."""

from collections.abc import Mapping
from typing import Any

from app.policy.actions.availability import approvals_wanted, undo_direction, withdrawable
from app.policy.actions.receipts import Flaw
from app.policy.events import Approved, Entry, RunConfirmed, Stopped, UncertaintyAccepted, Waived
from app.policy.model.context import GlobalState, StepContext
from app.policy.model.reasons import Reason
from app.policy.model.run import Run
from app.policy.rules import write_permission
from app.policy.rules.compensation import owed_decisions
from app.policy.rules.step_state import undecided_duplicates, undecided_references
from app.policy.rules.transitions import new_compensation


def confirm(run: Run, global_state: GlobalState) -> list[Entry]:
    allowed = global_state.plan(run.version).deadline
    return [(None, RunConfirmed(None if allowed is None else global_state.now + allowed))]


def revision_flaws(ctx: StepContext, old: Any, changes: Mapping[str, Any]) -> dict[str, Flaw]:
    allowed = ctx.planned.revisable if isinstance(old, dict) else ()
    found = {f"input.{name}": Flaw.NOT_REVISABLE for name in changes if name not in allowed}
    return found or ({} if changed_fields(old, changes) else {"input": Flaw.UNCHANGED})


def changed_fields(old: Mapping[str, Any], changes: Mapping[str, Any]) -> tuple[str, ...]:
    # By repr, since Python holds 1 and True equal.
    return tuple(
        name for name, value in changes.items() if name not in old or repr(old[name]) != repr(value)
    )


def approve(ctx: StepContext) -> list[Entry]:
    wanted = approvals_wanted(ctx)
    for_rules = Reason.NEEDS_APPROVAL in wanted or Reason.APPROVAL_STALE in wanted
    approved = Approved(
        rules=tuple(write_permission.unapproved_matches(ctx)) if for_rules else (),
        account=ctx.step.approvals.other_account if Reason.SECRET_CHANGED in wanted else None,
        lifts_wait=Reason.LONG_WAIT in wanted,
    )
    return [(ctx.step.name, approved)]


def withdrawal_flaws(ctx: StepContext, reference: str) -> dict[str, Flaw]:
    return {} if reference in withdrawable(ctx) else {"reference": Flaw.NOT_WITHDRAWABLE}


def withdraw(ctx: StepContext, reference: str) -> list[Entry]:
    direction, undo = undo_direction(ctx), ctx.planned.withdraw or ctx.planned.release
    assert direction is not None
    assert undo is not None
    return [new_compensation(ctx.run, ctx.step, direction, undo, reference)]


def accept_uncertainty(ctx: StepContext, reason: str, proceed: bool) -> list[Entry]:
    return [(ctx.step.name, UncertaintyAccepted(reason, proceed)), *_later(ctx, proceed)]


def waive(ctx: StepContext, reason: str, proceed: bool) -> list[Entry]:
    staying = (
        undecided_references(ctx)
        if undecided_duplicates(ctx)
        else owed_decisions(ctx) or undecided_references(ctx)
    )
    return [(ctx.step.name, Waived(reason, proceed, tuple(staying))), *_later(ctx, proceed)]


def later_steps(ctx: StepContext) -> list[str]:
    """The steps whose fate a person's `proceed` decides."""
    plan = ctx.global_state.plan(ctx.run.version)
    later = (ctx.run.steps[name] for name in plan.dependants(ctx.step.parent or ctx.step.name))
    return [step.name for step in later if step.ending is None and not step.evidence.references]


def _later(ctx: StepContext, proceed: bool) -> list[Entry]:
    """A refusal to proceed is final: evidence that comes afterwards must not set them going."""
    return [] if proceed else [(name, Stopped()) for name in later_steps(ctx)]
