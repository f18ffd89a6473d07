"""What each adapter type must provide to be read from the definitions file."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from marshmallow import fields

from app.policy.model.enums import Mode

# The names that expressions in any request may use.
REQUEST_NAMES = ("input", "key", "key_uuid", "run")


class CallDefinition:
    """The base class of each type's model: the loaded `http`, `smtp` or similar part."""

    type_name: ClassVar[str]  # The name of that part in the file.


@dataclass(frozen=True)
class QueryType:
    """How a type is used in a `lookup` or a `progress` query."""

    # Builds the model from the loaded part. It also gets the call that the adapter itself makes.
    build: Callable[[dict[str, Any], CallDefinition], CallDefinition]
    # Checks the query with the given name in a loaded adapter.
    check: Callable[[dict[str, Any], str], None]


@dataclass(frozen=True)
class AdapterType:
    model: type[CallDefinition]
    # Makes the schema field for the part, given the names that its expressions may use.
    field: Callable[[tuple[str, ...]], fields.Nested]
    # Builds the model from the loaded part.
    build: Callable[[dict[str, Any], Mode], CallDefinition]
    # Checks that the rest of a loaded adapter makes sense for this type.
    check: Callable[[dict[str, Any]], None]
    # Whether every call carries the key and its UUID, even if no expression names them.
    always_sends_key: bool
    query: QueryType | None
