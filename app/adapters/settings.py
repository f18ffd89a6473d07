"""Reads the environment variables and secrets that `env()` and `secret()` name."""

import contextlib
import functools
import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from app.definitions.expressions.templates import RenderError, expressions_in, value_of
from app.definitions.model import Adapter
from app.policy.privacy.redaction import holds_a_password
from app.policy.rules import accounts


@dataclass(frozen=True)
class Settings:
    variables: Mapping[str, str]
    secrets: Mapping[str, str]

    def env(self, name: str) -> str:
        if name not in self.variables:
            problem = f"the environment variable {name} is not set, or holds a password"
            raise RenderError(f"{problem} and so needs secret()", is_setting=True)
        return self.variables[name]

    def secret(self, name: str) -> str:
        if name not in self.secrets:
            problem = f"{name} is not set, and {name}_FILE names no readable file"
            raise RenderError(problem, is_setting=True)
        return self.secrets[name]


def variables_of(adapter: Adapter, environment: Mapping[str, str]) -> dict[str, str]:
    """Return the adapter's `env()` values, except URLs with a password: these values are stored."""
    found = {name: environment[name] for name in adapter.variables if name in environment}
    return {name: value for name, value in found.items() if not holds_a_password(value)}


def secrets_of(adapter: Adapter, environment: Mapping[str, str]) -> dict[str, str]:
    found = {name: read_secret(name, environment) for name in adapter.secrets}
    return {name: value for name, value in found.items() if value}


def missing_from(environment: Mapping[str, str], adapters: Iterable[Adapter]) -> list[str]:
    missing: set[str] = set()
    for adapter in adapters:
        found = {*variables_of(adapter, environment), *secrets_of(adapter, environment)}
        missing |= {*adapter.variables, *adapter.secrets} - found
    return sorted(missing)


def missing_callback_secrets(
    environment: Mapping[str, str], adapters: Iterable[Adapter]
) -> list[str]:
    """List the unset callback secrets. One of several is enough, since others may be retired."""
    missing: set[str] = set()
    for secret in (adapter.callback.secret for adapter in adapters if adapter.callback):
        names = [name for each in expressions_in(secret) for name in each.secrets]
        if not any(read_secret(name, environment) for name in names):
            missing |= {*names}
    return sorted(missing)


def fingerprint(secrets: Mapping[str, str], salt: str) -> str:
    return _slow_hash(repr(sorted(secrets.items())), salt) if secrets else ""


def account_of(adapter: Adapter, current: Adapter | None, found: Settings, salt: str) -> str:
    """Return a fingerprint of the account that this version of an adapter now signs in to."""
    named = {name: found.secrets[name] for name in adapter.account_secrets & found.secrets.keys()}
    if oauth2 := adapter.auth and adapter.auth.oauth2:
        with contextlib.suppress(RenderError):  # Then no token can be had, and nothing is sent.
            scope = {"env": found.env, "secret": found.secret}
            named["oauth2:"] = repr(value_of([oauth2.token_url, oauth2.client_id], scope))
    current_account = current.account if current else None
    return fingerprint(accounts.identity(named, adapter.account, current_account), salt)


def read_secret(name: str, environment: Mapping[str, str]) -> str | None:
    if environment.get(name) or not (file := environment.get(f"{name}_FILE")):
        return environment.get(name)
    try:
        return Path(file).read_text(encoding="utf-8-sig").strip()
    except (OSError, UnicodeError):
        return None


@functools.lru_cache(maxsize=256)
def _slow_hash(text: str, salt: str) -> str:
    # The hash is slow and short, so that a copy of the database does not help to guess a secret.
    return hashlib.scrypt(text.encode(), salt=salt.encode(), n=2**14, r=8, p=1, dklen=8).hex()


_REMEMBERED = 16


class ReplacedSecrets:
    """Remembers the earlier values of rotated secrets, so that they are still redacted."""

    def __init__(self) -> None:
        self._used: dict[str, list[str]] = {}

    def before(self, secrets: Mapping[str, str]) -> list[str]:
        earlier = []
        for name, value in secrets.items():
            others = [each for each in self._used.get(name, ()) if each != value][-_REMEMBERED:]
            self._used[name] = [*others, value]
            earlier += others
        return earlier
