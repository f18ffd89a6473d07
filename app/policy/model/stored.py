"""Declares the fields of stored values: their names in the store, and what user data they hold.

The stored name is written out, so that renaming a field in the code cannot break a store. A field
at its default is left out of the store, so changing a default takes a migration.
"""

from collections.abc import Callable
from dataclasses import MISSING, Field, field, fields, is_dataclass
from enum import Enum, auto
from functools import cache
from typing import Any, NamedTuple, TypeVar, get_args, get_type_hints

T = TypeVar("T")


class Holds(Enum):
    """What a text field holds. That decides how it is masked, and what retention does with it."""

    OURS = auto()  # A name, key or version that Counterfoil or the definitions made.
    DIGEST = auto()  # It is masked, because guesses at a sensitive value could be tried against it.
    REFERENCE = auto()  # It is masked if it repeats a sensitive value.
    REPLY = auto()  # A destination's words, or an error that may quote data. Masked and purged.
    RULE_ERROR = auto()  # The same, but errors that differ must still differ once purged.
    FREE_TEXT = auto()  # A note or a stack trace. It is shown as it is, and purged.
    REASON = auto()  # The reason that a person gave for a decision. Only an erasure removes it.


class StoredField(NamedTuple):
    name: str
    stored_name: str
    holds: Holds | None
    type: Any
    default: Any


def stored(name: str, holds: Holds | None = None, *, default: Any = MISSING) -> Any:
    """Declare a field that is stored under `name`. A text field must also give `holds`."""
    return field(default=default, metadata={"stored": (name, holds)})


@cache
def stored_fields(kind: type) -> tuple[StoredField, ...]:
    """Return the stored fields of a class. Raises TypeError if one is not fully declared."""
    hints = get_type_hints(kind)
    return tuple(_declared(kind, each, hints[each.name]) for each in fields(kind))


def with_text_replaced(value: T, replacement: Callable[[str, StoredField, Any], str | None]) -> T:
    """Copy a stored value, or a tuple of them, with each text in it replaced.

    `replacement` is given the text, its field, and the value that has the field.
    """

    def copied(part: Any, field: StoredField | None, owner: Any) -> Any:
        if isinstance(part, str) and field and field.holds:
            return part and replacement(part, field, owner)
        if isinstance(part, tuple):
            return tuple(copied(item, field, owner) for item in part)
        if isinstance(part, dict):
            return {name: copied(item, field, owner) for name, item in part.items()}
        if not is_dataclass(part):
            return part
        kind: Any = type(part)
        return kind(*(copied(getattr(part, each.name), each, part) for each in stored_fields(kind)))

    result: T = copied(value, None, None)
    return result


def _declared(kind: type, declared: Field[Any], hint: Any) -> StoredField:
    name, holds = declared.metadata.get("stored", (None, None))
    if name is None or (holds is None and _can_hold_text(hint)):
        where = f"{kind.__name__}.{declared.name}"
        raise TypeError(f"Declare {where} with stored(), and say what its text holds.")
    return StoredField(declared.name, name, holds, hint, declared.default)


def _can_hold_text(hint: Any) -> bool:
    return hint is str or any(map(_can_hold_text, get_args(hint)))
