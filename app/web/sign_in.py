"""Sign-in and sign-out. The cookie holds only a secret, whose owner and expiry are in the store."""

import math
import re

from flask import Blueprint, Flask, g, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import Connection

from app.api import passwords
from app.api.context import engine
from app.api.problems import Problem
from app.engine.core.engine import Engine
from app.policy import sign_in
from app.policy.accounts import Account
from app.policy.model.enums import Audited, Role
from app.policy.sign_in import Barred
from app.step_stats import SYSTEM
from app.storage.accounts import accounts, audit, sign_ins
from app.web.protection import has_bearer_token
from app.wording import refusals as words

blueprint = Blueprint("sign_in", __name__)
_OWN_PATH = re.compile(r"/(?![/\\])[!-~]*")


class LinkSpent(Problem):
    def __init__(self) -> None:
        super().__init__(410, "link_spent", words.LINK_SPENT)


class Throttled(Problem):
    def __init__(self, seconds: float) -> None:
        super().__init__(429, "throttled", words.too_many_attempts(seconds))
        self.headers = {"Retry-After": str(math.ceil(seconds))}


def register(app: Flask) -> None:
    app.register_blueprint(blueprint)
    app.before_request(_ask_to_sign_in)
    app.config["CONSOLE_SIGN_IN"] = True


def single_use_link(engine: Engine, base_url: str, name: str, role: Role) -> str:
    """Return a link that signs a person in once. Create the account, or give it the role."""
    accounts.check_name(name)
    with engine.store.write() as conn:
        accounts.set_role(conn, name, role, engine.clock(), SYSTEM)
        audit.add(conn, engine.clock(), Audited.SIGN_IN_LINK_MADE, SYSTEM, name)
        secret = sign_ins.add_link(conn, name, engine.clock() + sign_in.LINK_LASTS)
    return f"{base_url.rstrip('/')}/sign-in/{secret}"


def identify() -> None:
    """Set `g.actor` from the cookie.

    It reads the store on every request, so that a disabled account stops working at once.
    """
    if request.blueprint == "assets" or has_bearer_token() or "sign_in" not in session:
        return
    with engine().store.read() as conn:
        if found := sign_ins.holder_of(conn, session["sign_in"], engine().clock()):
            g.actor = found


def admit(conn: Connection, name: str, way: str) -> None:
    """Sign the account in. If the transaction fails, the cookie's secret belongs to nobody."""
    now = engine().clock()
    sign_ins.end(conn, session.get("sign_in", ""))
    sign_ins.forget_attempts(conn, name)
    audit.add(conn, now, Audited.SIGNED_IN, name, name, way=way, address=request.remote_addr)
    session.clear()
    session["sign_in"] = sign_ins.begin(conn, name, now, sign_in.SIGN_IN_LASTS)


def refuse(conn: Connection, name: str | None, way: str, why: Barred, **detail: str) -> None:
    about = {"way": way, "why": why, "address": request.remote_addr, **detail}
    audit.add(conn, engine().clock(), Audited.SIGN_IN_REFUSED, None, name, **about)


def count_attempt(name: str) -> Account | None:
    """Count a guess at this name's password, and return its account. Raises `Throttled`.

    The guess is counted before it is checked, so that concurrent ones cannot exceed the limit.
    """
    address = request.remote_addr or ""
    with engine().store.write() as conn:
        now = engine().clock()
        failures = sign_ins.attempts_since(conn, now - sign_in.ATTEMPTS_COUNT_FOR)
        if until := sign_in.next_sign_in_at(failures, accounts.digest_of(name), address):
            raise Throttled(until - now)
        sign_ins.add_attempt(conn, name, address, now, sign_in.ATTEMPTS_COUNT_FOR)
        return accounts.find(conn, name)


def with_password(name: str, password: str) -> bool:
    """Sign the account in if this is its password. Raises `Throttled`."""
    account = count_attempt(name)
    is_right = passwords.matches(account.password_hash if account else None, password)
    with engine().store.write() as conn:
        # The check is slow, and a password that was replaced meanwhile must let nobody in.
        is_right = is_right and accounts.find(conn, name) == account
        is_disabled = account is not None and account.disabled_at is not None
        if barred := sign_in.bars_password(account is not None, is_disabled, is_right):
            # An unknown name is not recorded, since people type passwords into that field.
            refuse(conn, name if account else None, "password", barred)
        else:
            admit(conn, name, "password")
    return not barred


def onward(wanted: str | None = None) -> ResponseReturnValue:
    wanted = wanted or request.args.get("next", "")
    is_ours = _OWN_PATH.fullmatch(wanted)
    return redirect(request.script_root + wanted if is_ours else url_for("pages.home"), 303)


@blueprint.get("/sign-in")
def form() -> ResponseReturnValue:
    return onward() if "actor" in g else _form()


@blueprint.post("/sign-in")
def submit() -> ResponseReturnValue:
    try:
        if with_password(request.form.get("name", "").strip(), request.form.get("password", "")):
            return onward()
    except Throttled as wait:
        return _form(wait.detail), wait.status, wait.headers
    return _form(words.WRONG_PASSWORD), 422


@blueprint.get("/sign-in/<secret>")
def by_link(secret: str) -> ResponseReturnValue:
    if request.method == "HEAD":
        return ""  # A link checker must not use it up.
    with engine().store.write() as conn:
        _, name = sign_ins.find_link(conn, secret, engine().clock())
        if name:
            sign_ins.use_up_link(conn, secret)
            admit(conn, name, "link")
    if name or "actor" in g:
        return onward()
    raise LinkSpent


@blueprint.post("/sign-out")
def sign_out() -> ResponseReturnValue:
    with engine().store.write() as conn:
        if name := sign_ins.end(conn, session.get("sign_in", "")):
            audit.add(conn, engine().clock(), Audited.SIGNED_OUT, name, name)
    session.clear()
    return redirect(url_for(".form"), 303)


def _ask_to_sign_in() -> ResponseReturnValue | None:
    """Send a visitor to the form from any blueprint of pages, which is one named `*pages`."""
    if not (request.blueprint or "").endswith("pages") or "actor" in g:
        return None
    wanted = request.full_path.rstrip("?")
    return redirect(url_for("sign_in.form", next=None if wanted == "/" else wanted), 303)


def _form(error: str | None = None) -> str:
    with engine().store.read() as conn:
        has_admin = accounts.has_admin(conn)
    errors = {"name": error} if error else {}
    return render_template("sign_in.html", errors=errors, has_admin=has_admin)
