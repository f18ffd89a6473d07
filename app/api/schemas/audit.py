"""Schemas for the audit list and its filters."""

from marshmallow import Schema, fields

from app.api.schemas.fields import Moment, Page, PageQuery, Words, many, one_of, optional
from app.api.schemas.filters import When
from app.policy.model.enums import Audited


class AuditQuery(PageQuery):
    kind = fields.List(one_of(Audited))
    name = Words(200, metadata={"description": "The actor or the subject, in any case."})
    since = When()
    until = When()


class AuditEntry(Schema):
    number = fields.Integer()
    at = Moment()
    kind = one_of(Audited)
    label = fields.String()
    actor = optional()
    subject = optional()
    text = fields.String()
    detail = fields.Dict()


class AuditPage(Page):
    items = many(AuditEntry)
