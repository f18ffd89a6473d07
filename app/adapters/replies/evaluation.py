"""Evaluates a contract's test, so that a mismatch can be told from a failure."""

from contextlib import suppress
from typing import Any

from jinja2 import UndefinedError

from app.definitions.expressions.templates import RenderError, Scope, Text, expressions_in, truth_of
from app.policy.classify.http import Test, any_of


def evaluate(name: str, tree: Any, scope: Scope) -> Test:
    """Evaluate a test. A missing or null field is a mismatch, and any other failure is an error."""
    try:
        return Test(matched=truth_of(tree, scope))
    except RenderError as error:
        is_missing = isinstance(error.__context__, UndefinedError)
        problem = str(error.within(name))
    # A field that one side of an `or` lacks must not hide a match on the other side.
    if sides := [side for each in expressions_in(tree) for side in each.alternatives]:
        return any_of(evaluate(name, Text((side,)), scope) for side in sides)
    return Test(error=None if is_missing or _fails_on_a_null(tree, scope) else problem)


def _fails_on_a_null(tree: Any, scope: Scope) -> bool:
    """Tell whether the test is plainly false once each null in the body is empty text."""
    with suppress(RenderError, RecursionError):
        if "reply" not in scope:
            return not truth_of(tree, {**scope, "body": _without_nulls(scope["body"])})
        reply = scope["reply"]
        return not truth_of(tree, {**scope, "reply": {**reply, "json": _without_nulls(reply.json)}})
    return False


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_nulls(item) for name, item in value.items()}
    if isinstance(value, list):
        return [*map(_without_nulls, value)]
    return "" if value is None else value
