"""Supports a reverse proxy. Scheme, host and prefix come from a setting, never from a header."""

from collections.abc import Collection, Iterable
from ipaddress import ip_address
from urllib.parse import urlsplit
from wsgiref.types import StartResponse, WSGIEnvironment

from flask import Flask

from app.web.server_settings import Network


def use_public_url(app: Flask, public_url: str) -> None:
    public, inner = urlsplit(public_url), app.wsgi_app
    prefix = public.path.rstrip("/")

    def rewritten(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        path = environ.get("PATH_INFO", "")
        # Some proxies pass the prefix on, and some strip it.
        if path == prefix or path.startswith(f"{prefix}/"):
            environ["PATH_INFO"] = path.removeprefix(prefix) or "/"
        environ["SCRIPT_NAME"], environ["HTTP_HOST"] = prefix, public.netloc
        environ["wsgi.url_scheme"] = public.scheme
        return inner(environ, start_response)

    app.wsgi_app = rewritten  # type: ignore[method-assign]


def trust(app: Flask, proxies: Collection[Network]) -> None:
    """Take the client's address from X-Forwarded-For, as far as trusted proxies supplied it.

    The address is used to throttle sign-in attempts, and is recorded in the audit list.
    """
    inner = app.wsgi_app

    def resolved(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        hops = [*environ.get("HTTP_X_FORWARDED_FOR", "").split(","), environ["REMOTE_ADDR"]]
        # Werkzeug's ProxyFix only counts hops, so it would trust anyone who connects directly.
        for hop in reversed(hops):
            try:
                address = ip_address(hop.strip().partition("%")[0])
            except ValueError:
                break
            address = getattr(address, "ipv4_mapped", None) or address
            environ["REMOTE_ADDR"] = str(address)
            if not any(address in network for network in proxies):
                break
        return inner(environ, start_response)

    app.wsgi_app = resolved  # type: ignore[method-assign]
