"""Creates the first admin through a link that `serve` prints. There is no default password."""

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue
from sqlalchemy import Connection

from app.api import passwords
from app.api.context import engine
from app.engine.core.engine import Engine
from app.errors import CounterfoilError
from app.policy import sign_in
from app.policy.model.enums import Role
from app.storage.accounts import accounts, sign_ins
from app.web.sign_in import LinkSpent, admit, onward

blueprint = Blueprint("first_admin", __name__)


def first_admin_link(engine: Engine, base_url: str) -> str | None:
    with engine.store.write() as conn:
        if accounts.has_admin(conn):
            return None
        secret = sign_ins.add_link(conn, None, engine.clock() + sign_in.LINK_LASTS)
    return f"{base_url}/first-admin/{secret}"


@blueprint.get("/first-admin/<secret>")
def form(secret: str) -> str:
    with engine().store.read() as conn:
        _check(conn, secret)
    return _form({})


@blueprint.post("/first-admin/<secret>")
def create(secret: str) -> ResponseReturnValue:
    name, password = request.form.get("name", "").strip(), request.form.get("password", "")
    errors = {}
    with engine().store.read() as conn:
        _check(conn, secret)
        known = accounts.find(conn, name)
    if known and (known.password_hash or known.identity or known.disabled_at):
        errors["name"] = "This name is taken."
    try:
        accounts.check_name(name)
    except CounterfoilError as error:
        errors["name"] = str(error) if name else "Enter a name."
    try:
        password_hash = passwords.hash_of(password)
    except CounterfoilError as error:
        errors["password"] = str(error)
    if request.form.get("again") != password:
        errors["again"] = "The two passwords differ."
    if errors:
        return _form(errors), 422
    try:
        with engine().store.write() as conn:
            _check(conn, secret)
            sign_ins.use_up_link(conn, secret)
            accounts.set_role(conn, name, Role.ADMIN, engine().clock(), name)
            accounts.set_password(conn, name, password_hash, engine().clock(), name)
            admit(conn, name, "link")
    except accounts.NameTaken as error:
        return _form({"name": str(error)}), 422
    return onward()


def _check(conn: Connection, secret: str) -> None:
    is_live, owner = sign_ins.find_link(conn, secret, engine().clock())
    if not is_live or owner or accounts.has_admin(conn):
        raise LinkSpent


def _form(errors: dict[str, str]) -> str:
    return render_template("first_admin.html", errors=errors, least=sign_in.PASSWORD_LENGTHS[0])
