"""Finds the revisable fields that are copied from the run's input, and the steps reading them."""

from collections.abc import Collection
from typing import Any

from jinja2 import nodes

from app.definitions.expressions.sandbox import SANDBOX
from app.definitions.expressions.templates import expressions_in
from app.policy.model.plan import FieldPath


def passed_on(template: Any, revisable: Collection[str]) -> dict[str, FieldPath]:
    """Return where in the run's input each field comes from. `template` is not compiled."""
    whole = () if template is None else _copied(template)
    if whole is not None:
        return {name: (*whole, name) for name in revisable}
    if not isinstance(template, dict):
        return {}
    found = {name: _copied(template.get(name)) for name in revisable}
    return {name: path for name, path in found.items() if path is not None}


def read_by(template: Any, correctable: Collection[FieldPath]) -> frozenset[FieldPath]:
    """Return those of the fields that a compiled template may read."""
    if template is None:
        return frozenset(correctable)
    reads = (path for each in expressions_in(template) for path in each.reads)
    of_input = [path[1:] for path in reads if path[0] == "input"]
    return frozenset(
        field for field in correctable if any(_overlap(field, path) for path in of_input)
    )


def _overlap(field: FieldPath, read: tuple[str, ...]) -> bool:
    """Compare paths without list indexes, which an expression's `reads` leaves out."""
    names = (part for part in field if isinstance(part, str))
    return all(one == other for one, other in zip(names, read, strict=False))


def _copied(text: Any) -> FieldPath | None:
    """Return the field of `input`, if the text is one expression that only fetches it."""
    if not isinstance(text, str) or not text.startswith("{{"):
        return None
    outputs = SANDBOX.parse(text.removesuffix("\n")).body
    parts = [part for output in outputs for part in output.iter_child_nodes()]
    return _path(parts[0]) if len(parts) == 1 else None


def _path(node: nodes.Node) -> FieldPath | None:
    match node:
        case nodes.Name(name="input"):
            return ()
        case (
            nodes.Getattr(node=outer, attr=part)
            | nodes.Getitem(node=outer, arg=nodes.Const(value=str(part) | int(part)))
            | nodes.Call(
                node=nodes.Getattr(node=outer, attr="get"), args=[nodes.Const(value=str(part))]
            )
        ):
            return None if (path := _path(outer)) is None else (*path, part)
    return None
