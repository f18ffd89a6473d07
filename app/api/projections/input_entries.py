"""Fills a form's fields with a value. An entry holds text, so that no browser rounds a number."""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

from app import values
from app.api.projections.input_fields import Fields, autocomplete
from app.definitions.input_schema.formats import FORMATS
from app.definitions.input_schema.shapes import label_of
from app.policy.privacy.sensitive_paths import MASK, SensitivePaths, under
from app.values import Json

# What a browser's own date and time controls can hold, and the zone.
_DAY, _CLOCK = r"(?!0000)\d{4}-\d\d-\d\d", r"\d\d:\d\d:[0-5]\d"
_MOMENTS = {
    "date": re.compile(rf"({_DAY})()"),
    "time": re.compile(rf"({_CLOCK})(Z|[-+].+)"),
    "date-time": re.compile(rf"({_DAY}T{_CLOCK})(Z|[-+].+)"),
}
# An entry, and how badly the value fits its node. The best fit chooses among variants.
Fit = tuple[Json, int]
_MISFIT, _MISSING = 10**3, 10**6


def start_form(schema: Any, sensitive: SensitivePaths) -> Json:
    fields = Fields(schema)
    return Entries(fields).form({"node": fields.node([schema], sensitive)})


def correction_form(
    schema: Any,
    described: Sequence[Json],
    sources: Mapping[str, Sequence[str | int]],
    sensitive: SensitivePaths,
) -> Json:
    """Build the form for a step's revisable fields. A copied field has its source's schema."""
    fields = Fields(schema)
    entries = Entries(fields)
    members: list[Json] = []
    filled = []
    for each in described:
        name, text = each["name"], each["text"]
        schemas = _schemas_at(fields, schema, sources[name]) if name in sources else []
        node = fields.node(schemas, under(sensitive, name))
        if fields.nodes[node]["kind"] == "any":
            node = fields.plain("text" if each["is_text"] else "json", node)
        label = fields.nodes[node]["title"]
        if not label or any(label == other["label"] for other in members):
            label = label_of(name)
        named = {"name": name, "label": label, "autocomplete": autocomplete(name)}
        members.append({**named, "required": True, "node": node})
        value = text if each["is_text"] or text == MASK else values.decode(text)
        filled.append({"name": name, **entries.of(node, value)})
    root = fields.plain("object", fields.node([], frozenset()))
    fields.nodes[root]["members"] = members
    return entries.form({"node": root, "members": filled})


def _schemas_at(fields: Fields, schema: Any, path: Sequence[str | int]) -> list[Any]:
    found = [schema]
    for step in path:
        certain = fields.reader.joined(found)
        found, maybe = (
            shape.item(step) if isinstance(step, int) else shape.member(step)
            for shape in (certain, fields.reader.possible(certain))
        )
        if not any(isinstance(each, dict) for each in found):
            described = [each for each in maybe if isinstance(each, dict)]
            found = [{"anyOf": described}] if described[1:] else described
    return found


class Entries:
    def __init__(self, fields: Fields) -> None:
        self._fields = fields
        self._fits: dict[tuple[int, int], tuple[Any, Fit]] = {}

    def form(self, entry: Json) -> Json:
        for index, default in self._fields.defaults.items():
            self._fields.nodes[index]["default"] = self.of(index, default)
        return {"nodes": self._fields.nodes, "entry": entry}

    def of(self, index: int, value: Any) -> Json:
        return self._fit(index, value)[0]

    def _fit(self, index: int, value: Any) -> Fit:
        # Nested variants would otherwise try each value once for every path that leads to it.
        if (key := (index, id(value))) not in self._fits:
            entry, cost = self._own(index, value) or self._plain(index, value)
            if value in (None, "", [], {}):
                entry["blank"] = values.text(value)
            self._fits[key] = value, ({"node": index, **entry}, cost)
        return self._fits[key][1]

    def _plain(self, index: int, value: Any) -> Fit:
        kind, text = ("text", value) if isinstance(value, str) else ("json", values.pretty(value))
        cost = 0 if self._fields.nodes[index]["kind"] == "any" else _MISFIT
        return {"node": self._fields.plain(kind, index), "text": text}, cost

    def _own(self, index: int, value: Any) -> Fit | None:
        """Fill the node's own control, if it can hold the value."""
        node = self._fields.nodes[index]
        offered = [option["value"] for option in node.get("options", ())]
        if value == MASK and self._fields.sensitive[index]:
            return {"masked": True}, 0
        match node["kind"], value:
            case _, None if node["nullable"]:
                return {}, 0
            case "text", str():
                return {"text": value}, 0
            case "number", int() | float() | Decimal() if not isinstance(value, bool):
                return {"text": values.text(value)}, 0
            case "json", _:
                return {"text": values.pretty(value)}, 1
            case "choice", _ if values.text(value) in offered:
                return {"text": values.text(value)}, 0
            case "choices", list():
                picked = [*map(values.text, value)]
                return ({"picked": picked}, 0) if {*picked} <= {*offered} else None
            case "date" | "time" | "date-time" as kind, str() if FORMATS[kind][0](value):
                found = _MOMENTS[kind].fullmatch(value)
                return ({"text": found[1], "zone": found[2]}, 0) if found else None
            case "list", list():
                first: Any = dict(enumerate(node["first"]))
                fits = [self._fit(first.get(at, node["item"]), v) for at, v in enumerate(value)]
                return {"entries": [each for each, _ in fits]}, sum(cost for _, cost in fits)
            case "object", dict():
                return self._object(node, value)
            case "variants", _:
                fits = [self._fit(each["node"], value) for each in node["variants"]]
                best = min(range(len(fits)), key=lambda at: fits[at][1])
                return {"chosen": best, "entries": [fits[best][0]]}, fits[best][1]
        return None

    def _object(self, node: Json, value: Json) -> Fit:
        named: dict[str, int] = {each["name"]: each["node"] for each in node["members"]}
        others: int = node["others"]
        members = []
        total = sum(_MISSING for m in node["members"] if m["required"] and m["name"] not in value)
        for name, item in value.items():
            entry, cost = self._fit(named.get(name, others), item)
            members.append({"name": name, **entry})
            total += cost + (name not in named)
        return {"members": members}, total
