"""Checks a workflow's `sensitive` field names, and tracks those fields through expressions."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from app.definitions.expressions.templates import Text, expressions_in
from app.definitions.fields import at
from app.definitions.input_schema.validation import referred_to
from app.definitions.suggestions import suggestion
from app.policy.privacy.sensitive_paths import NONE, WHOLE, Path, SensitivePaths, under, within

_ALTERNATIVES = ("items", "prefixItems", "allOf", "anyOf", "oneOf", "then", "else")


def check(names: Sequence[str], schema: Any) -> None:
    """Refuse a name that the input schema lacks, since a typo would silently hide nothing."""
    for index, name in enumerate(names):
        path = tuple(name.split("."))
        for depth, field in enumerate(path):
            if field not in (known := _fields_at(schema, path[:depth])):
                where = f"`{'.'.join(path[:depth])}` in the" if depth else "The"
                fix = suggestion(field, known) if known else "Declare it under `input`."
                raise at(("sensitive", index), f"{where} input schema has no `{field}`. {fix}")


def is_declared(schema: Any, path: Path) -> bool:
    return path[-1] in _fields_at(schema, path[:-1])


def sensitive_paths_of(tree: Any, scope: SensitivePaths) -> SensitivePaths:
    """Return the sensitive paths in the result of a compiled template.

    Anything that is computed from a sensitive field is sensitive too.
    """
    if isinstance(tree, dict):
        return NONE.union(
            *(within(sensitive_paths_of(item, scope), str(n)) for n, item in tree.items())
        )
    if isinstance(tree, list):
        return NONE.union(*(sensitive_paths_of(item, scope) for item in tree))
    found = list(expressions_in(tree))
    if isinstance(tree, Text) and len(tree.parts) == len(found) == 1 and found[0].copies:
        return under(scope, *found[0].copies)
    return WHOLE if any(under(scope, *path) for each in found for path in each.reads) else NONE


def _fields_at(schema: Any, path: Path) -> list[str]:
    def shapes(part: Any, followed: tuple[str, ...] = ()) -> Iterator[Mapping[str, Any]]:
        if isinstance(part, list):
            for each in part:
                yield from shapes(each, followed)
        elif isinstance(part, dict):
            yield part
            yield from shapes([part.get(name) for name in _ALTERNATIVES], followed)
            if (target := part.get("$ref")) and target not in followed:
                yield from shapes(referred_to(schema, target), (*followed, target))

    found = list(shapes(schema))
    for name in path:
        found = list(shapes([shape.get("properties", {}).get(name) for shape in found]))
    listed = (shape.get(key) for shape in found for key in ("properties", "required"))
    return list(
        dict.fromkeys(n for names in listed if isinstance(names, dict | list) for n in names)
    )
