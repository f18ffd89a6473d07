"""The API's dumper gives what marshmallow gives, for every schema of a response."""

import importlib
import pkgutil
import random

import pytest
from marshmallow import Schema, fields

from app.api import schemas
from app.api.schemas.dumping import dumper
from app.api.schemas.fields import Moment
from app.policy.model.enums import State

MODULES = [
    importlib.import_module(f"{schemas.__name__}.{module.name}")
    for module in pkgutil.iter_modules(schemas.__path__)
    if module.name not in ("filters", "statements")  # Their fields dump types of their own.
]
SCHEMAS = {
    each
    for module in MODULES
    for each in vars(module).values()
    if isinstance(each, type) and issubclass(each, Schema) and "Query" not in each.__name__
}


def view_for(schema, chance, depth=0):
    present = (each for each in schema.dump_fields.items() if chance.random() < 0.8)
    view = {field.attribute or name: value_for(field, chance, depth) for name, field in present}
    # For a missing key, marshmallow would take the method of that name.
    return {**dict.fromkeys(dir(dict)), **view, "not_in_the_schema": "secret"}


def value_for(field, chance, depth):
    if chance.random() < 0.1 or depth > 4:
        return None
    match field:
        case fields.Nested():
            return view_for(field.schema, chance, depth + 1)
        case fields.List():
            return tuple(value_for(field.inner, chance, depth) for _ in range(chance.randrange(3)))
        case fields.Dict():
            return {"a": field.value_field and value_for(field.value_field, chance, depth)}
        case Moment() | fields.Number() | fields.Boolean():
            return chance.choice((0, 1, 2.5, True))
    return chance.choice(("text", State.UNKNOWN) if type(field) is fields.String else ("a-b-c-d",))


@pytest.mark.parametrize("kind", sorted(SCHEMAS, key=repr), ids=lambda kind: kind.__name__)
def test_dump_is_that_of_marshmallow(kind):
    schema = kind()
    dump = dumper(schema)
    for seed in range(10):
        view = view_for(schema, random.Random(seed))
        assert repr(dump(view)) == repr(schema.dump(view))
