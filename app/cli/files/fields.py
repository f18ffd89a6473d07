"""Lists the fields of an input schema that a column can fill, and matches headings with them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from app.sheets.table import key_of
from app.values import Json

_MAX_DEPTH = 5
_NUMERIC = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
_TYPES = {str: "string", bool: "boolean", int: "integer", type(None): "null"}
_TYPES |= {list: "array", dict: "object"}


class Kind(Enum):
    TEXT = auto()
    CHOICE = auto()
    DATE = auto()
    NUMBER = auto()
    INTEGER = auto()
    BOOLEAN = auto()
    JSON = auto()


# If a field may have several types, the first of these is used. Text loses nothing.
_KINDS = {"string": Kind.TEXT, "number": Kind.NUMBER, "integer": Kind.INTEGER}
_KINDS |= {"boolean": Kind.BOOLEAN, "array": Kind.JSON, "object": Kind.JSON}


@dataclass(frozen=True)
class Field:
    path: tuple[str, ...]
    titles: tuple[str, ...]  # For each part of the path, its title or else its name.
    kind: Kind
    is_required: bool
    may_be_null: bool

    @property
    def name(self) -> str:
        return ".".join(self.path)


class Fields:
    def __init__(self, schema: Any) -> None:
        self._schema = schema
        self.all = [*self._members([schema], (), (), True)]
        self._by_spelling: defaultdict[tuple[int, str], list[Field]] = defaultdict(list)
        for each in self.all:
            spellings = (each.name, _key(each.name), _key("".join(each.titles)))
            for spelling in enumerate((*spellings, _key(each.titles[-1]))):
                self._by_spelling[spelling].append(each)

    def named(self, heading: str) -> list[Field]:
        """Return the fields that a heading fits best: exactly, by name, or else by title."""
        spellings = enumerate((heading, *[_key(heading)] * 3) if heading else ())
        return next(filter(None, map(self._by_spelling.get, spellings)), [])

    def _members(
        self, schemas: list[Any], path: tuple[str, ...], titles: tuple[str, ...], is_required: bool
    ) -> Iterator[Field]:
        required = [
            name
            for part in self._parts(schemas, ("allOf",), set())
            if isinstance(part.get("required"), list)
            for name in part["required"]
        ]
        members: defaultdict[str, list[Any]] = defaultdict(list)
        for part in self._all_parts(schemas):
            for name, member in part.get("properties", {}).items():
                members[name].append(member)
        for name in dict.fromkeys([*members, *required]):
            parts = self._all_parts(members[name])
            title = next((part["title"] for part in parts if part.get("title")), name)
            place = ((*path, name), (*titles, title))
            needed = is_required and name in required
            if len(path) < _MAX_DEPTH and any(part.get("properties") for part in parts):
                yield from self._members(members[name], *place, needed)
            else:
                types = {each for part in parts for each in _types(part)}
                yield Field(*place, _kind(types, parts), needed, "null" in types)

    def _all_parts(self, schemas: list[Any]) -> list[Json]:
        return [*self._parts(schemas, ("allOf", "anyOf", "oneOf", "then", "else"), set())]

    def _parts(self, part: Any, branches: tuple[str, ...], followed: set[str]) -> Iterator[Json]:
        """Yield a schema, those that it refers to, and those in the given branches."""
        if isinstance(part, list):
            for each in part:
                yield from self._parts(each, branches, followed)
        elif isinstance(part, dict):
            yield part
            yield from self._parts([*map(part.get, branches)], branches, followed)
            if isinstance(target := part.get("$ref"), str) and target not in followed:
                followed.add(target)
                # This is imported late, since it would slow down the start of every command.
                from app.definitions.input_schema.validation import referred_to

                yield from self._parts(referred_to(self._schema, target), branches, followed)


def _types(part: Json) -> list[str]:
    if declared := part.get("type"):
        return [declared] if isinstance(declared, str) else declared
    choices = [part["const"]] if "const" in part else part.get("enum", [])
    return [_TYPES.get(type(choice), "number") for choice in choices]


def _kind(types: set[str], parts: list[Json]) -> Kind:
    untyped = Kind.NUMBER if any(_NUMERIC & part.keys() for part in parts) else Kind.TEXT
    kind = next((kind for name, kind in _KINDS.items() if name in types), untyped)
    if kind is Kind.TEXT and any(part.get("format") == "date" for part in parts):
        return Kind.DATE
    return Kind.CHOICE if kind is Kind.TEXT and any("enum" in part for part in parts) else kind


def _key(heading: str) -> str:
    return key_of(heading).replace(".", "").replace(":", "")
