"""Schemas for each adapter's health, recent calls and open steps."""

from marshmallow import Schema, fields

from app.api.schemas.breakers import Breaker
from app.api.schemas.definitions import AdapterDefinition
from app.api.schemas.fields import Moment, many, one_of
from app.policy.rules.contract_gaps import Gap
from app.wording.destinations import COUNTS, Health


class HourOfCalls(Schema):
    start = Moment()
    calls = fields.Integer(metadata={"description": "Lookups and polls are not counted."})
    succeeded = fields.Integer()
    refused = fields.Integer(metadata={"description": "Rejected or rate limited."})
    not_sent = fields.Integer()
    unclear = fields.Integer()
    mean_seconds = fields.Float(allow_none=True)


class StepCount(Schema):
    label = fields.String()
    count = fields.Integer()
    filters = fields.String(metadata={"description": "The query that lists these steps."})


class ContractGap(Schema):
    code = one_of(Gap)
    field = fields.String()
    text = fields.String()


class Destination(AdapterDefinition):
    health = one_of(Health)
    headline = fields.String()
    breaker = fields.Nested(Breaker, allow_none=True)
    hours = many(HourOfCalls)
    counts = fields.Nested(
        Schema.from_dict({name: fields.Nested(StepCount) for name in COUNTS}, name="StepCounts")
    )
    gaps = many(ContractGap)
    has_lookup = fields.Boolean()
    can_reconcile = fields.Boolean()


class DestinationQuery(Schema):
    """There are no filters."""


class Destinations(Schema):
    items = many(Destination)
