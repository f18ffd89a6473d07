"""Shows a run's input as labelled values, for the person who asked."""

from collections.abc import Iterator
from itertools import groupby, islice
from typing import Any

from app import values
from app.api.projections.input_entries import Entries
from app.api.projections.input_fields import Fields
from app.definitions.input_schema.shapes import choice_label, label_of
from app.engine.core.journal import Journal
from app.policy.privacy.sensitive_paths import NONE
from app.values import Json

_MOST_ROWS = 300
Row = tuple[tuple[str, ...], list[str]]


def with_details(journal: Journal, view: Json) -> Json:
    """Add the labelled input to a run's view. Lists, exports and starts have no use for it."""
    return {**view, "details": labelled(journal.workflow.document.get("input"), view["input"])}


def labelled(schema: Any, given: Any) -> Json:
    fields, given = Fields(schema), _shortened(given)
    entry = Entries(fields).of(fields.node([schema], NONE), given)
    found = _rows(fields.nodes, entry, given, ()) if given not in (None, {}) else ()
    rows = [*islice(found, _MOST_ROWS + 1)]
    groups = [
        {
            "heading": ", ".join(heading),
            "rows": [{"label": (path or ["Input"])[-1], "values": shown} for path, shown in some],
        }
        for heading, some in groupby(
            # The request's own values come first, so that none seems to belong to a group.
            sorted(rows[:_MOST_ROWS], key=lambda row: len(row[0]) > 1),
            key=lambda row: row[0][:-1],
        )
    ]
    return {"groups": groups, "is_complete": len(rows) <= _MOST_ROWS}


def _shortened(value: Any) -> Any:
    """Drop the items that would be past the last row, since the page asks every two seconds."""
    if isinstance(value, dict):
        return {name: _shortened(item) for name, item in islice(value.items(), _MOST_ROWS + 1)}
    return [*map(_shortened, value[: _MOST_ROWS + 1])] if isinstance(value, list) else value


def _rows(nodes: list[Json], entry: Json, value: Any, path: tuple[str, ...]) -> Iterator[Row]:
    """`entry` is empty within a part that has no schema."""
    node = nodes[entry["node"]] if entry else {}
    if "chosen" in entry:
        yield from _rows(nodes, entry["entries"][0], value, path)
    elif isinstance(value, dict) and value:
        labels = {each["name"]: each["label"] for each in node.get("members", ())}
        inner = {each["name"]: each for each in entry.get("members", ())}
        for name in dict.fromkeys(name for name in (*labels, *value) if name in value):
            label = labels.get(name) or label_of(name)
            yield from _rows(nodes, inner.get(name, {}), value[name], (*path, label))
    elif isinstance(value, list) and value:
        entries: list[Json] = entry.get("entries") or [{}] * len(value)
        items = zip(entries, value, strict=True)
        if len(value) > _MOST_ROWS or any(isinstance(each, dict | list) for each in value):
            for number, (own, item) in enumerate(items, 1):
                noun = (own and nodes[own["node"]]["title"]) or "Item"
                yield from _rows(nodes, own, item, (*path, f"{noun} {number}"))
        else:
            yield path, [_shown(nodes[own["node"]] if own else node, own, v) for own, v in items]
    else:
        yield path, [_shown(node, entry, value)]


def _shown(node: Json, entry: Json, value: Any) -> str:
    if value in (None, "", [], {}):
        return "None"
    if zone := entry.get("zone"):
        return f"{entry['text'].replace('T', ' ')} UTC{zone.removeprefix('Z')}"
    labels: dict[str, str] = {each["value"]: each["label"] for each in node.get("options", ())}
    return labels.get(values.text(value)) or choice_label(value)
