"""The forms that are made from an input schema, and an input as labelled values."""

from marshmallow import Schema, fields

from app.api.projections.input_fields import KINDS
from app.api.schemas.fields import many, one_of, strings


class FormEntry(Schema):
    node = fields.Integer(metadata={"description": "A position in `nodes`."})
    name = fields.String()
    text = fields.String()
    zone = fields.String()
    blank = fields.String(metadata={"description": "The JSON that an empty control stands for."})
    masked = fields.Boolean()
    picked = strings()
    chosen = fields.Integer()
    members = fields.List(fields.Dict(), metadata={"description": "Entries, each with a name."})
    entries = fields.List(fields.Dict(), metadata={"description": "Entries."})


class FormOption(Schema):
    label = fields.String()
    value = fields.String(metadata={"description": "As JSON."})


class FormMember(Schema):
    name = fields.String()
    label = fields.String()
    node = fields.Integer()
    required = fields.Boolean()
    autocomplete = fields.String()


class FormNode(Schema):
    kind = one_of(KINDS)
    title = fields.String()
    hint = fields.String()
    nullable = fields.Boolean()
    sensitive = fields.Boolean()
    default = fields.Nested(FormEntry)
    keyboard = fields.String()
    multiline = fields.Boolean()
    options = many(FormOption)
    members = many(FormMember)
    variants = many(FormMember)
    others = fields.Integer()
    takes_others = fields.Boolean()
    first = fields.List(fields.Integer())
    item = fields.Integer()
    least = fields.Integer()
    most = fields.Integer(allow_none=True)


class InputForm(Schema):
    nodes = many(FormNode)
    entry = fields.Nested(FormEntry)


class DetailRow(Schema):
    label = fields.String()
    values = strings()


class DetailGroup(Schema):
    heading = fields.String()
    rows = many(DetailRow)


class Details(Schema):
    groups = many(DetailGroup)
    is_complete = fields.Boolean()
