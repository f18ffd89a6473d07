"""Schemas for the current definitions, pauses and workers."""

from marshmallow import Schema, fields

from app.api.schemas.diagrams import Diagram
from app.api.schemas.fields import Moment, Words, identifier, many, one_of, optional, strings
from app.api.schemas.input_forms import InputForm
from app.policy.model.enums import Consequence, Mode


class Pause(Schema):
    paused_by = fields.String()
    paused_at = Moment()
    reason = optional()


class ExpectedPause(Schema):
    expected_revision = identifier(40)  # The `pause_revision` that the caller last saw.


class NewPause(ExpectedPause):
    reason = Words()


class Definition(Schema):
    name = fields.String()
    version = fields.String()
    sentences = strings()


class AdapterDefinition(Definition):
    effect = fields.String()
    mode = one_of(Mode)
    consequence = one_of(Consequence)
    pause = fields.Nested(Pause, allow_none=True)
    pause_revision = fields.String()


class WorkflowDefinition(Definition):
    diagram = fields.Nested(Diagram)
    input_schema = fields.Raw(allow_none=True)
    pause = fields.Nested(Pause, allow_none=True)
    pause_revision = fields.String()


class Worker(Schema):
    name = fields.String()
    started_at = Moment()
    seen_at = Moment()


class Definitions(Schema):
    version = fields.String()
    adapters = many(AdapterDefinition)
    workflows = many(WorkflowDefinition)
    policy = many(Definition)
    workers = many(Worker)
    replaced_file = fields.String(
        allow_none=True,
        metadata={"description": "A process was started with this outdated definitions file."},
    )


class Startable(Schema):
    input_form = fields.Nested(InputForm)
    sensitive = strings()
    makes_ids = fields.Boolean(metadata={"description": "A run's id is made from its input."})
    name = fields.String()
    input_schema = fields.Raw(allow_none=True)


class Workflows(Schema):
    items = many(Startable)
