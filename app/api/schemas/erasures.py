"""Schemas for an erasure. A person's value goes in a body, since proxies log addresses."""

from typing import Any

from marshmallow import Schema, ValidationError, fields, validate, validates_schema

from app.api.schemas.fields import Flag, Words, identifier, many, one_of, optional
from app.api.schemas.filters import StepFilter
from app.engine.maintenance.erasure import PAGE
from app.policy.privacy.retention import PurgeStatus
from app.wording import erasure as words

_NUMBER = validate.Range(0, 2**53)


class ErasureFilter(StepFilter):
    class Meta:
        exclude = ("query", "contains")  # These would pass over sensitive fields.


class _Value(Schema):
    query = Words(600, metadata={"description": "A whole word, even in a sensitive field."})


class ErasureSelection(_Value):
    runs = fields.List(identifier(), validate=validate.Length(1, 10_000))
    field = Words(200, metadata={"description": "Look for `query` only under this name."})
    filters = fields.Nested(ErasureFilter)
    after = fields.Integer(load_default=0, strict=True, validate=_NUMBER)

    @validates_schema
    def _check(self, given: dict[str, Any], **_: Any) -> None:
        # A listing can ignore an empty filter. Here, that would choose more runs than intended.
        for name, value in (*given.items(), *given.get("filters", {}).items()):
            if value in (None, []):
                raise ValidationError("It is empty.", name)
        if "field" in given and "query" not in given:
            raise ValidationError(words.FIELD_NEEDS_QUERY, "field")


class PreviewedRun(Schema):
    id = identifier(required=True)
    last_event = fields.Integer(required=True, strict=True, validate=_NUMBER)


class NewErasure(_Value):
    runs = fields.List(
        fields.Nested(PreviewedRun), required=True, validate=validate.Length(max=PAGE)
    )
    reason = Words(required=True)


class ErasureRun(Schema):
    id = fields.String()
    status = one_of(PurgeStatus)
    why = fields.String()
    workflow = optional()
    last_event = fields.Integer(allow_none=True)
    found_in = fields.String(allow_none=True, metadata={"description": "`data` or `text`."})


class ErasurePreview(Schema):
    items = many(ErasureRun)
    next = fields.Integer(allow_none=True, metadata={"description": "The next page's `after`."})
    bulk_actions = fields.Integer(metadata={"description": "Those that hold the value."})
    stays_in = fields.Dict(fields.String(), fields.Integer())


class Erasure(Schema):
    items = many(ErasureRun)
    needs_cleanup = fields.Boolean(metadata={"description": "Copies may remain until a cleanup."})


class NewCleanup(Schema):
    compact = Flag(load_default=False, metadata={"description": "Rewrite even a large file."})


class Cleanup(Schema):
    cleanup = fields.String(metadata={"description": "`done`. Anything less is a 409."})
