"""Schemas for offered actions, submitted commands and their operations."""

from functools import cache
from typing import Any, assert_never

from marshmallow import Schema, fields, validate

from app.api.schemas.fields import (
    EventId,
    Flag,
    Moment,
    Reference,
    Words,
    identifier,
    keepable,
    many,
    one_of,
    optional,
    strings,
)
from app.api.schemas.input_forms import InputForm
from app.policy.actions.spec import Body, Field, FieldKind
from app.policy.events import ReceiptKind
from app.policy.model.enums import ActionName, Friction, Role, State


class RevisableField(Schema):
    name = fields.String()
    is_text = fields.Boolean()
    sensitive = fields.Boolean()
    text = fields.String(metadata={"description": "The value itself, or its JSON if not text."})


class Finding(Schema):
    finding = one_of(("exists", "absent"))
    kind = one_of(ReceiptKind)
    required = strings()


class ReferenceWarning(Schema):
    value = fields.String()
    text = fields.String(metadata={"description": "Show this to a person who gives the value."})


class Form(Schema):
    revisable = fields.List(fields.Nested(RevisableField), attribute="fields", data_key="fields")
    input_form = fields.Nested(InputForm)
    references = strings()
    findings = many(Finding)
    input_digest = optional()
    target = optional()
    queued = strings()
    absent_from = Moment()
    warnings = many(ReferenceWarning)
    receipts = fields.List(fields.Integer())


class InputOption(Schema):
    value = fields.String()
    label = fields.String()


class ActionInput(Schema):
    name = fields.String()
    kind = one_of(FieldKind)
    label = fields.String()
    hint = fields.String()
    required = fields.Boolean()
    initial = fields.String()
    options = many(InputOption)
    finding = fields.String(
        allow_none=True, metadata={"description": "Ask for it only with this finding."}
    )


class ReviewSection(Schema):
    heading = fields.String()
    sentences = strings()


class Action(Schema):
    name = one_of(ActionName)
    label = fields.String()
    button = fields.String()
    available = fields.Boolean()
    primary = fields.Boolean()
    reason = fields.String(metadata={"description": "A stable code for `why`."})
    why = fields.String()
    available_at = Moment()
    looked_for = fields.Boolean(
        metadata={"description": "If unavailable, show `why` in its place."}
    )
    friction = one_of(Friction)
    role = one_of(Role)
    permitted = fields.Boolean(metadata={"description": "Whether the caller may take it."})
    outcomes = fields.List(one_of(State))
    basis = fields.String(
        allow_none=True,
        dump_default=None,
        metadata={"description": "What `will` rests on besides the revision. Send it back."},
    )
    will = fields.List(fields.String(), dump_default=list)
    form = fields.Nested(Form, allow_none=True)
    inputs = fields.List(
        fields.Nested(ActionInput), metadata={"description": "The fields that a form asks for."}
    )
    review = many(ReviewSection)


class PlannedRecovery(Schema):
    step = fields.String()
    revision = fields.Integer()
    effect = fields.String()
    references = strings()
    withdrawable = strings()
    owed = fields.Boolean()
    may_exist = fields.Boolean(metadata={"description": "An effect without a reference may exist."})
    links = strings()
    text = fields.String()


class RecoveryPlan(Schema):
    label = fields.String()
    primary = fields.Boolean()
    effects = many(PlannedRecovery)


class Operation(Schema):
    id = fields.String()
    action = one_of(ActionName)
    run = fields.String()
    step = optional()
    actor = fields.String()
    revision = fields.Integer()
    received_at = Moment()
    status = one_of(("accepted", "refused"))
    code = optional()
    completion = one_of(("pending", "completed", "dropped", "needs_review"), allow_none=True)
    completed_at = Moment()
    message = fields.String()
    outdated = fields.Boolean(
        metadata={"description": "The step has changed since the attempt that `message` describes."}
    )
    state = one_of(State, allow_none=True)
    linked = optional()


class Command(Schema):
    operation_id = identifier(required=True)
    revision = fields.Integer(required=True, strict=True, validate=validate.Range(0, 2**31))
    basis = Words(100)


@cache
def command_schema(body: Body) -> type[Schema]:
    """Build the request schema of an action. Actions with the same body share one schema."""
    declared = {each.name: _field(each) for each in body.fields}
    return type(body.name, (Command,), declared)


def _field(field: Field) -> fields.Field[Any]:
    options: dict[str, Any] = {"required": True} if field.required else {}
    nullable = {**options, "allow_none": not field.required}
    match field.kind:
        case FieldKind.LINE | FieldKind.PARAGRAPH | FieldKind.DIGEST | FieldKind.INPUT_DIGEST:
            assert isinstance(field.limit, int), f"{field.name} needs a maximum length."
            return Words(field.limit, **options)
        case FieldKind.KNOWN_REFERENCE | FieldKind.NEW_REFERENCE:
            return Reference(**options)
        case FieldKind.CHOICE:
            assert isinstance(field.limit, tuple), f"{field.name} needs its values."
            return one_of(field.limit, **nullable)
        case FieldKind.FLAG:
            return Flag(**nullable)
        case FieldKind.TIME:
            return Moment(**options)
        case FieldKind.EVENT:
            return EventId(**options)
        case FieldKind.JSON:
            return fields.Raw(validate=keepable, **nullable)
        case FieldKind.INPUT_CHANGES:
            return fields.Dict(validate=keepable, **nullable)
    assert_never(field.kind)
