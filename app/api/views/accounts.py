"""Endpoints with which admins manage accounts, invitations and tokens.

A password, a token and an invitation travel only in bodies, since addresses are logged.
"""

from flask import request

from app.api import passwords
from app.api.context import LOCAL_ACTOR, Blueprint, actor, bearer_token, engine
from app.api.projections.accounts import account_views, token_views
from app.api.schemas import accounts as schemas
from app.engine.commands import accounts as commands
from app.engine.commands import controls
from app.policy.access import MANAGES_ACCOUNTS
from app.policy.model.enums import Role
from app.storage.accounts import accounts
from app.storage.runtime import notices
from app.values import Json

blueprint = Blueprint("accounts", __name__, description="Accounts, invitations and tokens.")
_USUAL_CONSOLE = "http://127.0.0.1:8420"


@blueprint.before_request
def _require_an_admin() -> None:
    actor(MANAGES_ACCOUNTS)  # Checked here, so that no route can forget it.


@blueprint.get("/accounts")
@blueprint.response(200, schemas.Accounts)
def index() -> Json:
    """List accounts by name, with those that have only tokens."""
    with engine().read_only() as uow:
        return {"items": account_views(uow, _admin().signed_in_as)}


@blueprint.post("/accounts")
@blueprint.arguments(schemas.NewAccount)
@blueprint.response(201, schemas.InvitedAccount)
def create(body: Json) -> Json:
    """Create an account that signs in, with a password or by an invitation."""
    name, role = body["name"], Role(body["role"])
    password_hash = passwords.hash_of(body["password"]) if "password" in body else None
    secret = commands.create(engine(), _admin(), name, role, password_hash)
    return {**_account(name), "link": secret and _link(secret)}


@blueprint.put("/accounts/<name>/role")
@blueprint.arguments(schemas.NewRole)
@blueprint.response(200, schemas.Account)
def set_role(body: Json, name: str) -> Json:
    """Change an account's role in the console. Its tokens keep their own."""
    commands.set_role(engine(), _admin(), name, Role(body["role"]))
    return _account(name)


@blueprint.put("/accounts/<name>/password")
@blueprint.arguments(schemas.NewPassword)
@blueprint.response(200, schemas.Account)
def set_password(body: Json, name: str) -> Json:
    """Set an account's password, and end its sign-ins."""
    commands.set_password(engine(), _admin(), name, passwords.hash_of(body["password"]))
    return _account(name)


@blueprint.post("/accounts/<name>/invitation")
@blueprint.response(201, schemas.InvitedAccount)
def invite(name: str) -> Json:
    """Make a link that sets the account's password once. It replaces the last one."""
    secret = commands.invite(engine(), _admin(), name)
    return {**_account(name), "link": _link(secret)}


@blueprint.delete("/accounts/<name>/invitation")
@blueprint.response(200, schemas.Account)
def cancel_invitation(name: str) -> Json:
    """Cancel the account's link, if it has one."""
    commands.cancel_invitation(engine(), _admin(), name)
    return _account(name)


@blueprint.put("/accounts/<name>/disabled")
@blueprint.response(200, schemas.Account)
def disable(name: str) -> Json:
    """End an account's sign-ins, refuse its tokens and hold back the writes of its runs."""
    return _set_disabled(name, True)


@blueprint.delete("/accounts/<name>/disabled")
@blueprint.response(200, schemas.Account)
def enable(name: str) -> Json:
    """Let a disabled account work again."""
    return _set_disabled(name, False)


@blueprint.get("/tokens")
@blueprint.response(200, schemas.Tokens)
def list_tokens() -> Json:
    """List tokens by their ids, oldest first."""
    with engine().read_only() as uow:
        return {"items": token_views(uow)}


@blueprint.post("/tokens")
@blueprint.arguments(schemas.NewToken)
@blueprint.response(201, schemas.CreatedToken)
def create_token(body: Json) -> Json:
    """Create a token, and its account if there is none. The token cannot be read again."""
    role = Role(body.pop("role"))
    token = commands.create_token(engine(), _admin(), role=role, **body)
    with engine().read_only() as uow:
        [view] = (each for each in token_views(uow) if each["id"] == accounts.id_of(token))
    return {**view, "token": token}


@blueprint.post("/token-revocations")
@blueprint.arguments(schemas.Revocation)
@blueprint.response(200, schemas.Revoked)
def revoke(body: Json) -> Json:
    """Revoke one token by its id, or all tokens of an account by its name."""
    return {"count": commands.revoke_tokens(engine(), _admin(), body["name_or_id"])}


def _admin() -> commands.Admin:
    is_local = LOCAL_ACTOR in request.environ
    return commands.Admin(actor().name, not is_local and bearer_token() is None, is_local)


def _account(name: str) -> Json:
    with engine().read_only() as uow:
        [view] = (it for it in account_views(uow, _admin().signed_in_as) if it["name"] == name)
    return view


def _set_disabled(name: str, disabled: bool) -> Json:
    accounts.check_name(name)
    admin = _admin()
    controls.set_disabled(engine(), name, disabled, admin.name, keeps_an_admin=not admin.is_local)
    return _account(name)


def _link(secret: str) -> str:
    """Put the secret in the fragment, which a browser sends to no server and so to no log."""
    base = request.url_root
    if _admin().is_local:
        with engine().store.read() as conn:
            base = notices.console_url(conn) or _USUAL_CONSOLE
    return f"{base.rstrip('/')}/invitation#{secret}"
