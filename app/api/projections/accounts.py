"""Accounts and tokens as the API shows them. No view has a password's hash or a whole digest."""

from app.engine.core.unit_of_work import UnitOfWork
from app.policy import accounts as policy
from app.policy.accounts import Account, Token
from app.storage.accounts import accounts, sign_ins
from app.values import Json
from app.wording import accounts as words


def account_views(uow: UnitOfWork, signed_in_as: str | None) -> list[Json]:
    found, invited = accounts.list_accounts(uow.conn), sign_ins.invitations(uow.conn, uow.now)
    last_admin = policy.last_admin(found)
    return [
        _account(each, invited.get(each.name), each.name == last_admin, signed_in_as)
        for each in found
    ]


def token_views(uow: UnitOfWork) -> list[Json]:
    disabled = {it.name for it in accounts.list_accounts(uow.conn) if it.disabled_at is not None}
    return [
        {
            **vars(each),
            "workflows": each.workflows and sorted(each.workflows),
            "state": _state(each, each.account in disabled, uow.now),
        }
        for each in accounts.list_tokens(uow.conn)
    ]


def _account(
    account: Account, invited_until: float | None, is_last_admin: bool, signed_in_as: str | None
) -> Json:
    offered = policy.changes_offered(account, bool(invited_until), is_last_admin, signed_in_as)
    by_password = "password" if account.password_hash else None
    return {
        "name": account.name,
        "role": account.role,
        "created_at": account.created_at,
        "disabled_at": account.disabled_at,
        "sign_in": "provider" if account.identity else by_password,
        "invited_until": invited_until,
        "note": words.note_on(account, is_last_admin),
        "changes": [words.of_change(change, account) for change in offered],
    }


def _state(token: Token, is_disabled: bool, now: float) -> str:
    if token.is_live(now):
        return "account_disabled" if is_disabled else "active"
    return "expired" if token.revoked_at is None else "revoked"
