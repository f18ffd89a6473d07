"""Accounts and their bearer tokens. Only a token's digest is stored."""

import hashlib
import re
import secrets
from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, insert, select, update

from app.errors import CounterfoilError
from app.policy.access import Actor
from app.policy.vocabulary import Role
from app.storage.conditions import restamp
from app.storage.store import insert_new
from app.storage.tables import accounts, tokens

_NAME = re.compile(r"[^\W_]([\w .@+'-]{0,98}\w)?")
_ID_LENGTH = 12
_HOLDER = (
    select(tokens.c.account, tokens.c.role)
    .join(accounts)
    .where(tokens.c.digest == bindparam("digest"))
    .where(tokens.c.revoked_at.is_(None), accounts.c.disabled_at.is_(None))
)


@dataclass(frozen=True)
class Token:
    id: str  # The start of its digest.
    account: str
    role: str
    created_at: float
    revoked_at: float | None


def check_name(name: str) -> None:
    # Names stand as the source of events, beside those of Counterfoil itself.
    if not _NAME.fullmatch(name) or name.lower() == "counterfoil":
        raise CounterfoilError(
            "A name is 1 to 100 letters, digits, spaces and . _ @ + ' -, starts and ends with "
            "a letter or a digit, and is not `counterfoil`."
        )


def digest_of(secret: str) -> str:
    """A fast hash is enough for 256 random bits."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def create_token(link: Connection, name: str, role: Role, now: float) -> str:
    token = f"cf_{secrets.token_urlsafe(32)}"
    link.execute(insert_new(link, accounts), [{"name": name, "created_at": now}])
    link.execute(
        insert(tokens).values(digest=digest_of(token), account=name, role=role, created_at=now)
    )
    return token


def holder_of(link: Connection, token: str) -> Actor | None:
    row = link.execute(_HOLDER, {"digest": digest_of(token)}).first()
    return None if row is None else Actor(row.account, Role(row.role))


def list_tokens(link: Connection) -> list[Token]:
    rows = link.execute(select(tokens).order_by(tokens.c.created_at))
    return [Token(digest[:_ID_LENGTH], *rest) for digest, *rest in rows]


def revoke_tokens(link: Connection, name_or_id: str, now: float) -> int:
    chosen = tokens.c.account == name_or_id
    if len(name_or_id) == _ID_LENGTH:
        chosen |= tokens.c.digest.startswith(name_or_id, autoescape=True)
    revoking = update(tokens).where(chosen).filter_by(revoked_at=None).values(revoked_at=now)
    return link.execute(revoking).rowcount


def set_disabled(link: Connection, name: str, at: float | None) -> bool:
    changed = link.execute(update(accounts).filter_by(name=name).values(disabled_at=at)).rowcount
    restamp(link)
    return changed > 0
