"""The `auth` part of an adapter: OAuth 2.0 client credentials, and a client certificate."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from marshmallow import fields, validates_schema

from app.definitions.adapters.adapter_type import CallDefinition
from app.definitions.adapters.http import Http, route_of
from app.definitions.fields import SET_BY_US, Choice, Value, at, check_texts, mapping_in
from app.definitions.privacy.settings import SETTING_NAMES, CallPart, only_secrets

_OUR_FIELDS = ("grant_type", "client_id", "client_secret", "scope")


@dataclass(frozen=True)
class OAuth2:
    token_url: Any
    client_id: Any
    client_secret: Any = None
    scope: Any = None
    form: Mapping[str, Any] = field(default_factory=dict)
    secret_in: str = "header"
    ca_file: Any = None
    proxy: Any = None


@dataclass(frozen=True)
class Auth:
    oauth2: OAuth2 | None = None
    client_cert: Any = None


class _OAuth2Schema(CallPart):
    token_url = Value(SETTING_NAMES, required=True)
    client_id = Value(SETTING_NAMES, required=True)
    client_secret = Value(SETTING_NAMES, allow_none=False)
    scope = Value(SETTING_NAMES)
    form = Value(SETTING_NAMES, allow_none=False)
    secret_in = Choice(("header", "form"))
    ca_file = Value(SETTING_NAMES)
    proxy = Value(SETTING_NAMES)

    @validates_schema
    def _shapes(self, given: dict[str, Any], **_: Any) -> None:
        check_texts(given, "token_url", "client_id", "client_secret", "scope", "ca_file", "proxy")
        url = given["token_url"]
        if isinstance(url, str) and not url.startswith(("http://", "https://")):
            raise at(("token_url",), "Start the URL with https:// or http://.")
        if "client_secret" in given:
            only_secrets(given["client_secret"], "client_secret")
        for name in mapping_in(given, "form", "field"):
            if name in _OUR_FIELDS:
                raise at(("form", name), SET_BY_US)


class AuthSchema(CallPart):
    oauth2 = fields.Nested(_OAuth2Schema)
    # It is a list if the certificate and its key are separate secrets.
    client_cert = Value(("secret",), allow_none=False)

    @validates_schema(pass_original=True)
    def _has_a_credential(self, given: dict[str, Any], original: Any, **_: Any) -> None:
        if not original:
            raise at(("oauth2",), "`auth` needs `oauth2`, `client_cert` or both.")
        if "client_cert" in given:
            only_secrets(given["client_cert"], "client_cert")
        elif "oauth2" in given and "client_secret" not in given["oauth2"]:
            raise at(("oauth2", "client_secret"), "This is required, unless `client_cert` is set.")


def check(adapter: dict[str, Any]) -> None:
    """Check that the calls of a loaded adapter can use its `auth`."""
    parts = (adapter, adapter.get("lookup", {}), adapter.get("progress", {}))
    if "smtp" not in adapter and not any("http" in part for part in parts):
        raise at(("auth",), "Only `http` and `smtp` calls can use this. Remove it.")
    if adapter.get("smtp", {}).get("tls") == "none":
        raise at(("auth",), "This needs TLS. Remove it, or remove `tls: none`.")
    for name in adapter.get("http", {}).get("headers") or ():
        if "oauth2" in adapter["auth"] and name.lower() == "authorization":
            raise at(("http", "headers", name), "`auth.oauth2` sets this header. Remove it.")


def build(given: dict[str, Any], write: CallDefinition) -> Auth:
    oauth2 = given.get("oauth2")
    return Auth(
        OAuth2(**{**route_of(write), **oauth2}) if oauth2 else None, given.get("client_cert")
    )


def takes_a_token(call: CallDefinition) -> bool:
    """Tell whether a call is sent with the token. A query may sign in by a header of its own."""
    return not (isinstance(call, Http) and "authorization" in map(str.lower, call.headers))
