"""Create and change accounts, invitations and tokens. Each change is audited as it is made."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sqlalchemy import Connection

from app.definitions.suggestions import suggestion
from app.engine.core.copied_store import StoreHeld
from app.engine.core.engine import Engine
from app.engine.core.unit_of_work import UnitOfWork
from app.engine.errors import Forbidden, Invalid, NotFound
from app.errors import CounterfoilError
from app.policy import accounts as policy
from app.policy.access import Actor
from app.policy.accounts import Account, Change, Obstacle
from app.policy.model.enums import Audited, Role
from app.policy.sign_in import LINK_LASTS
from app.storage.accounts import accounts, audit, sign_ins
from app.wording import accounts as words


class ChangeRefused(CounterfoilError):
    code = "change_refused"


@dataclass(frozen=True)
class Admin:
    name: str
    is_signed_in: bool = False  # They use the console's cookie, and not a token.
    is_local: bool = False  # They opened the database, so they cannot be locked out.

    @property
    def signed_in_as(self) -> str | None:
        return self.name if self.is_signed_in else None


def create(
    engine: Engine, admin: Admin, name: str, role: Role, password_hash: str | None
) -> str | None:
    """Create an account. Without a password, return the secret of its invitation."""
    with engine.transaction(notify=False) as uow:
        known = accounts.find(uow.conn, name)
        _refuse(policy.obstacle_to_creating(known, password_hash is not None), name)
        try:
            accounts.set_role(uow.conn, name, role, uow.now, admin.name)
        except accounts.NameTaken as error:
            raise Invalid({"name": [str(error)]}) from None
        if password_hash is None:
            return _invite(uow, admin, name)
        accounts.set_password(uow.conn, name, password_hash, uow.now, admin.name)
        return None


def set_role(engine: Engine, admin: Admin, name: str, role: Role) -> None:
    with engine.transaction(notify=False) as uow, keeping_an_admin(uow, not admin.is_local):
        _allow(uow, admin, Change.ROLE, name)
        accounts.set_role(uow.conn, name, role, uow.now, admin.name)


def set_password(engine: Engine, admin: Admin, name: str, password_hash: str) -> None:
    with engine.transaction(notify=False) as uow:
        _allow(uow, admin, Change.PASSWORD, name)
        accounts.set_password(uow.conn, name, password_hash, uow.now, admin.name)
        sign_ins.forget_attempts(uow.conn, name)


def invite(engine: Engine, admin: Admin, name: str) -> str:
    """Return the secret of a new invitation, which replaces the account's last one."""
    with engine.transaction(notify=False) as uow:
        _allow(uow, admin, Change.INVITE, name)
        return _invite(uow, admin, name)


def cancel_invitation(engine: Engine, admin: Admin, name: str) -> None:
    with engine.transaction(notify=False) as uow:
        _allow(uow, admin, Change.CANCEL_INVITATION, name)
        if sign_ins.cancel_invitation(uow.conn, name, uow.now):
            audit.add(uow.conn, uow.now, Audited.INVITATION_CANCELLED, admin.name, name)


def invitee(uow: UnitOfWork, secret: str) -> Account | None:
    """Return the account whose password this invitation can set now."""
    if not policy.accepts_invitations(uow.stored_state.is_copy):
        return None
    name = sign_ins.invited_by(uow.conn, secret, uow.now)
    return accounts.find(uow.conn, name) if name else None


def accept(
    engine: Engine, secret: str, password_hash: str, admit: Callable[[Connection, str], None]
) -> bool:
    """Set the invited account's password and call `admit`, if the invitation is still open."""
    with engine.transaction(notify=False) as uow:
        if account := invitee(uow, secret):
            # This also ends the invitation, and every sign-in that the account had.
            accounts.set_password(uow.conn, account.name, password_hash, uow.now, account.name)
            admit(uow.conn, account.name)
    return account is not None


def create_token(
    engine: Engine,
    admin: Admin,
    name: str,
    role: Role,
    expires_in: float | None = None,
    workflows: Collection[str] | None = None,
) -> str:
    if workflows is not None and not policy.may_be_limited(role):
        raise Invalid({"workflows": [words.ONLY_INITIATORS]})
    with engine.transaction(notify=False) as uow:
        # A token may be made before the store has any definitions to check the names against.
        if workflows and uow.stored_state.definitions:
            known = uow.definitions.workflows
            if wrong := next((each for each in workflows if each not in known), None):
                message = f"There is no workflow {wrong}. {suggestion(wrong, known)}"
                raise Invalid({"workflows": [message]})
        expires_at = None if expires_in is None else uow.now + expires_in
        try:
            return accounts.create_token(
                uow.conn, name, role, uow.now, admin.name, expires_at, workflows
            )
        except accounts.NameTaken as error:
            raise Invalid({"name": [str(error)]}) from None


def revoke_tokens(engine: Engine, admin: Admin, name_or_id: str) -> int:
    with engine.transaction(notify=False) as uow, keeping_an_admin(uow, not admin.is_local):
        if count := accounts.revoke_tokens(uow.conn, name_or_id, uow.now, admin.name):
            return count
        # What was typed is not repeated, since it may be the token itself.
        raise NotFound("No live token has that name or id. See `token list`.")


@contextmanager
def keeping_an_admin(uow: UnitOfWork, applies: bool) -> Iterator[None]:
    """Raise, and so roll the transaction back, if the change in the block locks the admins out."""
    before = _admin_access(uow)
    yield
    if applies:
        _refuse(policy.lockout(before, _admin_access(uow)), "")


def require_workflows(actor: Actor, *workflows: str) -> None:
    """Refuse a token that is limited to other workflows, whether or not these exist."""
    if not all(map(actor.may_use, workflows)):
        raise Forbidden(words.limited_to(actor.workflows or ()))


def _admin_access(uow: UnitOfWork) -> policy.AdminAccess:
    found = accounts.list_accounts(uow.conn), accounts.list_tokens(uow.conn)
    return policy.admin_access(*found, uow.now)


def _allow(uow: UnitOfWork, admin: Admin, change: Change, name: str) -> None:
    if (account := accounts.find(uow.conn, name)) is None:
        raise NotFound(words.refusal(Obstacle.TOKENS_ONLY, name))
    _refuse(policy.obstacle_to(change, account, admin.signed_in_as), name)


def _invite(uow: UnitOfWork, admin: Admin, name: str) -> str:
    if not policy.accepts_invitations(uow.stored_state.is_copy):
        raise StoreHeld
    audit.add(uow.conn, uow.now, Audited.INVITED, admin.name, name)
    return sign_ins.add_link(uow.conn, name, uow.now + LINK_LASTS, is_invitation=True)


def _refuse(obstacle: Obstacle | None, name: str) -> None:
    if obstacle:
        raise ChangeRefused(words.refusal(obstacle, name))
