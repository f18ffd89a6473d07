"""The `statement` part of an adapter: how `reconcile` reads its destination's statements."""

from typing import Any

from marshmallow import ValidationError, fields, post_load, validates_schema

from app.definitions.fields import Duration, Part, Words, at
from app.policy.statements.model import Layout
from app.policy.statements.request import MATCH_FIELD

_Pairs = tuple[tuple[str, ...], ...]


class _Match(fields.Field[_Pairs]):
    def _deserialize(self, value: Any, *_: Any, **__: Any) -> _Pairs:
        if not value or not isinstance(value, dict):
            raise ValidationError("Name a column for each field, as in {input.order: Order}.")
        for field, column in value.items():
            if not MATCH_FIELD.fullmatch(field):
                raise at(
                    (field,), "Name a field of the step's input, as `input.order`, or `run.id`."
                )
            if not isinstance(column, str) or not column.strip():
                raise at((field,), "Write the column's heading as text.")
        return tuple(value.items())


class _Only(fields.Field[_Pairs]):
    def _deserialize(self, value: Any, *_: Any, **__: Any) -> _Pairs:
        if not value or not isinstance(value, dict):
            raise ValidationError("Name a value for each column, as in {Status: booked}.")
        pairs = []
        for column, wanted in value.items():
            listed = wanted if isinstance(wanted, list) else [wanted]
            if not listed or not all(isinstance(each, str | int) for each in listed):
                raise at((column,), "Write a value, or a list of values, as text.")
            pairs += [(column, str(each)) for each in listed]
        return tuple(pairs)


class StatementSchema(Part):
    key = Words()
    match = _Match()
    reference = Words()
    only = _Only()  # type: ignore[assignment]
    every_row = fields.Boolean(
        truthy={True}, falsy={False}, error_messages={"invalid": "Write true or false."}
    )
    settles_within = Duration(may_be_zero=True)

    @validates_schema
    def _makes_each_choice_once(self, given: dict[str, Any], **_: Any) -> None:
        for one, other in (("key", "match"), ("only", "every_row")):
            if given.get(one) and given.get(other):
                raise at((other,), f"Use either `{one}` or `{other}`.")

    @post_load
    def _as_layout(self, given: dict[str, Any], **_: Any) -> Layout:
        return Layout(**given)


def without_statement(adapter: dict[str, Any]) -> dict[str, Any]:
    """Leave `statement` out of an adapter's version, so that editing it affects no step."""
    return {name: part for name, part in adapter.items() if name != "statement"}
