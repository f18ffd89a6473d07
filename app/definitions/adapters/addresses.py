"""Parses mail addresses strictly, so that one string is never more than one recipient."""

import re
from typing import Any, NamedTuple

import idna

from app.definitions.expressions.templates import RenderError

_ATOM = r"[A-Za-z0-9!#$%&'*+/=?^_`{|}~\u00a1-\U0010ffff-]+"
_LOCAL = re.compile(rf"{_ATOM}(\.{_ATOM})*")
_NAMED = re.compile(r'(?:"([^"]*)" *|([^@<>]*))<([^<>]*)>')
_BREAK = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028\u2029]")
_LONGEST = 254


class Mailbox(NamedTuple):
    name: str
    address: str  # Its domain is in ASCII and lower case.


def mailboxes(value: Any) -> list[Mailbox]:
    """Parse null, an address, `Name <address>`, `{name, address}`, or a list of those."""
    if isinstance(value, list):
        return [found for item in value for found in mailboxes(item)]
    return [] if value is None else [_mailbox(value)]


def one_line(text: str) -> str:
    if _BREAK.search(text):
        raise RenderError("a header cannot hold a line break or a control character")
    return text


def _mailbox(value: Any) -> Mailbox:
    match value:
        case str() if len(value) > 2 * _LONGEST:
            raise RenderError("this is too long for an address")
        case str() if named := _NAMED.fullmatch(one_line(value).strip()):
            name, address = named[1] or named[2] or "", named[3]
        case str():
            name, address = "", value
        case {"address": str(address), **rest} if {*rest} <= {"name"}:
            name = rest.get("name") or ""
        case _:
            raise RenderError("an address is text, or an object of `name` and `address`")
    if not isinstance(name, str) or len(name) > _LONGEST:
        raise RenderError(f"a name is text of up to {_LONGEST} characters")
    return Mailbox(one_line(name).strip(), _address(one_line(address).strip()))


def _address(text: str) -> str:
    local, _, domain = text.rpartition("@")
    # Some servers decode `=?…?=` even here, and would then deliver somewhere else.
    if len(text) <= _LONGEST and _LOCAL.fullmatch(local) and "=?" not in local:
        try:
            if local.isprintable() and not domain.endswith("."):
                return f"{local}@{idna.encode(domain, uts46=True).decode()}"
        except UnicodeError:
            pass
    raise RenderError(f"“{text[:80]}” is not one mail address. Give several as a list")
