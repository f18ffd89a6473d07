"""The `external` adapter type in the definitions file: a write that the user's own job makes."""

from dataclasses import dataclass
from typing import Any

from marshmallow import fields

from app.definitions.adapters import validation
from app.definitions.adapters.adapter_type import (
    AdapterType,
    CallDefinition,
)
from app.definitions.fields import Duration, Part


@dataclass(frozen=True)
class External(CallDefinition):
    type_name = "external"

    expected_within: float = 900.0  # If no job comes in this time, a due write needs a person.


class _Schema(Part):
    expected_within = Duration()


def _check(adapter: dict[str, Any]) -> None:
    """Unlike `http`, this cannot check that the key is sent, since the job makes the request."""
    validation.require_write(adapter, "Only a write needs a guard. Remove this.")
    message = "Your job reads the reply of an external call, and tells the guard. Remove this."
    validation.refuse(
        adapter, message, *validation.REPLY_FIELDS, "rate_limit.when", "rate_limit.until"
    )


TYPE = AdapterType(
    External,
    field=lambda _: fields.Nested(_Schema, allow_none=True),
    build=lambda given, _: External(**given),
    check=_check,
    always_sends_key=False,
    query=None,
)
