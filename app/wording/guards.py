"""Messages about a write that the user's own job makes, for people and for that job."""

from app.policy.model.context import StepContext
from app.policy.rules import write_permission
from app.policy.worklist import WorklistStatus
from app.wording.phrases import moment, series
from app.wording.placeholders import fill

FORBIDDEN = (
    "No attempt was made. This needs the role operator. An initiator may guard a step of its "
    "own run only if its report would not make Counterfoil send a later step, a release or a "
    "withdrawal."
)
NO_ATTEMPT = "No attempt of this run was started under this guard's id."
OTHER_ACCOUNT = "This guard's attempt was started by another account."
NO_ITEM_YET = "The run has not reached this list yet, so it has no such item."
OTHER_STEP = "This guard's id was used for another step."
SPENT = "This guard's attempt can no longer be sent. Report it, then ask under a new id."


def not_one(external: list[str], asked: str | None) -> str:
    if external:
        return f"The workflow has several external steps. Name one: {series(external)}."
    subject = f"Step {asked} does not use" if asked else "No step of the workflow uses"
    return f"{subject} an `external` adapter, so there is nothing to guard."


def awaited(ctx: StepContext, status: WorklistStatus) -> str:
    """Describe a step that is waiting for its external job."""
    assert status.job is not None
    if status.next_at is None:
        text = (
            "Your own job may send it under key {key}, and has not come back for it. "
            "Counterfoil cannot make this call: deliver that job again."
        )
        return fill(text, ctx)
    at = max(status.job.at, write_permission.wait_until(ctx))
    when = f"from {moment(at, ctx.now)}" if at > ctx.now else "now"
    text = "Your own job may send it under key {key} {when}. Counterfoil does not make this call."
    return fill(text, ctx, when=when)
