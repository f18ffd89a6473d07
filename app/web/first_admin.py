"""There is no default password: a first start prints a link that creates the admin."""

from flask import Blueprint, render_template, request
from flask.typing import ResponseReturnValue
from sqlalchemy import Connection

from app.api.context import engine
from app.engine.engine import Engine
from app.errors import CounterfoilError
from app.policy import access
from app.policy.vocabulary import Role
from app.storage import accounts, sign_ins
from app.web import passwords
from app.web.sign_in import LinkSpent, admit, onward

blueprint = Blueprint("first_admin", __name__)


def first_admin_link(engine: Engine, base_url: str) -> str | None:
    with engine.store.write() as link:
        if accounts.has_admin(link):
            return None
        secret = sign_ins.add_link(link, None, engine.clock() + access.LINK_LASTS)
    return f"{base_url}/first-admin/{secret}"


@blueprint.get("/first-admin/<secret>")
def form(secret: str) -> str:
    with engine().store.read() as link:
        _check(link, secret)
    return _form({})


@blueprint.post("/first-admin/<secret>")
def create(secret: str) -> ResponseReturnValue:
    name, password = request.form.get("name", "").strip(), request.form.get("password", "")
    errors = {}
    with engine().store.read() as link:
        _check(link, secret)
        known = accounts.find(link, name)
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
        with engine().store.write() as link:
            _check(link, secret)
            sign_ins.use_up_link(link, secret)
            accounts.set_role(link, name, Role.ADMIN, engine().clock(), name)
            accounts.set_password(link, name, password_hash, engine().clock(), name)
            admit(link, name, "link")
    except accounts.NameTaken as error:
        return _form({"name": str(error)}), 422
    return onward()


def _check(link: Connection, secret: str) -> None:
    is_live, owner = sign_ins.find_link(link, secret, engine().clock())
    if not is_live or owner or accounts.has_admin(link):
        raise LinkSpent


def _form(errors: dict[str, str]) -> str:
    return render_template("first_admin.html", errors=errors, least=access.PASSWORD_LENGTHS[0])
