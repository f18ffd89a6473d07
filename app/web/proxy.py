"""Serving behind a proxy. Scheme, host and prefix come from a setting, never from a header."""

from collections.abc import Iterable
from urllib.parse import urlsplit
from wsgiref.types import StartResponse, WSGIEnvironment

from flask import Flask
from werkzeug.middleware.proxy_fix import ProxyFix


def register(app: Flask, public_url: str) -> None:
    public = urlsplit(public_url)
    prefix = public.path.rstrip("/")
    # The visitor's address is used only to throttle sign-in attempts.
    inner = ProxyFix(app.wsgi_app, x_for=1, x_proto=0)

    def placed(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        path = environ.get("PATH_INFO", "")
        # Some proxies pass the prefix on, and some strip it.
        if path == prefix or path.startswith(f"{prefix}/"):
            environ["PATH_INFO"] = path.removeprefix(prefix) or "/"
        environ["SCRIPT_NAME"], environ["HTTP_HOST"] = prefix, public.netloc
        environ["wsgi.url_scheme"] = public.scheme
        return inner(environ, start_response)

    app.wsgi_app = placed  # type: ignore[method-assign]
