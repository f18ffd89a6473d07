"""Refuses a request whose Host header is not an allowed name, to prevent DNS rebinding.

Another site can point its own name at this machine, and then read the responses. It cannot do that
with an IP address or with `localhost`, so those are always allowed.
"""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache
from ipaddress import ip_address
from wsgiref.types import StartResponse, WSGIEnvironment

from flask import Flask

from app.api.problems import Problem
from app.wording.refusals import UNEXPECTED_HOST, UNREADABLE_HOST

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9_][a-z0-9_.-]{0,252}))(?::[0-9]{1,5})?")


def register(app: Flask, names: Collection[str]) -> None:
    """Install the check. Call this last, so that it sees the header before `proxy` replaces it."""
    inner, allowed = app.wsgi_app, {"localhost", *map(name_in, names)}

    def checked(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        # Every browser sends the header. A load balancer's HTTP/1.0 probe may not.
        name = name_in(environ.get("HTTP_HOST", "localhost"))
        if name and (name in allowed or _is_address(name)):
            return inner(environ, start_response)
        detail = UNEXPECTED_HOST.format(name=name) if name else UNREADABLE_HOST
        with app.app_context():
            return Problem(400, "unexpected_host", detail).response()(environ, start_response)

    app.wsgi_app = checked  # type: ignore[method-assign]


def name_in(host: str) -> str | None:
    found = _HOST.fullmatch(host.lower())
    return (found[1] or found[2]).removesuffix(".") if found else None


@lru_cache(maxsize=16)
def _is_address(name: str) -> bool:
    try:
        ip_address(name)
    except ValueError:
        return False
    return True
