"""Finds credentials that were typed into the definitions file.

The file is stored and shown, so it must hold none. No error message quotes the credential.
"""

import re
from collections.abc import Iterator
from typing import Any

from app.definitions.source import FieldPath
from app.policy.privacy.redaction import ISSUED, names_a_credential

_FIELDS_SENT = {"headers", "query", "form", "json", "environment"}
_TEXTS_SENT = {"url", "proxy", "body", "run"}
# A shorter value under a name such as `token` is more likely a label than a credential.
_SHORTEST = 8
_ALWAYS = re.compile(r"(passw(or)?d|authorization)$", re.IGNORECASE)
_KEY = re.compile(r"(auth|access|subscription|functions|license)[-_]?key$|^x-auth$", re.IGNORECASE)
_EXPRESSION = re.compile(r"\{\{(?:(?!\{\{).)*?\}\}", re.DOTALL)
_READS = re.compile(
    r"\b(secret|env)\s*\(|\b(input|steps|run|key|key_uuid|reference|result|reply)\b"
)
_URL_PASSWORD = re.compile(r"://[^/?#@:\s]*:[^/?#@\s\0]+@")
_ASSIGNED = re.compile(r"""(?<![\w-])([\w-]{1,60})["']?(?:=|: ?)["']?(?=((?:\w+ )?[^\s&"',;]+))""")
_FIX = (
    "This looks like a credential, and this file is stored and shown. "
    "Set it as an environment variable, and write \"{{ secret('NAME') }}\" in its place. "
    "If it is not one, put it in the step's `input` under another name, and read it from there."
)


def literal_credentials(document: Any) -> Iterator[tuple[FieldPath, str]]:
    for path, name, value in _leaves(document, (), ""):
        if _is_credential(path, name, value):
            yield path, _FIX


def _leaves(part: Any, path: FieldPath, name: str) -> Iterator[tuple[FieldPath, str, str]]:
    """Yield each scalar's path, name and text. A command argument is named by its option."""
    if isinstance(part, dict):
        for key, item in part.items():
            yield from _leaves(item, (*path, key), key)
    elif isinstance(part, list):
        for index, item in enumerate(part):
            before = str(part[index - 1]) if index and name == "run" else ""
            is_value = before.startswith("--") and not str(item).startswith("-")
            yield from _leaves(item, (*path, index), before if is_value else name)
    elif type(part) in (str, int):
        yield path, name, str(part)


def _is_credential(path: FieldPath, name: str, value: str) -> bool:
    # NUL replaces each expression whose value is only known at run time.
    typed = _EXPRESSION.sub(lambda found: "\0" if _READS.search(found[0]) else found[0], value)
    if ISSUED.search(value) or _URL_PASSWORD.search(typed):
        return True
    if path[0] == "workflows":
        return (
            path[2:3] == ("steps",) and "input" in path[4:-1] and _is_credential_value(name, typed)
        )
    within = {*path[2:]} if path[0] == "adapters" else {*path}
    if within & _TEXTS_SENT and any(
        _is_credential_value(*pair) for pair in _ASSIGNED.findall(typed)
    ):
        return True
    return bool(within & {*_FIELDS_SENT, "run"}) and _is_credential_value(name, typed)


def _is_credential_value(name: str, typed: str) -> bool:
    if (
        "\0" in typed
        or typed.startswith("$")
        or not (names_a_credential(name) or _KEY.search(name))
    ):
        return False
    return len(typed) >= (1 if _ALWAYS.search(name) else _SHORTEST)
