"""Serializes a mail. It uses no randomness and no clock, so a repeat has the same bytes."""

import base64
import re
from datetime import UTC, datetime
from email import policy
from email.header import Header
from email.message import MIMEPart
from email.utils import format_datetime, quote
from urllib.parse import quote as percent_encoded

from app.adapters.smtp.attachments import AttachedFile
from app.adapters.smtp.render import Mail
from app.definitions.adapters.addresses import Mailbox

# Quoted-printable text cannot hold `=_`, so no text can end its own part.
_BOUNDARY = "=_counterfoil"
_OUTER_BOUNDARY = "=_attached"  # Nor can base64.
_PLAIN_NAME = re.compile(r"[A-Za-z0-9 ._+,()-]{1,60}")
_NAME_PART = 5  # Characters on each line of an encoded name. One can take 12 columns.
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
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items()).encode()
    return head + (
        _mixed([_body(mail), *map(_attached, mail.files)]) if mail.files else _body(mail)
    )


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


def _mixed(parts: list[bytes]) -> bytes:
    """Join the parts. The library's generator would hold up the worker, with a call a line."""
    head = f'Content-Type: multipart/mixed; boundary="{_OUTER_BOUNDARY}"\r\n'.encode()
    delimiter = f"\r\n--{_OUTER_BOUNDARY}".encode()
    return (delimiter + b"\r\n").join([head, *parts]) + delimiter + b"--\r\n"


def _attached(file: AttachedFile) -> bytes:
    """Serialize a file. Text is sent as base64 too, so that its line ends arrive unchanged."""
    head = (
        f"Content-Type: {file.content_type}\r\n"
        f"Content-Disposition: attachment;\r\n {_filename(file.filename)}\r\n"
        "Content-Transfer-Encoding: base64\r\n\r\n"
    )
    return head.encode() + base64.encodebytes(file.content).replace(b"\n", b"\r\n")


def _filename(name: str) -> str:
    """Write the `filename` parameter, in the form of RFC 2231 unless the name is plain."""
    if _PLAIN_NAME.fullmatch(name):
        return f'filename="{name}"'
    starts = range(0, len(name), _NAME_PART)
    parts = [percent_encoded(name[at : at + _NAME_PART], safe="") for at in starts]
    parts[0] = f"utf-8''{parts[0]}"
    return ";\r\n ".join(f"filename*{index}*={part}" for index, part in enumerate(parts))
