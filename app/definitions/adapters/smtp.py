"""The `smtp` adapter type in the definitions file: its model, schema and validation."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from marshmallow import fields, validates_schema

from app.definitions.adapters import attachments, validation
from app.definitions.adapters.adapter_type import (
    AdapterType,
    CallDefinition,
)
from app.definitions.adapters.addresses import mailboxes
from app.definitions.adapters.attachments import Attachment
from app.definitions.expressions.templates import RenderError, Text, names_in
from app.definitions.fields import SET_BY_US, Choice, Value, at, check_texts, mapping_in
from app.definitions.privacy.settings import SETTING_NAMES, CallPart
from app.policy.model.enums import Mode

PORTS = {"starttls": 587, "implicit": 465, "none": 25}
_ADDRESSES = ("from", "to", "cc", "bcc", "reply_to")
_TEXTS = ("host", "ca_file", "username", "password", "subject", "text", "html")
_HEADER_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,69}")
_OUR_HEADERS = re.compile(
    r"from|to|cc|bcc|reply-to|subject|date|message-id|mime-version|content-t.*|resent-.*", re.I
)


@dataclass(frozen=True)
class Smtp(CallDefinition):
    type_name = "smtp"

    host: Any
    port: Any
    tls: str
    sender: Any
    subject: Any
    headers: Mapping[str, Any]
    all_or_none: bool
    ca_file: Any = None
    username: Any = None
    password: Any = None
    to: Any = None
    cc: Any = None
    bcc: Any = None
    reply_to: Any = None
    text: Any = None
    html: Any = None
    attachments: tuple[Attachment, ...] = ()

    @property
    def outputs(self) -> list[str]:
        """The names of the steps whose output it attaches."""
        return [each.output for each in self.attachments if each.output]


class _Checks(CallPart):
    @validates_schema
    def _shapes(self, smtp: dict[str, Any], **_: Any) -> None:
        check_texts(smtp, *_TEXTS)
        port = smtp.get("port")
        if not (isinstance(port, Text | None) or (type(port) is int and 0 < port < 65536)):
            raise at(("port",), "Write a whole number from 1 to 65,535.")

    @validates_schema
    def _is_a_whole_message(self, smtp: dict[str, Any], **_: Any) -> None:
        if not any(smtp.get(name) for name in ("to", "cc", "bcc")):
            raise at(("to",), "A mail needs `to`, `cc` or `bcc`.")
        if smtp.get("text") is None and smtp.get("html") is None:
            raise at(("text",), "A mail needs `text`, `html` or both.")

    @validates_schema(pass_original=True)
    def _fixed_addresses(self, smtp: dict[str, Any], original: Any, **_: Any) -> None:
        for name in _ADDRESSES:
            try:
                if "{{" not in str(original.get(name)):
                    mailboxes(smtp.get(name))
            except RenderError as error:
                raise at((name,), f"{error.problem[0].upper()}{error.problem[1:]}.") from None

    @validates_schema
    def _sign_in(self, smtp: dict[str, Any], **_: Any) -> None:
        if smtp.get("password") is not None and smtp.get("username") is None:
            raise at(("password",), "Signing in takes `username` too.")
        if smtp.get("password") is not None and "secret" not in names_in(smtp["password"]):
            raise at(("password",), "This file is stored. Write \"{{ secret('SMTP_PASSWORD') }}\".")
        for name in ("password", "ca_file"):
            if smtp.get("tls") == "none" and smtp.get(name) is not None:
                raise at((name,), "This needs TLS. Remove it, or remove `tls: none`.")

    @validates_schema
    def _secrets_only_sign_in(self, smtp: dict[str, Any], **_: Any) -> None:
        for name, value in smtp.items():
            if name not in ("username", "password") and "secret" in names_in(value):
                raise at((name,), "A credential can only be the `username` or the `password`.")

    @validates_schema
    def _headers(self, smtp: dict[str, Any], **_: Any) -> None:
        for name in mapping_in(smtp, "headers", "header"):
            if not _HEADER_NAME.fullmatch(name):
                raise at(("headers", name), "A header's name is letters, digits, `_` and `-`.")
            if _OUR_HEADERS.fullmatch(name):
                raise at(("headers", name), SET_BY_US)


def _field(names: tuple[str, ...]) -> fields.Nested:
    names = (*names, *SETTING_NAMES)
    # The schema is built from a dict, because `from` cannot be an attribute name.
    schema = _Checks.from_dict(
        {
            "host": Value(SETTING_NAMES, required=True),
            "port": Value(SETTING_NAMES),
            "tls": Choice(PORTS),
            "ca_file": Value(SETTING_NAMES),
            "username": Value(SETTING_NAMES),
            "password": Value(SETTING_NAMES),
            "from": Value(names, required=True),
            "subject": Value(names, required=True),
            **{name: Value(names) for name in (*_ADDRESSES[1:], "text", "html", "headers")},
            "attachments": attachments.field(names),
            "if_some_refused": Choice(("send", "hold")),
        }
    )
    return fields.Nested(schema)


def _build(given: dict[str, Any], _: Mode) -> Smtp:
    found = {name: value for name, value in given.items() if value is not None}
    found["sender"] = found.pop("from")
    found["all_or_none"] = found.pop("if_some_refused", None) == "hold"
    found["attachments"] = tuple(Attachment(**each) for each in found.get("attachments", ()))
    tls = found.setdefault("tls", "starttls")
    return Smtp(**{"port": PORTS[tls], "headers": {}, **found})


def _check(adapter: dict[str, Any]) -> None:
    validation.require_write(adapter, "A mail is always a write. Remove this.")
    message = "SMTP itself says what a mail server's reply means. Remove this."
    validation.refuse(adapter, message, *validation.REPLY_FIELDS, "rate_limit", "progress")
    username, password = (adapter["smtp"].get(name) for name in ("username", "password"))
    if "oauth2" not in adapter.get("auth", {}):
        if username is not None and password is None:
            raise at(("smtp", "username"), "Signing in takes `password` too.")
    elif password is not None:
        raise at(("smtp", "password"), "`auth.oauth2` signs in with a token. Remove this.")
    elif username is None:
        raise at(("smtp", "username"), "`auth.oauth2` needs the name of the mailbox here.")


# A mail always carries the key in its Message-ID.
TYPE = AdapterType(Smtp, _field, _build, _check, always_sends_key=True, query=None)
