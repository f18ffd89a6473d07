"""Schemas for the adapters' circuit breakers."""

from marshmallow import Schema, fields

from app.api.schemas.fields import Moment, many, one_of
from app.policy.rules.traffic.outages import BreakerState


class Breaker(Schema):
    adapter = fields.String()
    state = one_of(BreakerState)
    since = Moment()
    waiting = fields.Integer(metadata={"description": "Steps whose write it holds back."})
    failed_trials = fields.Integer()
    next_trial_at = Moment()
    trial_in_flight = fields.Boolean()
    needs_person = fields.Boolean(metadata={"description": "Open for an hour, with steps waiting."})


class Breakers(Schema):
    items = many(Breaker)
