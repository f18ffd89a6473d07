"""Checks that several adapter types apply to the other fields of an adapter."""

from typing import Any

from app.definitions.fields import at
from app.policy.model.enums import Mode

REPLY_TESTS = ("succeeded", "rejected", "retryable")
REPLY_FIELDS = (*REPLY_TESTS, "reference", "result", "reason", "idempotency.replayed")


def refuse(adapter: dict[str, Any], message: str, *fields: str) -> None:
    """Raise `message` at the first of the fields, such as `rate_limit.when`, that is present."""
    for *outer, name in (field.split(".") for field in fields):
        if name in (adapter.get(outer[0], {}) if outer else adapter):
            raise at((*outer, name), message)


def require_write(adapter: dict[str, Any], message: str) -> None:
    if adapter.get("mode", Mode.WRITE) != Mode.WRITE:
        raise at(("mode",), message)


def check_mode(adapter: dict[str, Any]) -> None:
    """Check that an adapter has the fields that its mode needs, and none that it cannot use."""
    mode = adapter.get("mode", Mode.WRITE)
    if mode == Mode.WRITE and adapter.get("reference") is None:
        raise at(
            ("reference",),
            'A write needs the name of its effect, such as "{{ reply.json.id }}". '
            'If its replies name nothing, say "{{ key }}".',
        )
    for name in ("idempotency", "lookup", "callback", "statement"):
        if mode != Mode.WRITE and name in adapter:
            raise at((name,), f"A {mode} has no effect that could be in doubt. Remove this.")
    if mode == Mode.COMPUTE and (found := {"reference", "progress"} & {*adapter}):
        raise at((min(found),), "A computation is named by its output's digest. Remove this.")
