"""Which actions can be taken in bulk, by whom, and which steps they include."""

from collections.abc import Container
from dataclasses import dataclass

from app.policy.access import Actor
from app.policy.actions.availability import step_actions
from app.policy.actions.spec import BulkScope
from app.policy.actions.table import SPECS
from app.policy.model.context import StepContext
from app.policy.model.enums import ActionName, Role
from app.policy.model.reasons import Reason

# None of these accepts a risk or supplies evidence, so nobody has to read each step first.
ACTIONS = tuple(name for name, spec in SPECS.items() if spec.bulk is not BulkScope.NOT_ALLOWED)
ROLE = Role.OPERATOR
SAME_RUN = "same_run"


@dataclass(frozen=True)
class Choice:
    included: bool
    reason: Reason | str


def may_carry_out(actor: Actor, author: str) -> bool:
    """Allow only the person who saw the preview."""
    return actor.name == author and actor.is_at_least(ROLE)


def choose(ctx: StepContext, action: ActionName, runs_included: Container[str]) -> Choice:
    """Include a step only if the action is available for that step on its own."""
    assert action in ACTIONS
    if SPECS[action].bulk is BulkScope.EACH_RUN and ctx.run.id in runs_included:
        return Choice(False, SAME_RUN)  # The run's first command would make this one stale.
    found = step_actions(ctx)[action]
    return Choice(found.available, found.why)
