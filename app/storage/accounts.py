"""Accounts and their bearer tokens, each change audited. Only a token's digest is stored."""

import hashlib
import re
import secrets
from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from app.errors import CounterfoilError
from app.policy.access import Actor, lookalike_of
from app.policy.audit import Audited
from app.policy.trail import SYSTEM
from app.policy.vocabulary import Role
from app.storage import audit
from app.storage.conditions import restamp
from app.storage.statements import Prepared
from app.storage.tables import accounts, sign_in_links, sign_ins, tokens

_NAME = re.compile(r"[^\W_]([\w .@+'-]{0,98}\w)?")
_ID_LENGTH = 12
_HOLDER = Prepared(
    lambda _: (
        select(tokens.c.account, tokens.c.role)
        .join(accounts)
        .where(tokens.c.digest == bindparam("digest"))
        .where(tokens.c.revoked_at.is_(None), accounts.c.disabled_at.is_(None))
    )
)


@dataclass(frozen=True)
class Token:
    id: str  # The start of its digest.
    account: str
    role: str
    created_at: float
    revoked_at: float | None


@dataclass(frozen=True)
class Account:
    name: str
    created_at: float
    disabled_at: float | None
    role: str | None  # None if it has only tokens.
    password_hash: str | None
    identity: str | None = None  # The OpenID issuer and subject that it belongs to.


class NameTaken(CounterfoilError):
    def __init__(self, name: str, taken: str) -> None:
        super().__init__(
            f"The name {name} is too like {taken}, which is taken. Names must differ in more "
            "than case, spacing or the form of a letter."
        )


def is_name(name: str) -> bool:
    # Names stand as the source of events, beside those of Counterfoil itself.
    return _NAME.fullmatch(name) is not None and name.lower() != "counterfoil"


def check_name(name: str) -> None:
    if not is_name(name):
        raise CounterfoilError(
            "A name is 1 to 100 letters, digits, spaces and . _ @ + ' -, starts and ends with "
            "a letter or a digit, and is not `counterfoil`."
        )


def digest_of(secret: str) -> str:
    """A fast hash is enough for 256 random bits."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def create_token(link: Connection, name: str, role: Role, now: float, by: str = SYSTEM) -> str:
    token = f"cf_{secrets.token_urlsafe(32)}"
    digest = digest_of(token)
    _ensure(link, name, None, now, by)
    link.execute(insert(tokens).values(digest=digest, account=name, role=role, created_at=now))
    audit.add(link, now, Audited.TOKEN_CREATED, by, name, token=digest[:_ID_LENGTH], role=role)
    return token


def holder_of(link: Connection, token: str) -> Actor | None:
    rows = _HOLDER.rows(link, digest=digest_of(token))
    return next((Actor(account, Role(role)) for account, role in rows), None)


def list_tokens(link: Connection) -> list[Token]:
    rows = link.execute(select(tokens).order_by(tokens.c.created_at))
    return [Token(digest[:_ID_LENGTH], *rest) for digest, *rest in rows]


def revoke_tokens(link: Connection, name_or_id: str, now: float, by: str) -> int:
    chosen = tokens.c.account == name_or_id
    if len(name_or_id) == _ID_LENGTH:
        chosen |= tokens.c.digest.startswith(name_or_id, autoescape=True)
    revoking = update(tokens).where(chosen).filter_by(revoked_at=None).values(revoked_at=now)
    revoked = link.execute(revoking.returning(tokens.c.account, tokens.c.digest)).all()
    for name, digest in revoked:
        audit.add(link, now, Audited.TOKEN_REVOKED, by, name, token=digest[:_ID_LENGTH])
    return len(revoked)


def set_disabled(link: Connection, name: str, at: float | None) -> bool:
    changed = link.execute(update(accounts).filter_by(name=name).values(disabled_at=at)).rowcount
    if at is not None:
        _sign_out_everywhere(link, name)
    restamp(link)
    return changed > 0


def find(link: Connection, name: str) -> Account | None:
    row = link.execute(select(accounts).filter_by(name=name)).first() if is_name(name) else None
    return None if row is None else Account(*row)


def find_by_identity(link: Connection, identity: str) -> Account | None:
    row = link.execute(select(accounts).filter_by(identity=identity)).first()
    return None if row is None else Account(*row)


def list_accounts(link: Connection) -> list[Account]:
    return [Account(*row) for row in link.execute(select(accounts).order_by(accounts.c.name))]


def has_admin(link: Connection) -> bool:
    """One who has a way in. A disabled one counts: first starts do not come round again."""
    has_way_in = accounts.c.password_hash.is_not(None) | accounts.c.identity.is_not(None)
    found = select(accounts.c.name).filter_by(role=Role.ADMIN).where(has_way_in)
    return link.scalar(found.limit(1)) is not None


def create(
    link: Connection, name: str, role: Role | None, now: float, by: str, identity: str | None = None
) -> None:
    """Add an account. Raises `NameTaken` if another has this name, or one that reads like it."""
    if taken := lookalike_of(name, ["counterfoil", *link.scalars(select(accounts.c.name))]):
        raise NameTaken(name, taken)
    link.execute(insert(accounts).values(name=name, created_at=now, role=role, identity=identity))
    audit.add(link, now, Audited.ACCOUNT_CREATED, by, name, role=role, identity=identity)


def set_role(link: Connection, name: str, role: Role | None, now: float, by: str) -> None:
    """Creates the account if need be. Without a role, it is signed out everywhere."""
    _ensure(link, name, role, now, by)
    before = link.scalar(select(accounts.c.role).filter_by(name=name))
    if before != role:
        link.execute(update(accounts).filter_by(name=name).values(role=role))
        audit.add(link, now, Audited.ROLE_CHANGED, by, name, role=role, before=before)
    if role is None:
        _sign_out_everywhere(link, name)


def set_password(link: Connection, name: str, password_hash: str, now: float, by: str) -> None:
    link.execute(update(accounts).filter_by(name=name).values(password_hash=password_hash))
    audit.add(link, now, Audited.PASSWORD_SET, by, name)
    _sign_out_everywhere(link, name)


def _ensure(link: Connection, name: str, role: Role | None, now: float, by: str) -> None:
    # Earlier releases allowed names that read alike, so an exact name is not checked again.
    if link.scalar(select(accounts.c.name).filter_by(name=name)) is None:
        create(link, name, role, now, by)


def _sign_out_everywhere(link: Connection, name: str) -> None:
    for table in (sign_ins, sign_in_links):
        link.execute(delete(table).filter_by(account=name))
