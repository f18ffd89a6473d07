"""The `user`, `token` and `audit` commands."""

import sys
from typing import TYPE_CHECKING, Any

import click

from app.cli.client import Client
from app.cli.filters import any_of, choice, paged, query_of
from app.cli.local import list_rows, local_name
from app.cli.options import Place, anywhere, located, output
from app.cli.output import formatting, printing
from app.errors import CounterfoilError
from app.policy.model.enums import Audited, Role

if TYPE_CHECKING:
    from app.engine.core.engine import Engine
    from app.storage.accounts.accounts import Account

_ROLES = choice(Role)
_HEADINGS = {
    "name": "NAME",
    "role": "ROLE",
    "created_at": "CREATED",
    "disabled_at": "DISABLED",
    "sign_in": "SIGN-IN",
}


@click.group()
def user() -> None:
    """Create and change the accounts that sign in to the console."""


@user.command()
@click.argument("name")
@click.option("--role", type=_ROLES, required=True)
@located("config", "database")
def create(place: Place, name: str, role: str) -> None:
    """Create an account. Its password is asked for, or read from standard input."""
    from app.storage.accounts import accounts

    accounts.check_name(name)
    engine, password_hash = place.engine(create=True), _new_password()
    with engine.store.write() as conn:
        known = accounts.find(conn, name)
        _check_is_local(known)
        if known and known.password_hash:
            raise CounterfoilError(f"{name} exists. See `user password` and `user role`.")
        accounts.set_role(conn, name, Role(role), engine.clock(), local_name())
        accounts.set_password(conn, name, password_hash, engine.clock(), local_name())
    is_disabled = known is not None and known.disabled_at is not None
    printing.line(f"Created {name} as {role}.{' It is still disabled.' * is_disabled}")


@user.command("list")
@output
@located("config", "database")
def index(place: Place, output: str) -> None:
    """List accounts, including those that have only tokens."""
    from app.storage.accounts import accounts

    with place.engine().store.read() as conn:
        found = accounts.list_accounts(conn)
    rows = ({**vars(each), "sign_in": _sign_in_method(each)} for each in found)
    list_rows(rows, _HEADINGS, output, role="(tokens only)")


@user.command()
@click.argument("name")
@located("config", "database")
def password(place: Place, name: str) -> None:
    """Set a new password, and sign the account out everywhere."""
    from app.storage.accounts import accounts, sign_ins

    engine = place.engine()
    _check_can_sign_in(engine, name)
    password_hash = _new_password()
    with engine.store.write() as conn:
        accounts.set_password(conn, name, password_hash, engine.clock(), local_name())
        sign_ins.forget_attempts(conn, name)
    printing.line(f"{name} has a new password, and is signed out everywhere.")


@user.command()
@click.argument("name")
@click.argument("role", type=_ROLES)
@located("config", "database")
def role(place: Place, name: str, role: str) -> None:
    """Change an account's role in the console. Its tokens keep their own."""
    from app.storage.accounts import accounts

    engine = place.engine()
    _check_can_sign_in(engine, name)
    with engine.store.write() as conn:
        accounts.set_role(conn, name, Role(role), engine.clock(), local_name())
    printing.line(f"{name} now has the role {role}.")


@user.command()
@click.argument("name")
@located("config", "database")
def disable(place: Place, name: str) -> None:
    """Disable an account, and block the writes of its runs."""
    _set_disabled(place, name, True)
    printing.line(f"{name} is disabled. The writes of their runs are held back.")


@user.command()
@click.argument("name")
@located("config", "database")
def enable(place: Place, name: str) -> None:
    """Let a disabled account work again."""
    _set_disabled(place, name, False)
    printing.line(f"{name} is enabled.")


def _set_disabled(place: Place, name: str, disabled: bool) -> None:
    from app.engine.commands import controls
    from app.storage.accounts import accounts

    accounts.check_name(name)
    controls.set_disabled(place.engine(), name, disabled, local_name())


def _check_can_sign_in(engine: "Engine", name: str) -> None:
    from app.storage.accounts import accounts

    with engine.store.read() as conn:
        found = accounts.find(conn, name)
    _check_is_local(found)
    if found is None or found.role is None:
        raise CounterfoilError(f"No account {name} can sign in. See `user create`.")


def _check_is_local(account: "Account | None") -> None:
    from app.policy.sign_in import may_have_password

    if account and not may_have_password(account.identity):
        raise CounterfoilError(
            f"{account.name} signs in through the provider, whose groups decide the role."
        )


def _sign_in_method(account: "Account") -> str | None:
    if account.identity:
        return "provider"
    return "password" if account.password_hash else None


def _new_password() -> str:
    """Read a new password and return its hash.

    It is never taken from an argument, which other users of the machine could read.
    """
    from app.web.passwords import hash_of

    if sys.stdin.isatty():
        return hash_of(
            click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)
        )
    return hash_of(sys.stdin.readline().rstrip("\r\n"))


@click.command()
@click.option("--kind", **any_of(Audited))
@click.option("--name", metavar="NAME", help="Who acted, or what was acted on.")
@click.option("--since", metavar="WHEN", help="A date, a time or how long ago, such as 2h.")
@click.option("--until", metavar="WHEN")
@paged
@output
@anywhere
def audit(place: Place, output: str, **wanted: Any) -> None:
    """List who signed in, and who changed what, newest first."""
    found = Client(place).call("GET", f"/audit?{query_of(wanted)}")
    if output == "json":
        printing.as_json(found)
        return
    rows = ((printing.moment(each["at"]), each["actor"], each["text"]) for each in found["items"])
    formatting.paginated(found, "entries", ("TIME", "BY", "WHAT"), rows)


_TOKEN_HEADINGS = {
    "id": "ID",
    "account": "NAME",
    "role": "ROLE",
    "created_at": "CREATED",
    "revoked_at": "REVOKED",
}


@click.group()
def token() -> None:
    """Create, list and revoke API tokens."""


@token.command("create")
@click.argument("name")
@click.option("--role", type=choice(Role), required=True)
@output
@located("config", "database")
def create_token(place: Place, name: str, role: str, output: str) -> None:
    """Print a new token for NAME. It cannot be shown again."""
    from app.storage.accounts import accounts

    accounts.check_name(name)
    engine = place.engine(create=True)
    with engine.store.write() as conn:
        made = accounts.create_token(conn, name, Role(role), engine.clock(), local_name())
    if output == "json":
        printing.as_json({"name": name, "role": role, "token": made})
    else:
        click.echo(made)


@token.command("list")
@output
@located("config", "database")
def list_tokens(place: Place, output: str) -> None:
    """List tokens by their ids."""
    from app.storage.accounts import accounts

    with place.engine().store.read() as conn:
        found = accounts.list_tokens(conn)
    list_rows(map(vars, found), _TOKEN_HEADINGS, output)


@token.command()
@click.argument("name_or_id")
@located("config", "database")
def revoke(place: Place, name_or_id: str) -> None:
    """Revoke one token by its id, or all tokens of an account."""
    from app.storage.accounts import accounts

    engine = place.engine()
    with engine.store.write() as conn:
        count = accounts.revoke_tokens(conn, name_or_id, engine.clock(), local_name())
    if not count:
        raise CounterfoilError(f"No live token has the name or the id {name_or_id}.")
    printing.line(f"Revoked {count}.")
