"""What each role may see and do. The role that an action needs is in its `ActionSpec`."""

from app.policy.model.enums import Role
from app.policy.model.frozen import frozen
from app.policy.model.run import Run

# Whoever is on call can pause writes. Resuming them is an admin's decision.
PAUSES, RESUMES = Role.OPERATOR, Role.ADMIN
# The audit log shows who signs in from where, which an operator does not need to know.
AUDITS = Role.ADMIN
REVEALS = Role.ADMIN
ERASES = Role.ADMIN
MANAGES_ACCOUNTS = Role.ADMIN
ROLE_RANK = {role: rank for rank, role in enumerate(Role)}


@frozen
class Actor:
    name: str
    role: Role
    workflows: frozenset[str] | None = None  # Those that their token is limited to, if it is.
    # The digest of their token, if the transaction that serves them has yet to check it.
    unchecked_token: str | None = None

    def may_use(self, workflow: str) -> bool:
        return self.workflows is None or workflow in self.workflows

    def is_at_least(self, role: Role) -> bool:
        return ROLE_RANK[self.role] >= ROLE_RANK[role]

    @property
    def sees_evidence(self) -> bool:
        return self.is_at_least(Role.VIEWER)

    @property
    def may_change(self) -> bool:
        """Whether they may change anything at all. Each change also has its own check."""
        return self.role is not Role.VIEWER

    @property
    def sees_audit(self) -> bool:
        return self.is_at_least(AUDITS)

    @property
    def manages_accounts(self) -> bool:
        return self.is_at_least(MANAGES_ACCOUNTS)

    @property
    def may_reveal(self) -> bool:
        return self.is_at_least(REVEALS)


def may_see(actor: Actor, run: Run) -> bool:
    if actor.workflows is not None and run.workflow not in actor.workflows:
        return False
    return actor.sees_evidence or run.initiator == actor.name


def may_see_operation(actor: Actor, author: str) -> bool:
    return actor.sees_evidence or author == actor.name
