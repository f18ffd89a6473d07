"""Sets up the session cookie, CSRF protection and the content security policy."""

import hashlib

from flask import Flask, Request, Response, request
from flask.sessions import SecureCookieSession, SecureCookieSessionInterface
from flask_wtf.csrf import ValidationError, generate_csrf, validate_csrf

from app.api.context import SAFE_METHODS, is_api
from app.api.problems import Problem
from app.api.views import callbacks
from app.wording.refusals import FORM_OUT_OF_DATE

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Opener-Policy": "same-origin",
}


class _Cookie(SecureCookieSessionInterface):
    def __init__(self, whole_host: bool) -> None:
        self._whole_host = whole_host

    def open_session(self, app: Flask, request: Request) -> SecureCookieSession | None:
        return None if has_bearer_token() else super().open_session(app, request)

    def get_cookie_name(self, app: Flask) -> str:
        """Return a name unique to this server, since browsers share cookies between ports."""
        place = f"{app.secret_key!r} {request.host}{self._prefix()}"
        return f"{super().get_cookie_name(app)}_{hashlib.sha256(place.encode()).hexdigest()[:10]}"

    def get_cookie_path(self, app: Flask) -> str:
        return self._prefix() or "/"

    def get_cookie_secure(self, app: Flask) -> bool:
        return request.is_secure

    def _prefix(self) -> str:
        return "" if self._whole_host else request.script_root


def register(app: Flask, signing_key: str, cookie: str, whole_host: bool = False) -> None:
    """Install the protections. With `whole_host`, one cookie serves every path prefix."""
    app.secret_key, app.session_interface = signing_key, _Cookie(whole_host)
    # A CSRF token lasts as long as its sign-in, since a page may stay open all night.
    app.config.update(
        SESSION_COOKIE_NAME=cookie, SESSION_COOKIE_SAMESITE="Lax", WTF_CSRF_TIME_LIMIT=None
    )
    app.jinja_env.globals["csrf_token"] = generate_csrf
    app.before_request(_refuse_forgery)
    app.after_request(_add_headers)


def has_bearer_token() -> bool:
    """Return whether this API request has a token. If it has, its cookie is ignored."""
    given = request.authorization
    return is_api() and given is not None and given.type == "bearer"


def _refuse_forgery() -> None:
    if request.method in SAFE_METHODS or not request.endpoint or has_bearer_token():
        return
    if callbacks.is_callback_request():
        return
    try:
        validate_csrf(request.headers.get("X-CSRF-Token") or request.form.get("csrf_token"))
    except ValidationError:
        raise Problem(403, "csrf", FORM_OUT_OF_DATE) from None


def _add_headers(response: Response) -> Response:
    if has_bearer_token():
        return response  # No browser shows it as a page.
    response.headers.update(_HEADERS)
    if not request.is_secure:
        # Over plain HTTP, browsers log an error for this header.
        del response.headers["Cross-Origin-Opener-Policy"]
    response.headers.setdefault("Cache-Control", "no-store")
    return response
