"""The options of `serve` for its public URL, host names, proxies, sign-in and capacity."""

import functools
import os
import re
from ipaddress import ip_network
from typing import Any
from urllib.parse import urlsplit

import click

from app.cli.options import Span, View
from app.policy.model.enums import Role
from app.web.server_settings import Network, Provider, ServerSettings

_URL = re.compile(r"https?://([A-Za-z0-9._-]+|\[[0-9A-Fa-f:]+\])(:\d{1,5})?(/[A-Za-z0-9._~-]+)*/?")
_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9._-]{0,252}(:\d{1,5})?")
_THIS_MACHINE = (ip_network("127.0.0.0/8"), ip_network("::1"))
_SECRET = "COUNTERFOIL_OIDC_CLIENT_SECRET"


def _url(text: str) -> str:
    if not _URL.fullmatch(text):
        raise ValueError("Write it like https://ops.example.com/recovery.")
    return text


def _issuer(text: str) -> str:
    parts = urlsplit(text)
    is_local = parts.scheme == "http" and parts.hostname in ("localhost", "127.0.0.1", "::1")
    if not (parts.hostname and (parts.scheme == "https" or is_local)):
        raise ValueError("Write it like https://id.example.com. Only this machine may use http.")
    return text


def _host(text: str) -> str:
    if not _NAME.fullmatch(text):
        raise ValueError(f"Give one whole name, such as ops.example.com, and not {text!r}.")
    return text


class _Grant(click.ParamType):  # type: ignore[type-arg]
    name = "ROLE=GROUP"

    def split_envvar_value(self, rv: str) -> list[str]:
        """Split at semicolons, since the name of a group may hold spaces and commas."""
        return [grant for grant in rv.split(";") if grant.strip()]

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> tuple[Role, str]:
        role, _, group = (part.strip() for part in value.partition("="))
        if role not in tuple(Role) or not group:
            self.fail(f"Write ROLE=GROUP, where ROLE is one of {', '.join(Role)}.", param, ctx)
        return Role(role), group


_OPTIONS: dict[str, dict[str, Any]] = {
    "public-url": {
        "type": _url,
        "metavar": "URL",
        "help": "Where browsers reach the console through a proxy, with any path prefix.",
    },
    "allow-host": {
        "type": _host,
        "metavar": "NAME",
        "multiple": True,
        "help": "A name to answer to, besides localhost, IP addresses and the public URL's.",
    },
    "trusted-proxy": {
        "type": ip_network,
        "metavar": "NETWORK",
        "multiple": True,
        "help": "Trust X-Forwarded-For from here. Default: this machine, with --public-url.",
    },
    "web-processes": {
        "type": click.IntRange(1, 64),
        "help": "How many processes answer requests. Default: one for every two cores, up to 4.",
    },
    "web-threads": {
        "type": click.IntRange(1, 256),
        "default": ServerSettings.threads,
        "help": "How many requests each of them works on at once.",
    },
    "web-timeout": {
        "type": Span(1),
        "default": f"{ServerSettings.timeout:g}s",
        "help": "How long a caller may stall while it sends a request or reads an answer.",
    },
    "oidc-issuer": {"type": _issuer, "metavar": "URL", "help": "An OpenID Connect provider."},
    "oidc-client-id": {"help": f"Its secret is read from {_SECRET}, or {_SECRET}_FILE."},
    "oidc-role": {"type": _Grant(), "multiple": True, "help": "Gives a role to a group."},
    "oidc-scope": {"default": Provider.scope},
    "oidc-name-claim": {"default": Provider.name_claim},
    "oidc-groups-claim": {"default": Provider.groups_claim},
    "oidc-trust-addresses": {
        "is_flag": True,
        "help": "Treat an email address as verified unless the provider says otherwise.",
    },
}


def with_server_settings(command: View) -> View:
    """Add the options to a command, and pass them to it as `server_settings`."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        given = {name: arguments.pop(name.replace("-", "_")) for name in _OPTIONS}
        command(server_settings=_server_settings(given), **arguments)

    wrapped: View = run
    for name, options in reversed(_OPTIONS.items()):
        variable = f"COUNTERFOIL_{name.upper().replace('-', '_')}"
        wrapped = click.option(f"--{name}", envvar=variable, show_envvar=True, **options)(wrapped)
    return wrapped


def _server_settings(given: dict[str, Any]) -> ServerSettings:
    hosts, url = given["allow-host"], given["public-url"]
    proxies: tuple[Network, ...] = given["trusted-proxy"]
    if url:
        hosts, proxies = (*hosts, urlsplit(url).netloc), proxies or _THIS_MACHINE
    return ServerSettings(
        url.rstrip("/") if url else None,
        hosts,
        proxies,
        _provider(given),
        given["web-processes"],
        given["web-threads"],
        given["web-timeout"],
    )


def _provider(given: dict[str, Any]) -> Provider | None:
    needed = ("oidc-issuer", "oidc-client-id", "oidc-role")
    missing = [f"--{name}" for name in needed if not given[name]]
    if len(missing) == len(needed):
        return None
    if missing:
        raise click.UsageError(f"Single sign-on also needs {' and '.join(missing)}.")
    from app.adapters.settings import read_secret

    secret = read_secret(_SECRET, os.environ)
    if not secret and os.environ.get(f"{_SECRET}_FILE"):
        raise click.UsageError(f"{_SECRET}_FILE names no readable file with a secret in it.")
    grants = given["oidc-role"]
    return Provider(
        given["oidc-issuer"],
        given["oidc-client-id"],
        secret or None,
        {role: [group for granted, group in grants if granted is role] for role in Role},
        " ".join(dict.fromkeys(["openid", *given["oidc-scope"].split()])),
        given["oidc-name-claim"],
        given["oidc-groups-claim"],
        given["oidc-trust-addresses"],
    )
