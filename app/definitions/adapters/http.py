"""The `http` adapter type in the definitions file: its model, schema and validation."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from marshmallow import ValidationError, fields, pre_load, validates_schema

from app.definitions.adapters import validation
from app.definitions.adapters.adapter_type import (
    REQUEST_NAMES,
    AdapterType,
    CallDefinition,
    QueryType,
)
from app.definitions.expressions.templates import Expression, Text, names_in
from app.definitions.fields import SET_BY_US, Choice, Value, at, check_texts, mapping_in
from app.definitions.privacy.settings import SETTING_NAMES, CallPart, only_secrets
from app.policy.model.enums import Mode

_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")
_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_FRAMING = ("content-length", "transfer-encoding")
SIGNATURE_HEADERS = ("webhook-id", "webhook-timestamp", "webhook-signature")
_ORIGIN = re.compile(r"https?://[^/?#]+[/?]", re.IGNORECASE)
_KEYS = {"key", "key_uuid"}


@dataclass(frozen=True)
class Http(CallDefinition):
    type_name = "http"

    method: str
    url: Any
    headers: Mapping[str, Any]
    query: Any = None
    json: Any = None
    form: Any = None
    body: Any = None
    ca_file: Any = None
    proxy: Any = None
    sign: Any = None


def is_trusted(part: str | Expression, position: int) -> bool:
    """Tell whether a part of a URL is inserted unescaped. A secret is, if it starts the URL."""
    if isinstance(part, str):
        return True
    return part.names == {"env"} or (position == 0 and {*part.names} <= {*SETTING_NAMES})


def has_origin(start: str) -> bool:
    """Tell whether the scheme, host and port are fixed, whatever follows `start`."""
    return _ORIGIN.match(start) is not None


def _field(names: tuple[str, ...]) -> fields.Nested:
    names = (*names, *SETTING_NAMES)

    class HttpSchema(_Checks):
        method = Choice(_METHODS, any_case=True)
        url = Value(names, required=True)
        headers = Value(names)
        query = Value(names)
        json = Value(names)
        form = Value(names)
        body = Value(names)
        ca_file = Value(SETTING_NAMES)
        proxy = Value(SETTING_NAMES)
        sign = Value(("secret",), allow_none=False)  # It may be a list, during a rotation.

    return fields.Nested(HttpSchema)


def _build(given: dict[str, Any], mode: Mode) -> Http:
    method = "GET" if mode is Mode.READ else "POST"
    return Http(**{"method": method, **given, "headers": given.get("headers") or {}})


def route_of(write: CallDefinition) -> dict[str, Any]:
    """Return the fields of an HTTP write that the adapter's other requests inherit."""
    return {"ca_file": write.ca_file, "proxy": write.proxy} if isinstance(write, Http) else {}


def build_query(given: dict[str, Any], write: CallDefinition) -> Http:
    return _build({**route_of(write), **given}, Mode.READ)


def _check(adapter: dict[str, Any]) -> None:
    validation.check_mode(adapter)
    for name in ("idempotency", "lookup"):
        if name in adapter and not _KEYS & names_in(adapter["http"]):
            raise at(
                (name,),
                "This depends on the key, but the request never sends it. "
                'Add a header such as Idempotency-Key: "{{ key }}".',
            )


def _check_query(adapter: dict[str, Any], name: str) -> None:
    if name == "lookup" and not {*REQUEST_NAMES} & names_in(adapter[name]):
        raise at((name,), 'This would find the same for every step. Add query: {key: "{{ key }}"}.')


class _Checks(CallPart):
    @pre_load
    def _add_webhook_id(self, http: Any, **_: Any) -> Any:
        if not (isinstance(http, dict) and "sign" in http):
            return http
        if not isinstance(headers := http.get("headers") or {}, dict):
            return http
        for name in headers:
            if name.lower() in SIGNATURE_HEADERS:
                raise at(("headers", name), SET_BY_US)
        return {**http, "headers": {**headers, "webhook-id": "{{ key_uuid }}"}}

    @validates_schema
    def _signs_with_secrets(self, http: dict[str, Any], **_: Any) -> None:
        if "sign" in http:
            only_secrets(http["sign"], "sign")

    @validates_schema
    def _one_body(self, http: dict[str, Any], **_: Any) -> None:
        bodies = [name for name in ("json", "form", "body") if http.get(name) is not None]
        if len(bodies) > 1:
            raise at((bodies[1],), f"A request has one body, and this one has `{bodies[0]}` too.")

    @validates_schema
    def _shapes(self, http: dict[str, Any], **_: Any) -> None:
        check_texts(http, "url", "body", "ca_file", "proxy")
        for name in ("query", "form"):
            if not isinstance(http.get(name), dict | Text | None):
                raise at((name,), "Write this as a mapping from field names to values.")

    @validates_schema
    def _headers(self, http: dict[str, Any], **_: Any) -> None:
        for name in mapping_in(http, "headers", "header"):
            if not _HEADER_NAME.fullmatch(name):
                raise at(("headers", name), "A header's name has no spaces or colons.")
            if name.lower() in _FRAMING:
                raise at(("headers", name), SET_BY_US)

    @validates_schema
    def _host_is_not_data(self, http: dict[str, Any], **_: Any) -> None:
        url = http["url"]
        parts = url.parts if isinstance(url, Text) else (url,)
        if not isinstance(parts[0], str | Expression):
            return
        start = ""
        for position, part in enumerate(parts):
            if not is_trusted(part, position):
                if (isinstance(parts[0], str) and not has_origin(start)) or not start:
                    message = "The scheme and the host cannot come from data. Start with"
                    raise ValidationError(f"{message} https://HOST/ or {{{{ env('…') }}}}/.", "url")
                break
            start += part if isinstance(part, str) else "x"
        if isinstance(parts[0], str) and not start.lower().startswith(("http://", "https://")):
            raise ValidationError("Start the URL with https:// or http://.", "url")


TYPE = AdapterType(
    Http,
    _field,
    _build,
    _check,
    always_sends_key=False,
    query=QueryType(build_query, _check_query),
)
