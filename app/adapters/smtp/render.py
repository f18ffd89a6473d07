"""Renders a mail for sending and for storing. Data can never spill out of its own field."""

import base64
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from markupsafe import Markup, escape

from app.adapters.rendering import Parts, Rendered, Request, scalar
from app.adapters.smtp import attachments
from app.adapters.smtp.attachments import AttachedFile
from app.definitions.adapters.addresses import Mailbox, mailboxes, one_line
from app.definitions.adapters.smtp import Smtp
from app.definitions.expressions.templates import Expression, RenderError, Scope, render
from app.policy.classify.smtp import is_divisible, key_headers

METHOD = "SMTP"
MAX_RECIPIENTS = 1000
_LONGEST_HEADER = 10_000
_HOST = re.compile(
    r"[A-Za-z0-9_-]{1,63}(\.[A-Za-z0-9_-]{1,63})*\.?|[0-9A-Fa-f.]*(:[0-9A-Fa-f.]*){2,7}"
)
_TLS = {"starttls": "STARTTLS", "implicit": "implicit TLS", "none": "no TLS"}
_ADDRESS_FIELDS = {"To": "to", "Cc": "cc", "Bcc": "bcc", "Reply-To": "reply_to"}


@dataclass(frozen=True, kw_only=True)
class Mail(Request):
    """A mail to send. `headers` omits the address headers, and `body` is the plain text."""

    host: str
    port: int
    tls: str
    sign_in: tuple[str, str] | None = field(repr=False)
    people: Mapping[str, list[Mailbox]]  # By header.
    html: str | None
    files: list[AttachedFile]
    all_or_none: bool

    @property
    def sender(self) -> str:
        return self.people["From"][0].address

    @property
    def recipients(self) -> list[str]:
        named = (box for header in ("To", "Cc", "Bcc") for box in self.people[header])
        return list(dict.fromkeys(box.address for box in named))

    @property
    def needs_utf8(self) -> bool:
        return not all(box.address.isascii() for boxes in self.people.values() for box in boxes)


def render_mail(smtp: Smtp, scope: Scope) -> Rendered:
    parts = Parts(scope)
    host, port = parts.made("host", smtp.host, _host), parts.made("port", smtp.port, _port)
    people = {"From": parts.made("from", smtp.sender, _one_sender)}
    for header, name in _ADDRESS_FIELDS.items():
        people[header] = parts.made(name, getattr(smtp, name), mailboxes)
    domain = people["From"][0].address.rpartition("@")[2]
    headers = {
        "Subject": parts.made("subject", smtp.subject, _header),
        "Message-ID": f"<{scope['key_uuid']}@{domain}>",
        **key_headers(scope["key"], smtp.headers),
        **{name: parts.made(f"headers.{name}", v, _header) for name, v in smtp.headers.items()},
    }
    where = f"{f'[{host}]' if ':' in host else host}:{port} with {_TLS[smtp.tls]}"
    mail = Mail(
        METHOD,
        where + (f", as {parts.masked(smtp.username)}" if (pair := _sign_in(smtp, parts)) else ""),
        headers,
        parts.text("text", smtp.text),
        parts.text("ca_file", smtp.ca_file),
        host=host,
        port=port,
        tls=smtp.tls,
        sign_in=pair,
        people=people,
        html=None if smtp.html is None else _html(smtp.html, scope),
        files=attachments.render_attachments(smtp.attachments, parts),
        all_or_none=smtp.all_or_none,
    )
    if not 0 < len(mail.recipients) <= MAX_RECIPIENTS:
        count = f"{len(mail.recipients):,}"
        raise RenderError(f"a mail goes to 1 to 1,000 recipients, and this has {count}", "to")
    divisible = is_divisible(len(mail.recipients), mail.all_or_none)
    return Rendered(mail, _recorded(mail), tuple(parts.secrets), divisible=divisible)


def _recorded(mail: Mail) -> Request:
    people = {
        header: ", ".join(f"{name} <{address}>" if name else address for name, address in boxes)
        for header, boxes in mail.people.items()
        if boxes
    }
    bodies = (mail.body, None if mail.html is None else f"[HTML]\n{mail.html}")
    body = "\n\n".join(each for each in bodies if each is not None)
    headers = {**people, **mail.headers, **attachments.recorded(mail.files)}
    return Request(METHOD, mail.url, headers, body, mail.ca_file)


def _sign_in(smtp: Smtp, parts: Parts) -> tuple[str, str] | None:
    if smtp.username is None:
        return None
    username = parts.made("username", smtp.username, scalar)
    if smtp.password is None:
        return username, ""  # It signs in with an access token.
    password = parts.made("password", smtp.password, scalar)
    # Also redact the base64 forms, because a server's error would quote them as they were sent.
    sent = [f"\0{username}\0{password}", *parts.secrets]
    parts.secrets += [base64.b64encode(each.encode(errors="replace")).decode() for each in sent]
    return username, password


def _html(tree: Any, scope: Scope) -> str:
    def escaped(expression: Expression) -> str:
        text = scalar(expression.evaluate(scope))
        # `evaluate` gives plain text, so it cannot show that a value went through `safe` or `e`.
        return text if isinstance(expression.function(scope), Markup) else str(escape(text))

    try:
        return str(render(tree, escaped))
    except RenderError as error:
        raise error.within("html") from None


def _one_sender(value: Any) -> list[Mailbox]:
    if len(found := mailboxes(value)) != 1:
        raise RenderError("a mail is from one address")
    return found


def _header(value: Any) -> str:
    if len(text := scalar(value)) > _LONGEST_HEADER:
        raise RenderError(f"a header is limited to {_LONGEST_HEADER:,} characters")
    return one_line(text)


def _host(value: Any) -> str:
    if not _HOST.fullmatch(host := scalar(value).strip()):
        raise RenderError("give a host's name alone, with no scheme or port", is_setting=True)
    return host


def _port(value: Any) -> int:
    if not (re.fullmatch(r"[0-9]{1,5}", text := scalar(value).strip()) and 0 < int(text) < 65536):
        raise RenderError("this is not a number from 1 to 65,535", is_setting=True)
    return int(text)
