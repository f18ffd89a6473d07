"""Works out what a workflow takes from a new run's input: its id, its turn and its lists."""

import re
from typing import Any

from app import values
from app.definitions.expressions.templates import (
    RenderError,
    Scope,
    as_text,
    expressions_in,
    names_in,
    truth_of,
    value_of,
)
from app.definitions.input_schema.integers import with_integers
from app.definitions.model import Workflow
from app.policy.model.plan import MAX_ITEMS

_NOT_AN_ID = "it must give 1 to 100 of A-Z, a-z, 0-9 and . _ : -"
_KINDS = {str: "text", dict: "an object", bool: "true or false"}


class _Unfit(RenderError):
    """An expression gave a value that cannot be used. The message does not quote it."""


def id_for(workflow: Workflow, given: Any) -> str | None:
    """Return the id that the workflow gives a run with this input. Raises RenderError."""
    if workflow.id is None:
        return None
    text = _text(workflow, workflow.id, given)
    if not re.fullmatch(values.ID_PATTERN, text):
        raise _Unfit(_NOT_AN_ID)
    return text


def turn_value(workflow: Workflow, given: Any) -> str | None:
    """Return the run's `one_at_a_time` value, as text so that 42 and "42" are one customer."""
    return (
        None if workflow.one_at_a_time is None else _text(workflow, workflow.one_at_a_time, given)
    )


def items_of(template: Any, scope: Scope) -> list[Any]:
    """Evaluate a `for_each`. Raises RenderError unless it gives a list within the limit."""
    items = value_of(template, scope)
    if not isinstance(items, list):
        kind = "null" if items is None else _KINDS.get(type(items), "a number")
        raise _Unfit(f"it must give a list, and this gave {kind}")
    if len(items) > MAX_ITEMS:
        raise _Unfit(f"a list may have {MAX_ITEMS:,} items, and this has {len(items):,}")
    for path, flaw in values.flaws(items):
        raise RenderError(flaw, path.lstrip("."))
    return items


def errors(workflow: Workflow, given: Any) -> dict[str, list[str]]:
    """Find what would certainly stop a run, so that it is refused before anything is sent."""
    found: dict[str, list[str]] = {}

    def refuse(template: Any, what: str, error: RenderError) -> None:
        # An expression's own error may quote a sensitive value.
        why = "" if workflow.sensitive and not isinstance(error, _Unfit) else f": {error}"
        found.setdefault(_field_read_by(template), []).append(f"{what} cannot be used{why}.")

    for name, work_out in (("id", id_for), ("one_at_a_time", turn_value)):
        try:
            work_out(workflow, given)
        except RenderError as error:
            refuse(getattr(workflow, name), f"The workflow's `{name}`", error)
    for name, step in workflow.inputs.items():
        if step.for_each is not None and _is_certain(workflow, name, given):
            try:
                items_of(step.for_each, _scope(workflow, given))
            except RenderError as error:
                refuse(step.for_each, f"The `for_each` of step {name}", error)
    return found


def _is_certain(workflow: Workflow, name: str, given: Any) -> bool:
    """Tell whether the step's list is needed, and follows from the input alone."""
    step = workflow.inputs[name]
    when = step.when if workflow.plan.steps[name].when else True
    try:
        return names_in(step.for_each, when) <= {"input"} and truth_of(
            when, _scope(workflow, given)
        )
    except RenderError:
        return False


def _text(workflow: Workflow, template: Any, given: Any) -> str:
    if not (text := as_text(value_of(template, _scope(workflow, given)))).strip():
        raise _Unfit("it must give a value, and this is empty")
    return text


def _scope(workflow: Workflow, given: Any) -> Scope:
    return {"input": with_integers(workflow.document.get("input"), given)}


def _field_read_by(template: Any) -> str:
    paths = {path for each in expressions_in(template) for path in each.reads}
    return ".".join(paths.pop()) if len(paths) == 1 else "input"
