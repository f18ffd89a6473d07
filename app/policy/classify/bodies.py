"""Decides whether the body of a reply is whole, and decodes it as text."""

import codecs
import json
import re
from collections.abc import Mapping
from enum import Enum, auto

_CHARSET = re.compile(r";\s*charset\s*=\s*[\"']?([^\s;,\"']+)", re.IGNORECASE)
# Servers put these labels on text that they never looked at. Browsers read them as Windows-1252.
_DEFAULT_LABELS = ("ascii", "iso8859-1", "cp1252")
_OTHER_NAMES = {
    "utf8mb4": "utf-8",
    "binary": "utf-8",
    "windows-31j": "cp932",
    "windows-874": "cp874",
}
_ASCII = re.compile(r"[\x00-\x7f]")
_HTML_DOCUMENT = re.compile(r"\s*<(!doctype\s+html|html|head|body)[\s>]", re.IGNORECASE)
_MARKUP = re.compile(r"<[a-z!/]", re.IGNORECASE)


class Integrity(Enum):
    """How far a body is known to be what the destination sent."""

    WHOLE = auto()
    UNMARKED = auto()  # A plain connection closed after it, as it also does when a server dies.
    MAY_BE_CUT = auto()  # Only a JSON object or list can be read, since those mark their own end.
    UNREADABLE = auto()  # It is in an unknown content coding, or was cut short.


class Undecodable(ValueError):
    """The bytes are not text in the charset that the reply names."""


_NOT_WHOLE = {
    Integrity.MAY_BE_CUT: "the reply may be cut short, since nothing marks its end",
    Integrity.UNREADABLE: "the reply is cut short, or in a content coding that is not known",
}


def why_not_whole(integrity: Integrity) -> str | None:
    return _NOT_WHOLE.get(integrity)


def is_cut_by_close(headers: Mapping[str, str], is_orderly: bool) -> bool:
    """Decide whether a body that was still arriving when its connection closed was cut short."""
    is_chunked = "chunked" in headers.get("Transfer-Encoding", "").lower()
    return is_chunked or "Content-Length" in headers or not is_orderly


def integrity_at_close(is_tls: bool, had_close_notify: bool, is_empty: bool) -> Integrity:
    """Judge a body that had no length, and ended with its connection."""
    if is_tls:
        return Integrity.WHOLE if had_close_notify else Integrity.MAY_BE_CUT
    return Integrity.MAY_BE_CUT if is_empty else Integrity.UNMARKED


def text_of(body: bytes, content_type: str) -> str:
    """Decode a body as its byte order mark or its charset says, and otherwise as UTF-8.

    Nothing is replaced, because a test for a word would silently fail on garbled text.
    """
    named = _CHARSET.search(content_type)
    marked = json.detect_encoding(body)
    label = named[1] if named and body and marked == "utf-8" else marked
    try:
        charset = codecs.lookup(_OTHER_NAMES.get(label.lower(), label)).name
        if charset in _DEFAULT_LABELS:
            charset = "utf-8" if _is_utf8(body) else "cp1252"
        text = body.decode(charset)
    except (LookupError, ValueError):
        raise Undecodable(f"the reply cannot be decoded as {label[:40]}") from None
    if label != marked and _is_mislabelled(body, charset, text):
        raise Undecodable(f"the reply is labelled as {label[:40]}, but looks like UTF-8")
    return text


def _is_mislabelled(body: bytes, charset: str, text: str) -> bool:
    """Detect UTF-8 under another label. Most charsets decode it to nonsense without an error."""
    if charset == "utf-8" or not _is_utf8(body):
        return False
    return not _ASCII.search(text) if charset.startswith("utf-16") else not body.isascii()


def _is_utf8(body: bytes) -> bool:
    try:
        body.decode()
    except UnicodeDecodeError:
        return False
    return True


def is_web_page(text: str, content_type: str) -> bool:
    """Detect an HTML page. The label is not enough: many frameworks call any text `text/html`."""
    if _HTML_DOCUMENT.match(text):
        return True
    is_json = text.lstrip().startswith(("{", "["))
    return "html" in content_type.lower() and not is_json and bool(_MARKUP.search(text))
