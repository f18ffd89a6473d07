"""Decides whether a statement's finding may still be recorded, and makes its receipts."""

from app.policy.actions.receipts import compared_input
from app.policy.events import ManualReceipt, ReceiptKind
from app.policy.model.context import StepContext
from app.policy.model.enums import Direction, Role
from app.policy.rules import copies, retry_safety
from app.policy.statements import absence, steps
from app.policy.statements.cells import same_reference
from app.policy.statements.model import Finding

ROLE = Role.OPERATOR


def role_for(finding: Finding) -> Role:
    return ROLE if finding.references else absence.ROLE


def still_holds(ctx: StepContext, finding: Finding, held_elsewhere: bool) -> bool:
    """Check the finding against the step as it is now.

    An unchanged revision is not enough, since a repeat of a write in doubt does not raise it.
    """
    evidence = ctx.step.evidence
    if copies.keeps_runs_as_they_are(ctx.global_state):
        return False
    if finding.references:
        known = {*map(same_reference, (*evidence.references, *evidence.refused))}
        is_new = known.isdisjoint(map(same_reference, finding.references))
        return is_new and not (held_elsewhere or steps.is_sending(ctx.step))
    return (
        evidence.in_doubt
        and steps.absence_blocker(ctx) is None
        and retry_safety.may_send_until(ctx) <= finding.through
    )


def receipts(ctx: StepContext, finding: Finding, source: str, reason: str) -> list[ManualReceipt]:
    """Return the receipts for a finding. `source` names the statement."""

    def receipt(kind: ReceiptKind, reference: str | None, where: str, at: float) -> ManualReceipt:
        return ManualReceipt(
            kind,
            reference,
            compared_input(ctx),
            where,
            at,
            reason,
            None,
            ctx.step.adapter,
            ctx.contract.version,
            # A row shows that the work was taken on. A poll still has to show how it ended.
            queued=ctx.contract.queues and reference is not None,
        )

    if not finding.references:
        return [receipt(ReceiptKind.ABSENCE, None, source, finding.through)]
    is_forward = ctx.step.direction is Direction.FORWARD
    kind = ReceiptKind.EFFECT if is_forward else ReceiptKind.WITHDRAWAL
    return [
        receipt(kind, reference, f"{source}, row {row}", ctx.now)
        for reference, row in zip(finding.references, finding.rows, strict=True)
    ]
