"""Who may see and do what."""

from dataclasses import dataclass

from app.policy.model.enums import ActionName, Role
from app.policy.model.run import Run

# Whoever is on call can stop writes. Letting them go on is an admin's decision.
PAUSES, RESUMES = Role.OPERATOR, Role.ADMIN
# The audit list tells who signs in from where, which an operator has no need of.
AUDITS = Role.ADMIN
REVEALS = Role.ADMIN
ROLE_RANK = {role: rank for rank, role in enumerate(Role)}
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
        return ROLE_RANK[self.role] >= ROLE_RANK[role]

    @property
    def sees_evidence(self) -> bool:
        return self.is_at_least(Role.VIEWER)

    @property
    def may_change(self) -> bool:
        """Whether they may ask for any change at all. Each change has its own test besides."""
        return self.role is not Role.VIEWER

    @property
    def sees_audit(self) -> bool:
        return self.is_at_least(AUDITS)

    @property
    def may_reveal(self) -> bool:
        return self.is_at_least(REVEALS)


def role_for(action: ActionName) -> Role:
    return _NEEDS.get(action, Role.OPERATOR)


def may_see(actor: Actor, run: Run) -> bool:
    return actor.sees_evidence or run.initiator == actor.name


def may_take(actor: Actor, run: Run, action: ActionName) -> bool:
    if not actor.may_change:
        return False
    if action is ActionName.CONFIRM:
        return run.initiator == actor.name  # Nobody can mean it on the initiator's behalf.
    return may_see(actor, run) and actor.is_at_least(role_for(action))


def may_see_operation(actor: Actor, author: str) -> bool:
    return actor.sees_evidence or author == actor.name
