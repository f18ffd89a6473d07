"""Sign-ins, single-use links, invitations and failed attempts. Only a secret's digest is stored."""

import secrets

from sqlalchemy import ColumnElement, Connection, delete, insert, select

from app.policy.access import Actor
from app.policy.model.enums import Role
from app.storage.accounts.accounts import digest_of
from app.storage.tables import accounts, sign_in_attempts, sign_in_links, sign_ins, store


def signing_key(conn: Connection) -> str:
    key: str = conn.execute(select(store.c.signing_key)).scalar_one()
    return key


def begin(conn: Connection, name: str, now: float, lasts: float) -> str:
    secret = secrets.token_urlsafe(32)
    conn.execute(delete(sign_ins).where(sign_ins.c.expires_at <= now))
    conn.execute(
        insert(sign_ins).values(digest=digest_of(secret), account=name, expires_at=now + lasts)
    )
    return secret


def holder_of(conn: Connection, secret: str, now: float) -> Actor | None:
    found = select(accounts.c.name, accounts.c.role).join(sign_ins)
    found = found.where(sign_ins.c.digest == digest_of(secret), sign_ins.c.expires_at > now)
    found = found.where(accounts.c.disabled_at.is_(None), accounts.c.role.is_not(None))
    row = conn.execute(found).first()
    return None if row is None else Actor(row.name, Role(row.role))


def end(conn: Connection, secret: str) -> str | None:
    """End a sign-in, and return the name of its account."""
    ending = delete(sign_ins).filter_by(digest=digest_of(secret))
    name: str | None = conn.scalar(ending.returning(sign_ins.c.account))
    return name


def add_link(
    conn: Connection, name: str | None, expires_at: float, is_invitation: bool = False
) -> str:
    """Create a link that replaces the account's last one.

    With no name, it is for the first admin.
    """
    secret = secrets.token_urlsafe(32)
    conn.execute(delete(sign_in_links).filter_by(account=name))
    link = {"digest": digest_of(secret), "account": name, "expires_at": expires_at}
    conn.execute(insert(sign_in_links).values(**link, is_invitation=is_invitation))
    return secret


def find_link(conn: Connection, secret: str, now: float) -> tuple[bool, str | None]:
    """Return whether the link is still valid, and its account. An invitation is no such link."""
    found = select(sign_in_links.c.account).filter_by(digest=digest_of(secret))
    found = found.where(sign_in_links.c.is_invitation.is_not(True))
    row = conn.execute(found.where(sign_in_links.c.expires_at > now)).first()
    return (False, None) if row is None else (True, row.account)


def invited_by(conn: Connection, secret: str, now: float) -> str | None:
    """Return the name of the account that this invitation is for, if it is still open."""
    found = select(sign_in_links.c.account).filter_by(digest=digest_of(secret))
    name: str | None = conn.scalar(found.where(_is_open_invitation(now)))
    return name


def invitations(conn: Connection, now: float) -> dict[str, float]:
    """Return when each open invitation expires, by the name of its account."""
    found = select(sign_in_links.c.account, sign_in_links.c.expires_at)
    rows = conn.execute(found.where(_is_open_invitation(now)))
    return {row.account: row.expires_at for row in rows}


def cancel_invitation(conn: Connection, name: str, now: float) -> bool:
    cancelling = delete(sign_in_links).filter_by(account=name).where(_is_open_invitation(now))
    return conn.execute(cancelling).rowcount > 0


def _is_open_invitation(now: float) -> ColumnElement[bool]:
    return sign_in_links.c.is_invitation.is_(True) & (sign_in_links.c.expires_at > now)


def use_up_link(conn: Connection, secret: str) -> None:
    conn.execute(delete(sign_in_links).filter_by(digest=digest_of(secret)))


def attempts_since(conn: Connection, since: float) -> list[tuple[str, str, float]]:
    """Return each attempt's hashed name, address and time, oldest first."""
    columns = sign_in_attempts.c
    found = select(columns.name, columns.address, columns.at).where(columns.at > since)
    return [(name, address, at) for name, address, at in conn.execute(found.order_by(columns.at))]


def add_attempt(conn: Connection, name: str, address: str, now: float, kept_for: float) -> None:
    # The name is hashed, since people type passwords into the name field.
    conn.execute(delete(sign_in_attempts).where(sign_in_attempts.c.at <= now - kept_for))
    conn.execute(insert(sign_in_attempts).values(name=digest_of(name), address=address, at=now))


def forget_attempts(conn: Connection, name: str) -> None:
    conn.execute(delete(sign_in_attempts).filter_by(name=digest_of(name)))
