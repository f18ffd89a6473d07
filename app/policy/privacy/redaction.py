"""Removes secrets from replies and errors before they are stored (rule 14)."""

import re
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

from app.policy.privacy.escapes import Span, TooTangled, readings
from app.policy.privacy.secret_search import Search

MASK = "[redacted]"
EXCERPT_LENGTH = 500
# How much of a text an excerpt is made from. It allows for long secrets, whose masks are short.
_READ_FOR_EXCERPT = 8000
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
    """Redact a header that holds a credential which was not given through `secret()`."""
    return MASK if names_a_credential(name) and "[secret " not in value else value


def holds_a_secret(text: str, secrets: Iterable[str]) -> bool:
    return any(_search(tuple(secrets)).spans(text))


def scrub_value(value: Any, secrets: Iterable[str]) -> Any:
    """Redact secrets in a reference or a result.

    Later calls use these values, so a short secret that occurs by chance inside a word is left.
    """
    search = _search(tuple(secrets))

    def clean(part: Any) -> Any:
        match part:
            case str():
                return _masked(part, search.spans(part))
            case list():
                return [clean(item) for item in part]
            case dict():
                return {clean(name): clean(item) for name, item in part.items()}
            case int() | float() | Decimal() if search.has_a_number and not isinstance(part, bool):
                return MASK if any(search.spans(str(part))) else part
        return part

    return clean(value)


def without_secrets(text: str, secrets: Iterable[str], length: int) -> str:
    """Return the start of a text without its secrets, not even half of one where it is cut."""
    known, start = [*secrets], text[:length]
    alike: set[str] = set()
    with suppress(TooTangled):
        for reading in readings(start):
            alike.update(lookalikes(reading.text, known))
    search = _search((*known, *sorted(alike)), by_chance=True)
    return _masked(start, search.spans(text, before=len(start)))


def excerpt(text: str, secrets: Iterable[str]) -> str:
    """Return 500 characters of a text, without secrets or fields that are named like them."""
    masked = without_secrets(text, secrets, _READ_FOR_EXCERPT)
    safe = _SENSITIVE_FIELD.sub(rf"\1{MASK}", masked[: EXCERPT_LENGTH * 4])
    is_whole = len(safe) <= EXCERPT_LENGTH and len(text) <= _READ_FOR_EXCERPT
    return safe if is_whole else safe[:EXCERPT_LENGTH] + "…"


def visible(text: str) -> str:
    """Replace control characters with visible escapes, for sentences and terminals."""
    return _UNSEEN.sub(_escape, text)


def _masked(text: str, spans: Iterable[Span]) -> str:
    """Return the text with a mask over each span, and without what a database cannot hold."""
    parts: list[str] = []
    at = 0
    for start, end in sorted(spans):
        if at <= start < len(text):
            parts += (text[at:start], MASK)
        at = max(at, end) if start < len(text) else at
    return _UNSTORABLE.sub(_escape, "".join(parts) + text[at:])


def _escape(found: re.Match[str]) -> str:
    return f"\\u{ord(found[0]):04x}"


@lru_cache(maxsize=256)
def _search(secrets: tuple[str, ...], by_chance: bool = False) -> Search:
    # A destination that echoes a secret URL gives only a part of it.
    parts = (part.match(secret) for secret in secrets for part in (_URL_PASSWORD, _URL_PATH))
    found = [*secrets, *(part[1] for part in parts if part)]
    # A URL holds its password percent-encoded, and the destination knows it as it is.
    return Search({*found, *map(unquote, found)}, by_chance)


def output_holds_a_secret(content: bytes, secrets: Iterable[str]) -> bool:
    """Tell whether an output holds a secret. It cannot be redacted, as its digest identifies it."""
    return holds_a_secret(content.decode(errors="ignore").replace("\x00", ""), secrets)


# Credentials whose issuers give them a recognisable prefix or form.
ISSUED = re.compile(
    r"(?<![A-Za-z0-9])(?:"
    r"(?:[sr]k_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|xapp-|shpat_|syt_)"
    r"(?=[\w+/=-]{0,200}[0-9A-Z])[\w+/=-]{10,}"
    r"|SG\.[\w-]{20,}\.[\w-]{20,}"
    r"|eyJ[\w-]{10,2000}\.eyJ[\w-]{10,}\.[\w-]{10,}"
    r"|hooks\.slack\.com/services/\w+/\w+/\w+"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[^-]*"
    r")",
    re.ASCII,
)
_WORD = re.compile(r"[A-Za-z0-9+/_-]{16,}={0,2}")
_PREFIX = re.compile(r"(?:[A-Za-z]{1,8}[_-]){0,2}")


def lookalikes(text: str, secrets: Iterable[str]) -> list[str]:
    """Return the words that look like credentials, or have the prefix and length of a secret.

    This catches a secret that was rotated: the old value is unknown, but has the new one's form.
    """
    shapes = {_shape(secret) for secret in secrets if _WORD.fullmatch(secret)}
    alike = (word for word in _WORD.findall(text) if _shape(word) in shapes) if shapes else ()
    return [*ISSUED.findall(text), *(word for word in alike if any(map(str.isdigit, word)))]


def _shape(word: str) -> tuple[str, int]:
    prefix = _PREFIX.match(word)
    return prefix[0] if prefix else "", len(word)
