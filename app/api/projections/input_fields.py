"""Turns an input schema into the fields of a form. The schema still validates what is sent.

The fields are a table of nodes that refer to each other by position, so a schema may be recursive.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import islice
from typing import Any

from app import values
from app.definitions.input_schema.shapes import Reader, Shape, choice_label, label_of
from app.definitions.input_schema.validation import referred_to
from app.policy.privacy.sensitive_paths import WHOLE, SensitivePaths, under
from app.values import Json

KINDS = (
    *("text", "number", "date", "time", "date-time", "choice", "choices"),
    *("object", "list", "variants", "json", "any"),
)
_MOST_NODES = 3000
_MOST_ALTERNATIVES = 500
_LONGEST_LINE = 255
_DIGITS = re.compile(r"\^(?:(?:\[0-9\]|\\d)(?:[+*]|\{[0-9,]+\})?)+\$")
_TYPE_LABELS = {
    "string": "Text",
    "integer": "A whole number",
    "number": "A number",
    "boolean": "Yes or no",
    "array": "A list",
}
# HTML's autocomplete tokens, by a field's name in lower case without separators.
_AUTOCOMPLETE = {
    name: token
    for token, names in {
        "email": "email emailaddress",
        "tel": "phone phonenumber telephone tel mobile",
        "name": "fullname",
        "given-name": "firstname givenname",
        "family-name": "lastname familyname surname",
        "organization": "company organisation organization",
        "address-line1": "street streetaddress addressline1 line1",
        "address-line2": "addressline2 line2",
        "address-level2": "city town",
        "postal-code": "postcode postalcode zip zipcode",
        "bday": "birthday birthdate dateofbirth",
    }.items()
    for name in names.split()
}


class Fields:
    def __init__(self, schema: Any) -> None:
        self.nodes: list[Json] = []
        self.defaults: dict[int, Any] = {}
        self.sensitive: list[SensitivePaths] = []
        self.reader = Reader(partial(referred_to, schema))
        self._known: dict[Any, int] = {}
        self._waiting: list[tuple[int, Sequence[Any]]] = []
        self._alive: list[Any] = []  # `_known` goes by identity, which a freed schema gives up.

    def node(self, schemas: Sequence[Any], sensitive: SensitivePaths) -> int:
        """Describe a value that all these schemas apply to, and everything within it."""
        index = self._later(schemas, sensitive)
        while self._waiting:
            self._describe(*self._waiting.pop(0))
        return index

    def plain(self, kind: str, like: int) -> int:
        """Return a text or JSON box for a value that its own node's control cannot show."""
        if (kind, like) not in self._known:
            index = self._known[kind, like] = self._add(self.sensitive[like])
            kept = {key: self.nodes[like][key] for key in ("title", "hint", "nullable")}
            self.nodes[index] |= {**kept, "kind": kind, "sensitive": bool(self.sensitive[like])}
        return self._known[kind, like]

    def _add(self, sensitive: SensitivePaths) -> int:
        blank = {"kind": "json", "title": "", "hint": "", "nullable": False}
        self.nodes.append({**blank, "sensitive": bool(sensitive)})
        self.sensitive.append(sensitive)
        return len(self.nodes) - 1

    def _later(self, schemas: Sequence[Any], sensitive: SensitivePaths) -> int:
        schemas = [*{id(each): each for each in schemas if isinstance(each, dict)}.values()]
        if len(self.nodes) >= _MOST_NODES:
            schemas = []
        if (key := (frozenset(map(id, schemas)), sensitive)) not in self._known:
            self._known[key] = self._add(sensitive)
            self._alive += schemas
            self._waiting.append((self._known[key], schemas))
        return self._known[key]

    def _describe(self, index: int, schemas: Sequence[Any]) -> None:
        node, common = self.nodes[index], self.reader.joined(schemas)
        shapes = [*islice(self.reader.alternatives(schemas), _MOST_ALTERNATIVES + 1)]
        node["nullable"] = any(None in (each.choices or ()) for each in shapes)
        shapes = [each for each in shapes if each.type != "null" and each.choices != [None]]
        about = shapes[0] if len(shapes) == 1 else common
        node |= {"title": about.text("title"), "hint": about.text("description")}
        if defaults := about.all("default"):
            self.defaults[index] = defaults[0]
        if len(shapes) > _MOST_ALTERNATIVES:
            return
        if all(each.choices is not None for each in shapes):
            node |= {"kind": "choice", "options": _options(shapes, common)}
        elif len(shapes) == 1:
            self._fill(index, shapes[0])
        else:
            labels = self._variant_labels(shapes, common)
            node |= {"kind": "variants", "variants": [], "sensitive": self._is_secret(index)}
            for label, shape in zip(labels, shapes, strict=True):
                inner = self._add(self.sensitive[index])
                self.nodes[inner]["hint"] = _own(shape, common).text("description")
                self._fill(inner, shape)
                node["variants"].append({"label": label, "node": inner})

    def _is_secret(self, index: int) -> bool:
        return self.sensitive[index] == WHOLE

    def _fill(self, index: int, shape: Shape) -> None:
        node = self.nodes[index]
        if shape.choices is not None:
            node |= {"kind": "choice", "options": _options([shape], shape)}
        elif shape.type == "string":
            node |= _text(shape)
        elif shape.type in ("integer", "number"):
            node |= _number(shape)
        elif shape.type == "object":
            node |= self._object(index, shape)
        elif shape.type == "array":
            node |= self._list(index, shape)
        else:
            node["kind"] = "any"

    def _object(self, index: int, shape: Shape) -> Json:
        sensitive, maybe = self.sensitive[index], self.reader.conditional(shape)
        named = [n for each in (shape, maybe) for by in each.all("properties", dict) for n in by]
        schemas = {
            name: shape.member(name) or maybe.member(name)[:1]
            for name in (*named, *shape.required)
            if not any(each is False for each in shape.member(name))
        }
        if not schemas and not shape.others and False not in shape.all("additionalProperties"):
            return {}
        titles = {name: self.reader.joined(own).text("title") for name, own in schemas.items()}
        # Two addresses that share a definition would otherwise have the same label.
        uses = Counter(titles.values())
        members = [
            {
                "name": name,
                "label": title if title and uses[title] == 1 else label_of(name),
                "required": name in shape.required,
                "autocomplete": autocomplete(name),
                "node": self._later(schemas[name], under(sensitive, name)),
            }
            for name, title in titles.items()
        ]
        # A field that the person names may be one of the sensitive ones.
        hidden = WHOLE if sensitive else sensitive
        return {
            "kind": "object",
            "sensitive": self._is_secret(index),
            "members": members,
            "others": self._later(shape.others if len(shape.others) == 1 else [], hidden),
            "takes_others": bool(shape.others),
        }

    def _list(self, index: int, shape: Shape) -> Json:
        sensitive, length = self.sensitive[index], shape.tuple_length
        rest = shape.item(length)
        most = [*shape.all("maxItems", int), *([length] if any(e is False for e in rest) else ())]
        kinds = [*islice(self.reader.alternatives(rest), _MOST_ALTERNATIVES)]
        is_set = True in shape.all("uniqueItems") and not length
        if is_set and all(each.choices and None not in each.choices for each in kinds):
            return {"kind": "choices", "options": _options(kinds, self.reader.joined(rest))}
        return {
            "kind": "list",
            "sensitive": self._is_secret(index),
            "first": [self._later(shape.item(at), sensitive) for at in range(length)],
            "item": self._later(rest, sensitive),
            "least": max(shape.all("minItems", int), default=0),
            "most": min(most, default=None),
        }

    def _variant_labels(self, shapes: Sequence[Shape], common: Shape) -> list[str]:
        labels = [self._variant_label(_own(each, common)) for each in shapes]
        return [
            label if label and labels.count(label) == 1 else f"{label or 'Option'} {number}"
            for number, label in enumerate(labels, 1)
        ]

    def _variant_label(self, own: Shape) -> str:
        if title := own.text("title"):
            return title
        named = {name: part for by in own.all("properties", dict) for name, part in by.items()}
        for part in named.values():
            if len(tags := self.reader.joined([part]).choices or []) == 1:
                return label_of(choice_label(tags[0]))
        words = own.required or [*named] or [*map(choice_label, own.choices or ())]
        if words and own.type != "boolean":
            return ", ".join(map(label_of, words[:3]))
        return label_of(own.text("format") or _TYPE_LABELS.get(own.type or "", "Option"))


