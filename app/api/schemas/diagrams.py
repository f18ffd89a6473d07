"""Schemas for a workflow's diagram, which the run page and the definitions page share."""

from marshmallow import Schema, fields

from app.api.schemas.fields import many, optional


class StateCount(Schema):
    headline = fields.String()
    count = fields.Integer()
    state = fields.String()
    ending = optional()
    error = optional()


class Node(Schema):
    name = fields.String()
    note = fields.String(metadata={"description": "What the box says below the name."})
    repeats = fields.Boolean()
    status = fields.Nested(StateCount, allow_none=True)
    text = fields.String(metadata={"description": "The same as a sentence."})


class Stage(Schema):
    nodes = many(Node)


class Diagram(Schema):
    stages = many(Stage)
    size = fields.Integer()
