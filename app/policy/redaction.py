"""Rule 14: what may be kept of a reply or an error."""

import json
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote, quote_plus

from app.policy.credentials import lookalikes

MASK = "[redacted]"
EXCERPT_LENGTH = 500
_BEYOND_CHANCE = 8
_SENSITIVE = r"(?:secret|passw(?:or)?d|token|authorization|cookie|api[-_]?key|private[-_]?key)"
_CREDENTIAL_NAME = re.compile(rf"{_SENSITIVE}(?:[-_]?key)?$", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"\s*\w+://[^/?#@:]*:([^/?#]+)@")
_URL_PATH = re.compile(r"https?://[^/?#]+([/?].{7,})")
_SENSITIVE_FIELD = re.compile(
    rf"""({_SENSITIVE}[\w-]{{0,40}}\\?["']?\s{{0,4}}[:=]\s{{0,4}})"""
    r"""("(?:[^"\\]|\\.)*"?|'[^']*'?|(?:(?:Bearer|Basic)\s+)?[^\s&,;}<]+)""",
    re.IGNORECASE,
)
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_UNSEEN = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def names_a_credential(name: str) -> bool:
    return _CREDENTIAL_NAME.search(name) is not None


def holds_a_password(value: str) -> bool:
    return _URL_PASSWORD.match(value) is not None


def header(name: str, value: str) -> str:
    """For a credential that was given some other way than through `secret()`."""
    return MASK if names_a_credential(name) and "[secret " not in value else value


def scrub_value(value: Any, secrets: Iterable[str]) -> Any:
    """For references and results, which later calls use: a chance match must not corrupt them."""
    telling = [secret for secret in secrets if len(secret) >= _BEYOND_CHANCE]
    spellings = _spellings(telling) if telling else []

    def clean(part: Any) -> Any:
        match part:
            case str():
                return _scrub(part, spellings)
            case list():
                return [clean(item) for item in part]
            case dict():
                return {clean(name): clean(item) for name, item in part.items()}
        return part

    return clean(value)


def excerpt(text: str, secrets: Iterable[str]) -> str:
    """Cut after scrubbing, so that the cut cannot leave half a secret behind."""
    known = [*secrets]
    start = _scrub(text, _spellings(known))[: EXCERPT_LENGTH * 4]
    alike = sorted(lookalikes(start, known), key=len, reverse=True)
    safe = _SENSITIVE_FIELD.sub(rf"\1{MASK}", _scrub(start, alike))
    return safe if len(safe) <= EXCERPT_LENGTH else safe[:EXCERPT_LENGTH] + "…"


def visible(text: str) -> str:
    """For sentences and terminals: control characters as escapes that a person can see."""
    return _UNSEEN.sub(_escape, text)


def _scrub(text: str, spellings: list[str]) -> str:
    """Without the secrets, and without what a database cannot hold."""
    for spelling in spellings:
        text = text.replace(spelling, MASK)
    return _UNSTORABLE.sub(_escape, text)


def _escape(found: re.Match[str]) -> str:
    return f"\\u{ord(found[0]):04x}"


def _spellings(secrets: Iterable[str]) -> list[str]:
    found = set()
    whole = [secret for secret in secrets if secret]
    # A destination that echoes a secret URL gives only a part of it.
    parts = (part.match(secret) for secret in whole for part in (_URL_PASSWORD, _URL_PATH))
    for secret in (*whole, *(part[1] for part in parts if part)):
        escaped = json.dumps(secret)[1:-1]
        found |= {secret, escaped, escaped.replace("/", "\\/"), repr(secret)[1:-1]}
        found |= {quote(secret, safe="", errors="replace"), quote_plus(secret, errors="replace")}
    return sorted(found, key=len, reverse=True)
