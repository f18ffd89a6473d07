"""Schemas for a bulk action's request, preview and progress."""

from marshmallow import Schema, fields, validate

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
from app.policy.actions.bulk import ACTIONS, SHOWN
from app.policy.model.enums import State
from app.storage.runtime.bulks import ACCEPTED, LEFT_OUT, PENDING
from app.wording.bulk import REFUSALS

_OUTCOMES = (PENDING, ACCEPTED, LEFT_OUT, *REFUSALS)
_ONE_BY_ONE = "Must be one of: {choices}. Other actions are taken one step at a time."


class NewBulk(Schema):
    id = identifier(80, required=True)  # Leaves room for the operation ids made from it.
    action = fields.String(
        required=True, validate=validate.OneOf([*map(str, ACTIONS)], error=_ONE_BY_ONE)
    )
    reason = Words()


class BulkConfirmation(Schema):
    reason = Words()


class Group(Schema):
    id = optional()
    included = fields.Boolean()
    reason = fields.String(metadata={"description": "A stable code for `why`."})
    state = one_of(State)
    headline = fields.String()
    count = fields.Integer()
    examples = strings()
    why = fields.String(metadata={"description": "This and `will` describe the first example."})
    will = strings()


class Refusal(Schema):
    outcome = one_of(REFUSALS)
    count = fields.Integer()
    text = fields.String()


class Since(Schema):
    moving = fields.Integer()
    resolved = fields.Integer()
    dead = fields.Integer()


class BulkRow(Schema):
    id = fields.String()
    action = fields.String()
    state = one_of(SHOWN)
    actor = fields.String()
    filters = fields.String()
    reason = optional()
    previewed_at = Moment()
    confirmed_at = Moment()
    ended_at = Moment()
    cancelled_by = optional()
    message = fields.String()
    matched = fields.Integer()
    included = fields.Integer()
    left_out = fields.Integer()
    pending = fields.Integer()
    accepted = fields.Integer()
    refused = fields.Integer(metadata={"description": "Includes the stale and cancelled ones."})
    stale = fields.Integer()
    refusals = many(Refusal)


class Bulk(BulkRow):
    permitted = fields.Boolean(metadata={"description": "Whether the caller may carry it out."})
    needs_reason = fields.Boolean()
    headline = fields.String()
    button = fields.String()
    outlook = optional()
    beyond_limit = fields.Integer(metadata={"description": "0, unless 0.3.0 made the preview."})
    groups = many(Group)
    since = fields.Nested(Since, metadata={"description": "The accepted steps' status now."})


class BulkQuery(PageQuery):
    state = fields.List(one_of(SHOWN))


class BulkPage(Page):
    items = many(BulkRow)


class Member(Schema):
    run = fields.String()
    step = fields.String()
    revision = fields.Integer()
    outcome = one_of(_OUTCOMES)
    group = optional()
    reason = optional()
    operation_id = optional()


class MemberQuery(PageQuery):
    outcome = fields.List(one_of(_OUTCOMES))
    group = identifier()


class MemberPage(Page):
    items = many(Member)
