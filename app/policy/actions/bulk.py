"""What may be done to many steps at once, and to which of them."""

from collections.abc import Container
from dataclasses import dataclass

from app.policy.access import Actor
from app.policy.actions.availability import step_actions
from app.policy.model.context import StepContext
from app.policy.model.enums import ActionName, Role
from app.policy.model.reasons import Reason

# None of these accepts a risk or vouches for anything, so none needs its step to be read.
ACTIONS = (ActionName.CHECK, ActionName.RETRY, ActionName.STOP)
ROLE = Role.OPERATOR
SAME_RUN = "same_run"


@dataclass(frozen=True)
class Choice:
    included: bool
    reason: Reason | str


def may_carry_out(actor: Actor, author: str) -> bool:
    """Only whoever saw the preview."""
    return actor.name == author and actor.is_at_least(ROLE)


def choose(ctx: StepContext, action: ActionName, runs_included: Container[str]) -> Choice:
    """A step is included exactly when a person could take the action on it alone."""
    assert action in ACTIONS
    if action is ActionName.STOP and ctx.run.id in runs_included:
        return Choice(False, SAME_RUN)  # The first stop would make a second one stale.
    found = step_actions(ctx)[action]
    return Choice(found.available, found.why)
