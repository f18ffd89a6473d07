"""Derives the form fields for a workflow's input. The input schema still validates what is sent."""

from collections.abc import Iterator
from typing import Any

from app import values
from app.values import Json
from app.wording.phrases import capital

_MAX_DEPTH = 3
_TYPES = ("string", "integer", "number")


def input_fields(schema: Any) -> list[Json]:
    """Return the form's fields, or none if the schema names none.

    Values are given as text, so that a browser does not round numbers.
    """
    return list(_fields(schema, (), ())) if _members(schema) else []


def _members(schema: Any) -> dict[str, Any]:
    if not isinstance(schema, dict) or schema.get("type", "object") != "object":
        return {}
    named = schema.get("properties", {})
    return {**named, **{name: {} for name in _required(schema) if name not in named}}


def _required(schema: Json) -> list[str]:
    return names if isinstance(names := schema.get("required"), list) else []


def _fields(
    schema: Json, path: tuple[str, ...], labels: tuple[str, ...], needed: bool = True
) -> Iterator[Json]:
    for name, member in _members(schema).items():
        member = member if isinstance(member, dict) else {}
        label = (*labels, member.get("title") or name.replace("_", " "))
        required = needed and name in _required(schema)
        if _members(member) and len(path) < _MAX_DEPTH:
            yield from _fields(member, (*path, name), label, required)
            continue
        kind, choices = _kind(member)
        yield {
            "path": [*path, name],
            "label": capital(": ".join(label)),
            "hint": member.get("description"),
            "required": required,
            "kind": kind,
            "choices": [{"label": _label(each), "text": values.text(each)} for each in choices],
            "text": _text(member["default"], kind) if "default" in member else "",
        }


def _kind(member: Json) -> tuple[str, list[Any]]:
    declared = member.get("type")
    if "enum" in member or declared == "boolean":
        return "choice", member.get("enum", [True, False])
    if declared in _TYPES:
        return declared, []
    return "json" if declared in ("object", "array") else "any", []


def _text(value: Any, kind: str) -> str:
    return value if kind == "string" and isinstance(value, str) else values.text(value)


def _label(choice: Any) -> str:
    if isinstance(choice, bool):
        return "Yes" if choice else "No"
    return choice if isinstance(choice, str) and choice else values.text(choice)
