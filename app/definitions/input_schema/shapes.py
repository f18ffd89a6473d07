"""Reads what a schema says about one value, through its `$ref`, `allOf`, `oneOf` and `anyOf`.

This only describes values, for forms and messages. The validator alone decides what is allowed.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from app import values
from app.values import Json

_IMPLIED_TYPES = {
    "object": {"properties", "required", "additionalProperties", "patternProperties"},
    "array": {"items", "prefixItems"},
    "string": {"format", "pattern", "minLength", "maxLength"},
    "number": {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"},
}
# Alternatives with none of these only add rules, such as "give an email or a phone number".
_SHAPING = {"type", "properties", "enum", "const", "items", "prefixItems", "oneOf", "anyOf"}


def label_of(name: str) -> str:
    """Turn `post_code` or `postCode` into "Post code"."""
    words = re.sub(r"(?<=[a-z])[A-Z](?=[a-z])", lambda found: f" {found[0].lower()}", name)
    words = words.replace("_", " ").strip() or values.text(name)
    return words[:1].upper() + words[1:]


def choice_label(choice: Any) -> str:
    if isinstance(choice, bool):
        return "Yes" if choice else "No"
    return choice if isinstance(choice, str) and choice.strip() else values.text(choice)


@dataclass(frozen=True)
class Shape:
    """Schemas that all apply to one value, the nearest first."""

    parts: tuple[Json, ...]
    type: str | None = None

    def all(self, keyword: str, kind: Any = object) -> list[Any]:
        return [p[keyword] for p in self.parts if keyword in p and isinstance(p[keyword], kind)]

    def text(self, keyword: str) -> str:
        return next(iter(self.all(keyword, str)), "")

    @property
    def choices(self) -> list[Any] | None:
        lists = [*([each] for each in self.all("const")), *self.all("enum", list)]
        if not lists:
            return (
                [True, False] if self.type == "boolean" else [None] if self.type == "null" else None
            )
        return [each for each in lists[0] if all(each in other for other in lists[1:])]

    @property
    def required(self) -> list[str]:
        return [name for names in self.all("required", list) for name in names]

    def member(self, name: str) -> list[Any]:
        return [named[name] for named in self.all("properties", dict) if name in named]

    @property
    def others(self) -> list[Any]:
        """Return the schemas of the fields that an object does not name."""
        patterned = [each for by in self.all("patternProperties", dict) for each in by.values()]
        return [each for each in (*self.all("additionalProperties"), *patterned) if each]

    @property
    def tuple_length(self) -> int:
        return max(map(len, self.all("prefixItems", list) + self.all("items", list)), default=0)

    def item(self, index: int) -> list[Any]:
        found = []
        for part in self.parts:
            first, rest = part.get("prefixItems"), part.get("items", True)
            if isinstance(rest, list):  # A tuple, as drafts before 2020-12 wrote it.
                first, rest = rest, part.get("additionalItems", True)
            found.append(first[index] if isinstance(first, list) and index < len(first) else rest)
        return found


class Reader:
    def __init__(self, referred_to: Callable[[str], Any]) -> None:
        self._referred_to = cache(referred_to)

    def joined(self, schemas: Iterable[Any]) -> Shape:
        """Follow `$ref` and `allOf`."""
        found: dict[int, Json] = {}
        waiting = [*schemas][::-1]
        while waiting:
            if isinstance(part := waiting.pop(), dict) and id(part) not in found:
                found[id(part)] = part
                if isinstance(joined := part.get("allOf"), list):
                    waiting += reversed(joined)
                if isinstance(target := part.get("$ref"), str):
                    waiting.append(self._referred_to(target))
        return Shape((*found.values(),))

    def alternatives(
        self, schemas: Sequence[Any], chosen: frozenset[int] = frozenset()
    ) -> Iterator[Shape]:
        """Yield each form that the value may take, with at most one type."""
        shape = self.joined(schemas)
        for branches in shape.all("oneOf", list) + shape.all("anyOf", list):
            if id(branches) not in chosen and any(
                part.keys() & _SHAPING for part in self.joined(branches).parts
            ):
                for branch in (each for each in branches if each is not False):
                    yield from self.alternatives([*shape.parts, branch], chosen | {id(branches)})
                return
        yield from (Shape(shape.parts, each) for each in _types(shape))

    def possible(self, shape: Shape) -> Shape:
        """Add the schemas that apply only to some values."""
        while True:
            more = [*shape.all("then"), *shape.all("else")]
            more += [b for word in ("oneOf", "anyOf") for bs in shape.all(word, list) for b in bs]
            for word in ("dependentSchemas", "dependencies"):
                more += [each for by in shape.all(word, dict) for each in by.values()]
            wider = self.joined([*shape.parts, *more])
            if len(wider.parts) == len(shape.parts):
                return wider
            shape = wider

    def conditional(self, shape: Shape) -> Shape:
        """Return the schemas that apply or not, according to the object's other fields."""
        words = ("then", "else", "dependentSchemas", "dependencies")
        conditions = ({word: part[word] for word in words if word in part} for part in shape.parts)
        return self.possible(Shape((*conditions,)))

    def at(self, schema: Any, path: Iterable[str | int]) -> list[Shape]:
        """Return every description of the value at a path, in whichever alternative."""
        found = [schema]
        for step in path:
            shape = self.possible(self.joined(found))
            found = shape.item(step) if isinstance(step, int) else shape.member(step)
        return [self.joined([each]) for each in found if isinstance(each, dict)]


def _types(shape: Shape) -> Sequence[str | None]:
    lists = [[each] if isinstance(each, str) else each for each in shape.all("type", str | list)]
    if not lists:
        used = {keyword for part in shape.parts for keyword in part}
        return [next((name for name, words in _IMPLIED_TYPES.items() if words & used), None)]
    named = dict.fromkeys(name for each in lists for name in each if isinstance(name, str))
    allowed = [
        name
        for name in named
        if all(name in each or (name == "integer" and "number" in each) for each in lists)
    ]
    return [name for name in allowed if name != "integer" or "number" not in allowed]
