"""The `user`, `token` and `audit` commands."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import click
from click.core import ParameterSource

from app.cli.client import Client, segment
from app.cli.filters import any_of, choice, paged, query_of
from app.cli.options import Place, anywhere, output
from app.cli.output import formatting, printing
from app.policy.model.enums import Audited, Role
from app.values import Json

_ROLES = choice(Role)
_HEADINGS = {
    "name": "NAME",
    "role": "ROLE",
    "created_at": "CREATED",
    "disabled_at": "DISABLED",
    "sign_in": "SIGN-IN",
    "invited_until": "INVITED UNTIL",
}
_TOKEN_HEADINGS = {
    "id": "ID",
    "account": "NAME",
    "role": "ROLE",
    "created_at": "CREATED",
    "revoked_at": "REVOKED",
    "expires_at": "EXPIRES",
    "workflows": "WORKFLOWS",
}


@click.group()
def user() -> None:
    """Create and change the accounts that sign in to the console."""


@user.command()
@click.argument("name")
@click.option("--role", type=_ROLES, required=True)
@click.option("--invite", is_flag=True, help="Print a link with which they choose the password.")
@anywhere
def create(place: Place, name: str, role: str, invite: bool) -> None:
    """Create an account. Its password is asked for, or read from standard input."""
    client = _client(place, create=True)
    password = {} if invite else {"password": _new_password()}
    made = client.call("POST", "/accounts", {"name": name, "role": role, **password})
    caveat = " It is still disabled." if made["disabled_at"] else ""
    printing.line(f"Created {name} as {role}.{caveat}", aside=invite)
    if invite:
        _print_link(made)


@user.command("list")
@output
@anywhere
def index(place: Place, output: str) -> None:
    """List accounts, including those that have only tokens."""
    _list(_client(place).call("GET", "/accounts"), _HEADINGS, output, role="(tokens only)")


@user.command()
@click.argument("name")
@click.option("--cancel", is_flag=True, help="End the account's link, and make no new one.")
@anywhere
def invite(place: Place, name: str, cancel: bool) -> None:
    """Print a link that sets the account's password once."""
    path = f"/accounts/{segment(name)}/invitation"
    if cancel:
        _client(place).call("DELETE", path)
        printing.line(f"{name} has no open link.")
    else:
        _print_link(_client(place).call("POST", path))


@user.command()
@click.argument("name")
@anywhere
def password(place: Place, name: str) -> None:
    """Set a new password, and sign the account out everywhere."""
    _client(place).call("PUT", f"/accounts/{segment(name)}/password", {"password": _new_password()})
    printing.line(f"{name} has a new password, and is signed out everywhere.")


@user.command()
@click.argument("name")
@click.argument("role", type=_ROLES)
@anywhere
def role(place: Place, name: str, role: str) -> None:
    """Change an account's role in the console. Its tokens keep their own."""
    _client(place).call("PUT", f"/accounts/{segment(name)}/role", {"role": role})
    printing.line(f"{name} now has the role {role}.")


@user.command()
@click.argument("name")
@anywhere
def disable(place: Place, name: str) -> None:
    """Disable an account, and block the writes of its runs."""
    _client(place).call("PUT", f"/accounts/{segment(name)}/disabled")
    printing.line(f"{name} is disabled. The writes of their runs are held back.")


@user.command()
@click.argument("name")
@anywhere
def enable(place: Place, name: str) -> None:
    """Let a disabled account work again."""
    _client(place).call("DELETE", f"/accounts/{segment(name)}/disabled")
    printing.line(f"{name} is enabled.")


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


@click.group()
def token() -> None:
    """Create, list and revoke API tokens."""


@token.command("create")
@click.argument("name")
@click.option("--role", type=_ROLES, required=True)
@click.option("--expires-in", metavar="DURATION", help="Such as 12h or 90d. Default: never.")
@click.option(
    "--workflow", multiple=True, metavar="NAME", help="Limit an initiator to it. May be repeated."
)
@output
@anywhere
def create_token(place: Place, output: str, workflow: tuple[str, ...], **wanted: Any) -> None:
    """Print a new token for NAME. It cannot be shown again."""
    body = {**wanted, "workflows": [*workflow] or None}
    made = _client(place, create=True).call("POST", "/tokens", body)
    if output == "json":
        printing.as_json({"name": made["account"], **made})
    else:
        click.echo(made["token"])


@token.command("list")
@output
@anywhere
def list_tokens(place: Place, output: str) -> None:
    """List tokens by their ids."""
    _list(_client(place).call("GET", "/tokens"), _TOKEN_HEADINGS, output)


@token.command()
@click.argument("name_or_id")
@anywhere
def revoke(place: Place, name_or_id: str) -> None:
    """Revoke one token by its id, or all tokens of an account."""
    done = _client(place).call("POST", "/token-revocations", {"name_or_id": name_or_id})
    printing.line(f"Revoked {done['count']}.")


def _client(place: Place, create: bool = False) -> Client:
    """Return a client for the server, or for the database.

    A shell often sets COUNTERFOIL_URL and then makes its token on the database. So the variable,
    unlike the flag, chooses the server only when there is a token and no store at hand.
    """
    is_flag = click.get_current_context().get_parameter_source("url") is ParameterSource.COMMANDLINE
    has_store = isinstance(place.store, str) or place.store.exists()
    if place.url and not is_flag and (has_store or not place.token):
        note = "Using the database, and not COUNTERFOIL_URL. For a server, give --url."
        printing.line(note, aside=True)
        place = replace(place, url=None)
    return Client(place, create=create, defines=False)


def _new_password() -> str:
    """Read a password. It is never an argument, which other users of the machine could read."""
    if sys.stdin.isatty():
        return str(click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
    return sys.stdin.readline().rstrip("\r\n")


def _print_link(account: Json) -> None:
    until = printing.moment(account["invited_until"])
    printing.line(f"This link sets the password of {account['name']} once, until {until}.", True)
    click.echo(account["link"])


def _list(found: Json, headings: Mapping[str, str], style: str, **blanks: str) -> None:
    """Print the fields that `headings` names. A table shows `blanks` where JSON has null."""

    def cell(name: str, value: Any) -> Any:
        return ", ".join(value) if isinstance(value, list) else value or blanks.get(name)

    items = [{name: each[name] for name in headings} for each in found["items"]]
    if style == "json":
        printing.as_json({"items": items})
    else:
        printing.table([*headings.values()], ([*map(cell, it, it.values())] for it in items))
