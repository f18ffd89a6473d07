"""Serves the admins' pages of accounts and tokens, and the form for one's own password."""

from collections.abc import Mapping

from flask import Blueprint, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue

from app.api import passwords
from app.api.context import actor, engine
from app.errors import CounterfoilError
from app.policy.access import MANAGES_ACCOUNTS
from app.policy.accounts import Obstacle, obstacle_to_own_password
from app.policy.model.enums import Audited
from app.policy.sign_in import PASSWORD_LENGTHS, SIGN_IN_LASTS
from app.storage.accounts import accounts, audit, sign_ins
from app.web.sign_in import Throttled, count_attempt
from app.wording import accounts as words

blueprint = Blueprint("account_pages", __name__)


@blueprint.get("/accounts")
def index() -> str:
    actor(MANAGES_ACCOUNTS)
    return render_template("accounts.html", roles=words.ROLES, link_works=words.LINK_WORKS)


@blueprint.get("/tokens")
def tokens() -> str:
    actor(MANAGES_ACCOUNTS)
    return render_template("tokens.html", roles=words.ROLES)


@blueprint.get("/password")
def password() -> str:
    return _form({}, is_changed=session.pop("password_changed", False))


@blueprint.post("/password")
def change_password() -> ResponseReturnValue:
    """Change the password, and replace all of the account's sign-ins with a new one here."""
    name = actor().name
    if (errors := errors_in_new_password(request.form)) or _obstacle():
        return _form(errors), 422
    try:
        account = count_attempt(name)
    except Throttled as wait:
        return _form({"old": wait.detail}), wait.status, wait.headers
    old_hash = account.password_hash if account else None
    is_right = passwords.matches(old_hash, request.form.get("old", ""))
    new_hash = passwords.hash_of(request.form["password"]) if is_right else None
    with engine().store.write() as conn:
        now = engine().clock()
        # Hashing is slow, and an admin may have reset or disabled the account meanwhile.
        if new_hash and accounts.find(conn, name) == account:
            accounts.set_password(conn, name, new_hash, now, name)
            sign_ins.forget_attempts(conn, name)
            secret = sign_ins.begin(conn, name, now, SIGN_IN_LASTS)
        else:
            secret, address = None, request.remote_addr
            audit.add(conn, now, Audited.PASSWORD_CHANGE_REFUSED, name, name, address=address)
    if secret is None:
        return _form({"old": words.WRONG_OLD_PASSWORD}), 422
    # The CSRF token stays, so that this browser's other tabs go on working.
    session.update(sign_in=secret, password_changed=True)
    return redirect(url_for(".password"), 303)


def errors_in_new_password(form: Mapping[str, str]) -> dict[str, str]:
    try:
        passwords.check(form.get("password", ""))
    except CounterfoilError as error:
        return {"password": str(error)}
    return {} if form.get("again") == form["password"] else {"again": words.PASSWORDS_DIFFER}


def _obstacle() -> Obstacle | None:
    with engine().store.read() as conn:
        account = accounts.find(conn, actor().name)
    return obstacle_to_own_password(account) if account else Obstacle.NO_PASSWORD


def _form(errors: dict[str, str], is_changed: bool = False) -> str:
    shown = {"errors": errors, "is_changed": is_changed, "obstacle": _obstacle()}
    return render_template("password.html", least=PASSWORD_LENGTHS[0], **shown)
