"""Schemas for the summary of the worklist."""

from typing import Any

from marshmallow import Schema, ValidationError, fields, validate, validates_schema

from app.api.schemas.fields import Moment, many, one_of
from app.api.schemas.filters import Duration, StepFilter
from app.policy.model.enums import Category, State

_MOST_BUCKETS = 500


class SummaryQuery(StepFilter):
    top = fields.Integer(load_default=5, validate=validate.Range(1, 100))
    trend_window = Duration(load_default=24 * 3600.0)
    trend_bucket = Duration(load_default=3600.0)

    @validates_schema
    def _buckets_fit(self, given: dict[str, Any], **_: Any) -> None:
        if not 1 <= given["trend_window"] / given["trend_bucket"] <= _MOST_BUCKETS:
            message = f"The trend's window must hold 1 to {_MOST_BUCKETS} buckets."
            raise ValidationError(message, "trend_bucket")


class Count(Schema):
    name = fields.String()
    count = fields.Integer()


class CategoryCount(Count):
    name = one_of(Category)
    label = fields.String()


class Bucket(Schema):
    start = Moment()
    count = fields.Integer(metadata={"description": "Steps that last changed in this period."})
    dead_letters = fields.Integer(metadata={"description": "Steps that became dead letters in it."})


class CauseAction(Schema):
    name = fields.String(metadata={"description": "A bulk action, or `reconcile`."})
    count = fields.Integer(metadata={"description": "The steps that it would take."})
    label = fields.String()
    permitted = fields.Boolean()


class Cause(Schema):
    adapter = fields.String()
    state = one_of(State)
    cause = fields.String(metadata={"description": "A code, and the names of any policy rules."})
    dead = fields.Boolean()
    count = fields.Integer()
    first_at = Moment()
    last_at = Moment()
    answered_at = Moment()
    headline = fields.String()
    period = fields.String(metadata={"description": "Completes the headline's sentence."})
    text = fields.String()
    filters = fields.String(metadata={"description": "The query string that lists these steps."})
    actions = many(CauseAction)


class Summary(Schema):
    causes = many(Cause)
    steps_of_other_causes = fields.Integer()
    total = fields.Integer(metadata={"description": "Each step once, whatever its flags."})
    total_dead_letters = fields.Integer()
    long_outages = fields.List(
        fields.String(), metadata={"description": "Adapters whose open breaker needs a person."}
    )
    total_needing_person = fields.Integer(
        metadata={"description": "The dead letters, and one for each long outage."}
    )
    retryable_count = fields.Integer(metadata={"description": "Dead letters safe to retry."})
    oldest_dead_at = Moment()
    categories = many(CategoryCount)
    directions = many(Count)
    event_families = many(Count)
    top_reasons = many(Count)
    reason_families = many(Count)
    top_actors = many(Count)
    actor_families = many(Count)
    top_dispatches = many(Count)
    dispatch_families = many(Count)
    trend = many(Bucket)
