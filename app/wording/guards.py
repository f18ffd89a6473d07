"""A write that the user's own job makes, in words for people and for that job."""

from app.policy.model.context import StepContext
from app.policy.model.enums import ActionName
from app.policy.rules import write_permission
from app.policy.worklist import WorklistStatus
from app.wording.phrases import moment, series, span
from app.wording.placeholders import fill

FORBIDDEN = (
    "Nothing was begun. This needs the role operator. An initiator may guard a step of its own "
    "run only if Counterfoil sends no later step or release on the strength of its report."
)
NO_ATTEMPT = "No attempt of this run was begun under this guard's id."
OTHER_ACCOUNT = "This guard's attempt was begun by another account."
OTHER_STEP = "This guard's id was used for another step."
SPENT = "This guard's attempt can no longer be sent. Report it, then ask under a new id."
_SENDS = (ActionName.RETRY, ActionName.REVISE, ActionName.RISK_DUPLICATE)


def not_one(external: list[str], asked: str | None) -> str:
    if external:
        return f"The workflow has several external steps. Name one: {series(external)}."
    subject = f"Step {asked} does not use" if asked else "No step of the workflow uses"
    return f"{subject} an `external` adapter, so there is nothing to guard."


def by_the_job(ctx: StepContext, action: ActionName) -> list[str]:
    """What an action that sends must add to its own words."""
    within = ctx.contract.job_within
    if within is None or action not in _SENDS:
        return []
    said = ["Counterfoil does not make this call. Deliver your own job again, and it will."]
    lapses = f"If no job comes within {span(within)}, this lapses."
    return [*said, lapses] if ctx.step.evidence.in_doubt else said


def awaited(ctx: StepContext, stands: WorklistStatus) -> str:
    """For a step whose next move is its job's."""
    assert stands.job is not None
    if stands.next_at is None:
        said = (
            "Your own job may send it under key {key}, and has not come back for it. "
            "Counterfoil cannot make this call: deliver that job again."
        )
        return fill(said, ctx)
    at = max(stands.job.at, write_permission.wait_until(ctx))
    when = f"from {moment(at, ctx.now)}" if at > ctx.now else "now"
    said = "Your own job may send it under key {key} {when}. Counterfoil does not make this call."
    return fill(said, ctx, when=when)