def autocomplete(name: str) -> str:
    return _AUTOCOMPLETE.get(re.sub(r"[\W_]", "", name.lower()), "off")


def _own(shape: Shape, common: Shape) -> Shape:
    """Return what one alternative says, without what all of them share."""
    shared = {*map(id, common.parts)}
    return Shape((*(part for part in shape.parts if id(part) not in shared),), shape.type)


def _options(shapes: Sequence[Shape], common: Shape) -> list[Json]:
    found: dict[str, str] = {}
    for shape in shapes:
        choices = [each for each in shape.choices or () if each is not None]
        title = _own(shape, common).text("title") if len(choices) == 1 else ""
        found |= {values.text(each): title or choice_label(each) for each in choices}
    return [{"value": value, "label": label} for value, label in found.items()]


def _text(shape: Shape) -> Json:
    if (name := shape.text("format")) in ("date", "time", "date-time"):
        return {"kind": name}
    is_digits = any(_DIGITS.fullmatch(each) for each in shape.all("pattern", str))
    keyboard = {"email": "email", "uri": "url"}.get(name, "numeric" if is_digits else "text")
    is_free = not name and not shape.all("pattern")
    is_long = min(shape.all("maxLength", int), default=0) > _LONGEST_LINE
    return {"kind": "text", "keyboard": keyboard, "multiline": is_free and is_long}


def _number(shape: Shape) -> Json:
    # A phone's number pads have no minus sign.
    limits = (*shape.all("minimum"), *shape.all("exclusiveMinimum"))
    is_unsigned = any(not isinstance(each, bool | str) and each >= 0 for each in limits)
    pad = "numeric" if shape.type == "integer" else "decimal"
    return {"kind": "number", "keyboard": pad if is_unsigned else "text"}
