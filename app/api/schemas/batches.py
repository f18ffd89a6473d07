"""Schemas for batches and their totals."""

from marshmallow import Schema, fields

from app.api.schemas.fields import Moment, Page, PageQuery, Words, many, one_of
from app.policy.model.batches import BatchOutcome


class OutcomeCount(Schema):
    name = one_of(BatchOutcome)
    label = fields.String()
    text = fields.String()
    count = fields.Integer()


class Batch(Schema):
    name = fields.String()
    started_at = Moment()
    total = fields.Integer()
    finished = fields.Integer(metadata={"description": "The runs that have closed or expired."})
    text = fields.String()
    outcomes = many(OutcomeCount)


class BatchPage(Page):
    items = many(Batch)


class TotalsQuery(Schema):
    initiator = Words(100, load_default=None)


class BatchesQuery(TotalsQuery, PageQuery):
    pass
