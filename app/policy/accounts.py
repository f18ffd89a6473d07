"""Decides which changes to accounts and tokens are allowed."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import IntEnum, StrEnum, auto

from app.policy.model.enums import Role
from app.policy.sign_in import may_have_password


@dataclass(frozen=True)
class Account:
    name: str
    created_at: float
    disabled_at: float | None
    role: str | None  # None if it has only tokens.
    password_hash: str | None
    identity: str | None = None  # The OpenID issuer and subject that it belongs to.

    @property
    def is_admin_who_can_sign_in(self) -> bool:
        """An invitation does not count, since it may never be accepted."""
        has_credentials = bool(self.password_hash or self.identity)
        return self.role == Role.ADMIN and self.disabled_at is None and has_credentials


@dataclass(frozen=True)
class Token:
    id: str  # The start of its digest.
    account: str
    role: str
    created_at: float
    revoked_at: float | None
    expires_at: float | None
    workflows: frozenset[str] | None  # None if it is not limited.

    def is_live(self, now: float) -> bool:
        return self.revoked_at is None and not has_expired(self.expires_at, now)


class Change(StrEnum):
    """What an admin can do to an existing account."""

    ROLE = auto()
    PASSWORD = auto()
    INVITE = auto()
    CANCEL_INVITATION = auto()
    DISABLE = auto()
    ENABLE = auto()


class Obstacle(StrEnum):
    """Why a change to an account or a token is refused."""

    EXISTS = auto()
    FROM_PROVIDER = auto()
    TOKENS_ONLY = auto()
    DISABLED = auto()
    OWN_PASSWORD = auto()
    NO_PASSWORD = auto()
    LAST_ADMIN = auto()
    LAST_ADMIN_TOKEN = auto()


class AdminAccess(IntEnum):
    """The best way in that any admin has, short of opening the database."""

    NONE = 0
    TOKEN = 1
    SIGN_IN = 2


def has_expired(expires_at: float | None, now: float) -> bool:
    return expires_at is not None and expires_at <= now


def may_be_limited(role: Role) -> bool:
    """Allow a limit to workflows only for an initiator's token.

    The other roles read and change what workflows share, such as adapters, breakers and statements.
    """
    return role is Role.INITIATOR


def obstacle_to_creating(known: Account | None, with_password: bool) -> Obstacle | None:
    """Return why a name cannot be given a sign-in. One that has only tokens can."""
    if known is None:
        return None
    if not may_have_password(known.identity):
        return Obstacle.FROM_PROVIDER
    if known.password_hash or (known.role and not with_password):
        return Obstacle.EXISTS
    return Obstacle.DISABLED if known.disabled_at is not None and not with_password else None


def obstacle_to(change: Change, account: Account, signed_in_as: str | None) -> Obstacle | None:
    """Return why an admin cannot make this change. `signed_in_as` is None for a token or a command.

    A browser that was left signed in must not be enough to replace its owner's password.
    """
    if change not in (Change.ROLE, Change.PASSWORD, Change.INVITE):
        return None
    if not may_have_password(account.identity):
        return Obstacle.FROM_PROVIDER
    if account.role is None:
        return Obstacle.TOKENS_ONLY
    if change is not Change.ROLE and account.name == signed_in_as and account.password_hash:
        return Obstacle.OWN_PASSWORD
    is_useless = change is Change.INVITE and account.disabled_at is not None
    return Obstacle.DISABLED if is_useless else None


def obstacle_to_own_password(account: Account) -> Obstacle | None:
    if not may_have_password(account.identity):
        return Obstacle.FROM_PROVIDER
    return None if account.password_hash else Obstacle.NO_PASSWORD


def accepts_invitations(is_copy: bool) -> bool:
    """A copy of a store cannot know which invitations were used or cancelled after it was made."""
    return not is_copy


def admin_access(accounts: Collection[Account], tokens: Iterable[Token], now: float) -> AdminAccess:
    if any(each.is_admin_who_can_sign_in for each in accounts):
        return AdminAccess.SIGN_IN
    enabled = {each.name for each in accounts if each.disabled_at is None}
    works = (it.role == Role.ADMIN and it.is_live(now) and it.account in enabled for it in tokens)
    return AdminAccess.TOKEN if any(works) else AdminAccess.NONE


def lockout(before: AdminAccess, after: AdminAccess) -> Obstacle | None:
    """Refuse a change that leaves admins with a worse way in than they had."""
    if after >= before:
        return None
    return Obstacle.LAST_ADMIN if before is AdminAccess.SIGN_IN else Obstacle.LAST_ADMIN_TOKEN


def last_admin(accounts: Iterable[Account]) -> str | None:
    """Return the name of the only admin who can sign in, if there is exactly one."""
    names = [each.name for each in accounts if each.is_admin_who_can_sign_in]
    return names[0] if len(names) == 1 else None


def changes_offered(
    account: Account, is_invited: bool, is_last_admin: bool, signed_in_as: str | None
) -> list[Change]:
    """List the changes that the console offers. It never asks an admin for another's password."""
    is_disabled = account.disabled_at is not None
    applies = {
        Change.ROLE: not is_last_admin,
        Change.INVITE: True,
        Change.CANCEL_INVITATION: is_invited,
        Change.DISABLE: not is_disabled and not is_last_admin,
        Change.ENABLE: is_disabled,
    }
    return [
        change
        for change, is_useful in applies.items()
        if is_useful and not obstacle_to(change, account, signed_in_as)
    ]
