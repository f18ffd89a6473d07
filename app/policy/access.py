"""Who may see and do what."""

from dataclasses import dataclass

from app.policy.run import Run
from app.policy.vocabulary import ActionName, Role

# Whoever is on call can stop writes. Letting them go on is an admin's decision.
PAUSES, RESUMES = Role.OPERATOR, Role.ADMIN
_RANK = {role: rank for rank, role in enumerate(Role)}
_NEEDS = {
    **dict.fromkeys((ActionName.CONFIRM, ActionName.REVISE, ActionName.STOP), Role.INITIATOR),
    **dict.fromkeys(
        (
            ActionName.APPROVE,
            ActionName.RISK_DUPLICATE,
            ActionName.ACCEPT_UNCERTAINTY,
            ActionName.WAIVE,
        ),
        Role.ADMIN,
    ),
}


@dataclass(frozen=True)
class Actor:
    name: str
    role: Role

    def is_at_least(self, role: Role) -> bool:
        return _RANK[self.role] >= _RANK[role]

    @property
    def sees_evidence(self) -> bool:
        return self.is_at_least(Role.OPERATOR)


def role_for(action: ActionName) -> Role:
    return _NEEDS.get(action, Role.OPERATOR)


def may_see(actor: Actor, run: Run) -> bool:
    return actor.sees_evidence or run.initiator == actor.name


def may_take(actor: Actor, run: Run, action: ActionName) -> bool:
    if action is ActionName.CONFIRM:
        return run.initiator == actor.name  # Nobody can mean it on the initiator's behalf.
    return may_see(actor, run) and actor.is_at_least(role_for(action))


def may_see_operation(actor: Actor, author: str) -> bool:
    return actor.sees_evidence or author == actor.name
