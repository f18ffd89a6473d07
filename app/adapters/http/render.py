"""Renders an HTTP request, both for sending and for storing."""

import functools
import re
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import quote, unquote, urlencode, urlsplit

import idna

from app import values
from app.adapters.http.raw_body import raw_body
from app.adapters.http.signing import with_signature
from app.adapters.rendering import Parts, Rendered, Request
from app.definitions.adapters.http import Http, has_origin, is_trusted
from app.definitions.expressions.templates import (
    Evaluate,
    Expression,
    RenderError,
    Scope,
    Text,
    as_text,
    render,
)

_URL_SYNTAX = "%/:?#[]@!$&'()*+,;="
_ORIGIN = re.compile(r"[^/]+//[^/?#]+")
_ESCAPED_HOST = re.compile(r"[^/]+//(?P<host>[^/?#:@%\[]*%[^/?#:@]*)(:[0-9]*)?([/?#]|\Z)")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_CONTENT_TYPES = {
    "json": "application/json",
    "form": "application/x-www-form-urlencoded",
    "body": "text/plain; charset=utf-8",
}


def render_request(http: Http, scope: Scope, page: Mapping[str, Any] | None = None) -> Rendered:
    parts = Parts(scope)
    request = _request(http, parts, page, is_masked=False)
    _check_url(request.url)
    recorded = _request(http, parts, page, is_masked=True) if parts.secrets else request
    return with_signature(Rendered(request, recorded, tuple(parts.secrets)), http, scope)


def render_link(template: str | Text, scope: Scope) -> str:
    """Render a URL for a person to open. Unlike a request's, it may have a fragment."""
    url = _url(template, lambda expression: expression.evaluate(scope), is_masked=False)
    _check_origin(origin_of(url))
    return url


def _request(http: Http, parts: Parts, page: Mapping[str, Any] | None, is_masked: bool) -> Request:
    evaluate = parts.as_recorded if is_masked else parts.as_sent

    def encoded(fields: Any, more: Mapping[str, Any] | None = None) -> str:
        return fields if is_masked and isinstance(fields, str) else _encoded(fields, more)

    def part(name: str, make: "Callable[[Any], Any]") -> Any:
        try:
            return make(render(getattr(http, name), evaluate))
        except RenderError as error:
            raise error.within(name) from None

    try:
        url = _url(http.url, evaluate, is_masked)
    except RenderError as error:
        raise error.within("url") from None
    if http.query is not None or page:
        query = (
            _encoded({}, page)
            if http.query is None
            else part("query", lambda fields: encoded(fields, page))
        )
        url += f"{'&' if '?' in url else '?'}{query}" if query else ""
    headers = part("headers", _headers)
    body = None
    if name := next((name for name in _CONTENT_TYPES if getattr(http, name) is not None), None):
        if "content-type" not in map(str.lower, headers):
            headers["Content-Type"] = _CONTENT_TYPES[name]
        if name == "body":
            body = raw_body(http.body, headers, evaluate, parts.scope)
        else:
            body = part(name, values.text if name == "json" else encoded)
    ca_file = None if http.ca_file is None else part("ca_file", as_text)
    proxy = None if http.proxy is None else part("proxy", as_text)
    return Request(http.method, url, headers, body, ca_file, proxy)


def _url(template: str | Text, evaluate: Evaluate, is_masked: bool) -> str:
    url = ""
    for position, part in enumerate(template.parts if isinstance(template, Text) else (template,)):
        value = part if isinstance(part, str) else evaluate(part)
        if is_masked and isinstance(part, Expression) and part.secrets:
            url += value
        elif is_trusted(part, position):
            url += _as_written(as_text(value))
        elif not (is_masked or has_origin(url)):
            raise RenderError("a value would become part of the host. Put a / before it")
        elif "?" not in url and not as_text(value).strip("."):
            # Servers resolve such a segment to a different resource, even when it is encoded.
            raise RenderError("a value in the path is empty or only dots")
        else:
            url += quote(as_text(value), safe="")
    return _with_ascii_host(url, is_masked)


def _with_ascii_host(url: str, is_masked: bool) -> str:
    """Spell an international host name as DNS, TLS and the Host header need it."""
    found = _ESCAPED_HOST.match(url)
    if not found:
        return url
    try:
        host = idna.encode(unquote(found["host"]), uts46=True).decode()
    except UnicodeError:
        if is_masked:  # Part of the host is the name of a secret.
            return url
        raise RenderError("its host is not a valid name", is_setting=True) from None
    return url[: found.start("host")] + host + url[found.end("host") :]


@functools.lru_cache(maxsize=1024)
def _as_written(part: str) -> str:
    return quote(part, safe=_URL_SYNTAX)


def origin_of(url: str) -> str:
    """Return the scheme, the host and the port of a URL."""
    found = _ORIGIN.match(url)
    return found[0] if found else ""


@functools.lru_cache(maxsize=1024)
def _check_origin(origin: str) -> None:
    try:
        parts = urlsplit(origin)
        is_whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_whole = False
    if not is_whole:
        raise RenderError("it does not start with http:// or https:// and a host", "url", True)
    if "@" in parts.netloc:
        raise RenderError("it holds a password. Send that in a header, with secret()", "url", True)


def _check_url(url: str) -> None:
    _check_origin(origin_of(url))
    if "#" in url:
        raise RenderError("it holds a #, and nothing after that would be sent", "url", True)


def _headers(given: Mapping[str, Any]) -> dict[str, str]:
    made = {}
    for name, value in given.items():
        made[name] = _field(name, value)
        if _CONTROL.search(made[name]):
            raise RenderError("a header cannot hold a line break or a control character", name)
    return made


def _encoded(fields: Any, more: Mapping[str, Any] | None = None) -> str:
    if not isinstance(fields, dict):
        raise RenderError("this must give an object of fields")
    pairs = [
        (name, _field(name, item))
        for name, value in {**fields, **(more or {})}.items()
        for item in (value if isinstance(value, list) else [value])
    ]
    return urlencode(pairs, quote_via=quote) if pairs else ""


def _field(name: str, value: Any) -> str:
    if value is None or isinstance(value, dict | list):
        found = "null" if value is None else "a list or an object"
        raise RenderError(f"the value is {found}, where text or a number is needed", name)
    return as_text(value)
