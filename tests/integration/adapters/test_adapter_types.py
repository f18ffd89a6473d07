"""The two tables of adapter types, and the folders, name the same types."""

import inspect
from pathlib import Path
from pkgutil import resolve_name

import pytest

from app import adapters
from app.adapters.registry import IMPLEMENTATIONS
from app.adapters.sender import Client
from app.definitions.adapters.adapter_type import CallDefinition
from app.definitions.adapters.registry import ADAPTER_TYPES, QUERY_TYPES


def test_every_type_is_in_both_tables_and_has_a_folder():
    models = {model.type_name: model for model in CallDefinition.__subclasses__()}
    assert {name: each.model for name, each in ADAPTER_TYPES.items()} == models
    assert {name: each.model for name, each in IMPLEMENTATIONS.items()} == models
    folders = {file.parent.name for file in Path(adapters.__file__).parent.glob("*/__init__.py")}
    assert folders - {"auth", "replies"} == {*models}


# The engine handles the writes of these two itself.
@pytest.mark.parametrize("name", sorted({*ADAPTER_TYPES} - {"external", "record"} | {*QUERY_TYPES}))
def test_every_type_that_a_worker_sends_has_a_renderer_and_a_client(name, tmp_path):
    row = IMPLEMENTATIONS[name]
    assert row.render.__module__ == f"app.adapters.{name}.render"
    client = resolve_name(row.client)
    inspect.signature(client).bind(tmp_path)
    for method in ("send", "close"):
        expected = inspect.signature(getattr(Client, method))
        assert inspect.signature(getattr(client, method)) == expected
