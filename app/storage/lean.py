"""A dataclass as a dictionary of the fields that are not at their default.

Each class gets a function written for it. A loop over the fields would slow every turn.
"""

import functools
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from types import UnionType
from typing import Any, get_args, get_type_hints

Lean = Callable[[Any], dict[str, Any]]


@functools.cache
def lean_for(kind: type, *without: str) -> Lean:
    """Dataclasses in its fields are made lean too, but not those in a tuple or a mapping."""
    hints, lines = get_type_hints(kind), ["def lean(value):", "    made = {}"]
    known: dict[str, Any] = {}
    for field in fields(kind):
        if (name := field.name) in without:
            continue
        known[f"default_{name}"], kept = field.default, f"value.{name}"
        if inner := _dataclass_in(hints[name]):
            known[f"lean_{name}"], kept = lean_for(inner), f"{kept} and lean_{name}({kept})"
        lines.append(f"    if value.{name} is not default_{name}: made[{name!r}] = {kept}")
    exec("\n".join([*lines, "    return made"]), known)
    made: Lean = known["lean"]
    return made


def _dataclass_in(hint: Any) -> type | None:
    """The one that a field holds, unless it holds None."""
    choices = {*get_args(hint)} - {type(None)} if isinstance(hint, UnionType) else {hint}
    only = choices.pop()
    return only if isinstance(only, type) and is_dataclass(only) and not choices else None
