"""Stores accounts and bearer tokens, and audits changes. Only a token's digest is stored."""

import hashlib
import re
import secrets
from collections.abc import Collection

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from app import values
from app.errors import CounterfoilError
from app.policy.access import Actor
from app.policy.accounts import Account, Token, has_expired
from app.policy.model.enums import Audited, Role
from app.policy.sign_in import lookalike_of
from app.step_stats import SYSTEM
from app.storage.accounts import audit
from app.storage.backends.statements import Prepared
from app.storage.runtime.global_state import restamp
from app.storage.tables import accounts, sign_in_links, sign_ins, tokens

_NAME = re.compile(r"[^\W_]([\w .@+'-]{0,98}\w)?")
_ID_LENGTH = 12
_HOLDER = Prepared(
    lambda _: (
        select(tokens.c.account, tokens.c.role, tokens.c.expires_at, tokens.c.workflows)
        .join(accounts)
        .where(tokens.c.digest == bindparam("digest"))
        .where(tokens.c.revoked_at.is_(None), accounts.c.disabled_at.is_(None))
    )
)


class NameTaken(CounterfoilError):
    def __init__(self, name: str, taken: str) -> None:
        super().__init__(
            f"The name {name} is too like {taken}, which is taken. Names must differ in more "
            "than case, spacing or the form of a letter."
        )


def is_name(name: str) -> bool:
    # A name is recorded as an event's source, so it must differ from Counterfoil's own.
    return _NAME.fullmatch(name) is not None and name.lower() != "counterfoil"


def check_name(name: str) -> None:
    if not is_name(name):
        raise CounterfoilError(
            "A name is 1 to 100 letters, digits, spaces and . _ @ + ' -, starts and ends with "
            "a letter or a digit, and is not counterfoil."
        )


def digest_of(secret: str) -> str:
    """Hash a token. A fast hash is enough for 256 random bits."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def id_of(token: str) -> str:
    return digest_of(token)[:_ID_LENGTH]


def create_token(
    conn: Connection,
    name: str,
    role: Role,
    now: float,
    by: str = SYSTEM,
    expires_at: float | None = None,
    workflows: Collection[str] | None = None,
    token: str | None = None,
) -> str:
    """Create a token and return it. Only the test server gives `token`, for its own stores."""
    token = token or f"cf_{secrets.token_urlsafe(32)}"
    names = None if workflows is None else sorted({*workflows})
    _ensure(conn, name, None, now, by)
    row = {"digest": digest_of(token), "account": name, "role": role, "created_at": now}
    stored = None if names is None else values.text(names)
    conn.execute(insert(tokens).values(**row, expires_at=expires_at, workflows=stored))
    limits = {"expires_at": expires_at and values.timestamp(expires_at), "workflows": names}
    audit.add(conn, now, Audited.TOKEN_CREATED, by, name, token=id_of(token), role=role, **limits)
    return token


def holder_of(conn: Connection, digest: str, now: float) -> Actor | None:
    """Return the holder of the token with this digest, if that token is valid."""
    for account, role, expires_at, workflows in _HOLDER.rows(conn, digest=digest):
        if not has_expired(expires_at, now):
            return Actor(account, Role(role), _workflows(workflows))
    return None


def list_tokens(conn: Connection) -> list[Token]:
    rows = conn.execute(select(tokens).order_by(tokens.c.created_at, tokens.c.digest))
    return [
        Token(digest[:_ID_LENGTH], account, role, created, revoked, expires, _workflows(workflows))
        for digest, account, role, created, revoked, expires, workflows in rows
    ]


def revoke_tokens(conn: Connection, name_or_id: str, now: float, by: str) -> int:
    chosen = tokens.c.account == name_or_id
    if len(name_or_id) == _ID_LENGTH:
        chosen |= tokens.c.digest.startswith(name_or_id, autoescape=True)
    revoking = update(tokens).where(chosen).filter_by(revoked_at=None).values(revoked_at=now)
    revoked = conn.execute(revoking.returning(tokens.c.account, tokens.c.digest)).all()
    for name, digest in revoked:
        audit.add(conn, now, Audited.TOKEN_REVOKED, by, name, token=digest[:_ID_LENGTH])
    return len(revoked)


def set_disabled(conn: Connection, name: str, at: float | None) -> bool:
    changed = conn.execute(update(accounts).filter_by(name=name).values(disabled_at=at)).rowcount
    if at is not None:
        _sign_out_everywhere(conn, name)
    restamp(conn)
    return changed > 0


def find(conn: Connection, name: str) -> Account | None:
    row = conn.execute(select(accounts).filter_by(name=name)).first() if is_name(name) else None
    return None if row is None else Account(*row)


def find_by_identity(conn: Connection, identity: str) -> Account | None:
    row = conn.execute(select(accounts).filter_by(identity=identity)).first()
    return None if row is None else Account(*row)


def list_accounts(conn: Connection) -> list[Account]:
    return [Account(*row) for row in conn.execute(select(accounts).order_by(accounts.c.name))]


def has_admin(conn: Connection) -> bool:
    """Return whether any admin has a password or a single sign-on identity.

    A disabled admin counts, so that the setup of the first admin is never offered again.
    """
    has_way_in = accounts.c.password_hash.is_not(None) | accounts.c.identity.is_not(None)
    found = select(accounts.c.name).filter_by(role=Role.ADMIN).where(has_way_in)
    return conn.scalar(found.limit(1)) is not None


def create(
    conn: Connection, name: str, role: Role | None, now: float, by: str, identity: str | None = None
) -> None:
    """Add an account. Raises `NameTaken` if another has this name, or one that reads like it."""
    if taken := lookalike_of(name, ["counterfoil", *conn.scalars(select(accounts.c.name))]):
        raise NameTaken(name, taken)
    conn.execute(insert(accounts).values(name=name, created_at=now, role=role, identity=identity))
    audit.add(conn, now, Audited.ACCOUNT_CREATED, by, name, role=role, identity=identity)


def set_role(conn: Connection, name: str, role: Role | None, now: float, by: str) -> None:
    """Set the role, and create the account if needed. Removing the role ends its sign-ins."""
    _ensure(conn, name, role, now, by)
    before = conn.scalar(select(accounts.c.role).filter_by(name=name))
    if before != role:
        conn.execute(update(accounts).filter_by(name=name).values(role=role))
        audit.add(conn, now, Audited.ROLE_CHANGED, by, name, role=role, before=before)
    if role is None:
        _sign_out_everywhere(conn, name)


def set_password(conn: Connection, name: str, password_hash: str, now: float, by: str) -> None:
    conn.execute(update(accounts).filter_by(name=name).values(password_hash=password_hash))
    audit.add(conn, now, Audited.PASSWORD_SET, by, name)
    _sign_out_everywhere(conn, name)


def _workflows(stored: str | None) -> frozenset[str] | None:
    return None if stored is None else frozenset(values.decode(stored))


def _ensure(conn: Connection, name: str, role: Role | None, now: float, by: str) -> None:
    # Earlier releases allowed names that read alike, so an exact name is not checked again.
    if conn.scalar(select(accounts.c.name).filter_by(name=name)) is None:
        create(conn, name, role, now, by)


def _sign_out_everywhere(conn: Connection, name: str) -> None:
    for table in (sign_ins, sign_in_links):
        conn.execute(delete(table).filter_by(account=name))
