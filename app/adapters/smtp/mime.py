"""Serializes a mail. It uses no randomness and no clock, so a repeat has the same bytes."""

import re
from datetime import UTC, datetime
from email import policy
from email.header import Header
from email.message import MIMEPart
from email.utils import format_datetime, quote

from app.adapters.smtp.render import Mail
from app.definitions.adapters.addresses import Mailbox

# Quoted-printable text cannot hold `=_`, so no text can end its own part.
_BOUNDARY = "=_counterfoil"
_PLAIN = re.compile(r"[ -~]{0,900}")


def message_of(mail: Mail, written_at: float) -> bytes:
    """Serialize a mail. `EmailMessage` would decode header data that only looks encoded."""
    headers = {
        "Date": format_datetime(datetime.fromtimestamp(written_at, UTC)),
        **{
            name: ",\r\n ".join(_mailbox(box, name) for box in boxes)
            for name, boxes in mail.people.items()
            if boxes and name != "Bcc"
        },
        **{name: _encoded(value, name) or value for name, value in mail.headers.items()},
        "MIME-Version": "1.0",
    }
    return "".join(f"{name}: {value}\r\n" for name, value in headers.items()).encode() + _body(mail)


def _encoded(text: str, header: str) -> str | None:
    """Encode a header's text, or return None if it needs no encoding."""
    if _PLAIN.fullmatch(text) and "=?" not in text:
        return None
    return Header(text, "utf-8", header_name=header).encode(linesep="\r\n")


def _mailbox(box: Mailbox, header: str) -> str:
    if not box.name:
        return box.address
    if encoded := _encoded(box.name, header):
        return f"{encoded}\r\n <{box.address}>"
    return f'"{quote(box.name)}" <{box.address}>'


def _body(mail: Mail) -> bytes:
    body = MIMEPart(policy.SMTP)
    given = [(kind, t) for kind, t in (("plain", mail.body), ("html", mail.html)) if t is not None]
    for position, (subtype, text) in enumerate(given):
        add = body.add_alternative if position else body.set_content
        add(text, subtype=subtype, charset="utf-8", cte="quoted-printable")
    if len(given) > 1:
        body.set_boundary(_BOUNDARY)
    return body.as_bytes()
