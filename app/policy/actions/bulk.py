"""Which actions can be taken in bulk, by whom, and which steps they include."""

from collections.abc import Collection, Container
from dataclasses import dataclass
from enum import StrEnum, auto

from app.policy.access import ROLE_RANK, Actor
from app.policy.actions.availability import step_actions
from app.policy.actions.spec import REASON, BulkScope
from app.policy.actions.table import SPECS
from app.policy.model.context import StepContext
from app.policy.model.enums import ActionName, Friction, Role
from app.policy.model.reasons import Reason
from app.policy.worklist import retried_only_singly

# None of these accepts a risk or supplies evidence, so nobody has to read each step first.
ACTIONS = tuple(name for name, spec in SPECS.items() if spec.bulk is not BulkScope.NOT_ALLOWED)
# The lowest role for any bulk action. It can also cancel anyone's, as it can pause any adapter.
ROLE = Role.OPERATOR
SAME_RUN, ROLE_TOO_LOW, NOT_ASKED_FOR = "same_run", "forbidden", "rejected"


class BulkState(StrEnum):
    PREVIEWING = auto()  # Its steps are still being stored.
    EXPIRED = auto()  # It was never confirmed or is past retention, and is being deleted.
    PREVIEWED = auto()
    RUNNING = auto()
    INTERRUPTED = auto()  # An earlier release left it half done. It waits for its author.
    FINISHED = auto()
    CANCELLED = auto()
    REFUSED = auto()  # Its author lost the role while it ran.


INCOMPLETE = (BulkState.PREVIEWING, BulkState.EXPIRED)
SHOWN = tuple(state for state in BulkState if state not in INCOMPLETE)
AWAITS_AUTHOR = (BulkState.PREVIEWED, BulkState.INTERRUPTED)
OPEN = (*AWAITS_AUTHOR, BulkState.RUNNING)


@dataclass(frozen=True)
class Choice:
    included: bool
    reason: Reason | str


def role_for(action: ActionName) -> Role:
    return max(ROLE, SPECS[action].role, key=ROLE_RANK.__getitem__)


def needs_reason(action: ActionName) -> bool:
    return REASON in SPECS[action].fields


def rests_on_definitions(action: ActionName) -> bool:
    """Tell whether a preview holds only until the definitions change.

    An admin's action is a decision about their rules and tests, which no step's revision covers.
    """
    return SPECS[action].role is Role.ADMIN


def accepts_a_risk(action: ActionName) -> bool:
    """Tell whether a person must review each step, so that no bulk action may submit this."""
    return SPECS[action].friction is Friction.REVIEW


def may_carry_out(actor: Actor, author: str, role: Role) -> bool:
    """Allow only the person who saw the preview, and only while they have the role."""
    return actor.name == author and actor.is_at_least(role)


def may_cancel(actor: Actor, state: BulkState) -> bool:
    return state in OPEN and actor.is_at_least(ROLE)


def choose(
    ctx: StepContext,
    actor: Actor,
    action: ActionName,
    runs_included: Container[str],
    asked_states: Collection[str],
) -> Choice:
    """Include a step only if this person could take the action on that step on its own.

    `asked_states` are the states that the bulk action's filter names.
    """
    assert action in ACTIONS
    if SPECS[action].bulk is BulkScope.EACH_RUN and ctx.run.id in runs_included:
        return Choice(False, SAME_RUN)  # The run's first command would make this one stale.
    found = step_actions(ctx)[action]
    if found.available and not actor.is_at_least(found.role):
        return Choice(False, ROLE_TOO_LOW)
    is_retry = found.available and action is ActionName.RETRY
    if is_retry and ctx.step.state in retried_only_singly(asked_states):
        return Choice(False, NOT_ASKED_FOR)
    return Choice(found.available, found.why)
