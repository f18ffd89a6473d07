"""The `record` adapter type in the definitions file: a request that is stored and not sent."""

from dataclasses import dataclass
from typing import Any

from marshmallow import fields

from app.definitions.adapters import validation
from app.definitions.adapters.adapter_type import (
    AdapterType,
    CallDefinition,
)
from app.definitions.fields import Part, Value


@dataclass(frozen=True)
class Record(CallDefinition):
    type_name = "record"

    request: Any = None


def _field(names: tuple[str, ...]) -> fields.Nested:
    return fields.Nested(Part.from_dict({"request": Value(names)}), allow_none=True)


def _check(adapter: dict[str, Any]) -> None:
    others = sorted({*adapter} - {"record", "effect", "consequence"})
    validation.refuse(adapter, "A record is kept here and calls nothing. Remove this.", *others)


TYPE = AdapterType(
    Record, _field, lambda given, _: Record(**given), _check, always_sends_key=False, query=None
)
