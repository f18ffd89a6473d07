"""Who may see and do what."""

from collections.abc import Sequence
from dataclasses import dataclass

from app.policy.run import Run
from app.policy.vocabulary import ActionName, Role

# Whoever is on call can stop writes. Letting them go on is an admin's decision.
PAUSES, RESUMES = Role.OPERATOR, Role.ADMIN
SIGN_IN_LASTS, LINK_LASTS, ATTEMPTS_COUNT_FOR = 12 * 3600.0, 24 * 3600.0, 15 * 60.0
PASSWORD_LENGTHS = range(12, 1025)
# The low limit is for a name and an address together, so that a stranger's few wrong guesses
# do not lock out whoever is on call.
_MOST_BY_BOTH, _MOST_BY_EITHER = 5, 50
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


def next_sign_in_at(
    failures: Sequence[tuple[str, str, float]], name: str, address: str
) -> float | None:
    """None if they may try now. `failures` are the recent names, addresses and times, in order."""
    limits = (
        ([at for who, where, at in failures if (who, where) == (name, address)], _MOST_BY_BOTH),
        ([at for who, _, at in failures if who == name], _MOST_BY_EITHER),
        ([at for _, where, at in failures if where == address], _MOST_BY_EITHER),
    )
    ends = [times[-most] + ATTEMPTS_COUNT_FOR for times, most in limits if len(times) >= most]
    return max(ends, default=None)
