"""Handles `env()` and `secret()` in definitions. Only the values of `env()` are stored."""

import re
from typing import Any

from marshmallow import pre_load

from app.definitions.expressions.templates import Expression, Text
from app.definitions.fields import Part, at
from app.policy.privacy.redaction import names_a_credential

SETTING_NAMES = ("env", "secret")
_ENV = re.compile(r"""(?<![\w.])env(\(\s*["'](\w+)["']\s*\))""")


class CallPart(Part):
    """A part that describes a call, and so may read settings."""

    @pre_load
    def _credentials_are_secrets(self, given: Any, **_: Any) -> Any:
        return as_secrets(given)


def as_secrets(value: Any, is_credential: bool = False) -> Any:
    """Rewrite env() as secret() wherever it clearly reads a credential."""
    if isinstance(value, dict):
        return {name: as_secrets(item, names_a_credential(name)) for name, item in value.items()}
    if isinstance(value, list):
        return [as_secrets(item, is_credential) for item in value]
    if not isinstance(value, str) or "{{" not in value:
        return value
    return _ENV.sub(
        lambda env: f"secret{env[1]}" if is_credential or names_a_credential(env[2]) else env[0],
        value,
    )


def only_secrets(given: Any, field: str) -> None:
    for each in given if isinstance(given, list) and given else [given]:
        match each:
            case Text(parts=(Expression(secrets=(_,)),)):
                continue
        raise at((field,), "Definitions are stored. Write \"{{ secret('NAME') }}\".")
