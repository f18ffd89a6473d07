"""Schemas for uploading a statement, and for what its comparison shows."""

from typing import Any

from marshmallow import Schema, ValidationError, fields, validate

from app.api.schemas import bulk
from app.api.schemas.fields import (
    Moment,
    Page,
    PageQuery,
    Words,
    identifier,
    many,
    one_of,
    optional,
    strings,
)
from app.definitions.durations import seconds
from app.policy.statements.model import Group, Why

COUNTED = [group for group in Group if group is not Group.UNDECIDED]


class _Pair(Words):
    """A name and a value, written as `NAME=VALUE`. The value may be empty."""

    def _deserialize(self, value: Any, *_: Any, **__: Any) -> Any:
        name, equals, rest = (super()._deserialize(value) or "").partition("=")
        if not (equals and name.strip()):
            raise ValidationError("Write a name, = and a value, as in Status=booked.")
        return name.strip(), rest.strip()

    def _serialize(self, value: Any, *_: Any, **__: Any) -> str:
        return "=".join(value)


class _Duration(fields.String):
    def _deserialize(self, value: Any, *_: Any, **__: Any) -> Any:
        try:
            return seconds(value)
        except ValueError as error:
            raise ValidationError(str(error)) from None

    def _serialize(self, value: Any, *_: Any, **__: Any) -> str | None:
        if value is None:
            return None
        units = (("d", 86400), ("h", 3600), ("m", 60))
        unit, size = next((each for each in units if value and value % each[1] == 0), ("s", 1))
        return f"{value / size:.3f}".rstrip("0").rstrip(".") + unit


class StatementLayout(Schema):
    key = Words(200)
    match = fields.List(_Pair(400), validate=validate.Length(max=10))
    reference = Words(200)
    only = fields.List(_Pair(400), validate=validate.Length(max=50))  # type: ignore[assignment]
    every_row = fields.Boolean()
    settles_within = _Duration(allow_none=True)


class StatementFile(Schema):
    name = Words(200, metadata={"description": "The file's name, for messages and receipts."})


class StatementColumnQuery(StatementFile):
    age = fields.Float(
        load_default=0.0,
        validate=validate.Range(0, 10**9),
        metadata={"description": "How many seconds ago the file was saved, for `suggested_to`."},
    )


class NewStatement(StatementLayout, StatementFile):
    id = identifier(80, required=True)
    complete_from = Moment()
    complete_to = Moment()
    reason = Words(500)


class StatementValue(Schema):
    value = fields.String()
    count = fields.Integer()


class StatementColumn(Schema):
    name = fields.String()
    distinct = fields.Integer()
    values = many(StatementValue)


class StatementColumns(Schema):
    rows = fields.Integer()
    columns = many(StatementColumn)
    settings = fields.Nested(StatementLayout, metadata={"description": "The adapter's own."})
    settings_in_file = fields.Nested(
        StatementLayout, metadata={"description": "The same, spelled as this file spells them."}
    )
    absent_after = _Duration(allow_none=True)
    suggested_from = Moment()
    suggested_to = Moment()
    may_show_absence = fields.Boolean(metadata={"description": "Whether the caller's role can."})


class StatementEntry(Schema):
    group = one_of(Group)
    run = optional()
    step = optional()
    rows = fields.List(fields.Integer())
    references = strings()
    why = one_of(Why, allow_none=True)
    text = optional()
    outcome = fields.String(
        allow_none=True, metadata={"description": "As in a bulk action. Null if nothing applies."}
    )


class StatementReason(Schema):
    why = one_of(Why)
    count = fields.Integer()
    text = fields.String()
    advice = optional()


class StatementGroup(Schema):
    group = one_of(Group)
    count = fields.Integer()
    text = fields.String()
    will = fields.String()
    reasons = many(StatementReason)
    examples = many(StatementEntry)


class Statement(bulk.Bulk):
    adapter = fields.String()
    name = fields.String()
    digest = fields.String()
    settings = fields.Nested(StatementLayout)
    complete_from = Moment()
    complete_to = Moment()
    rows = fields.Integer()
    rows_left_out = fields.Integer(metadata={"description": "Those that `only` leaves out."})
    note = optional()
    counts = fields.Nested(
        Schema.from_dict({str(each): fields.Integer() for each in COUNTED}, name="StatementCounts")
    )
    undecided = fields.Integer(metadata={"description": "The steps that stay in doubt."})
    summary = many(StatementGroup)
    to_retry = fields.Integer(metadata={"description": "Shown absent, and waiting for a retry."})
    retry_filters = fields.String(metadata={"description": "The query that lists those steps."})


class StatementEntryQuery(PageQuery):
    group = one_of(Group)


class StatementEntryPage(Page):
    items = many(StatementEntry)
