"""A contract's test, evaluated so that a mismatch can be told from a failure."""

from typing import Any

from jinja2 import UndefinedError

from app.definitions.expressions import RenderError, Scope, truth_of
from app.policy.replies import Test


def evaluate(name: str, tree: Any, scope: Scope) -> Test:
    """A missing field is a mismatch. Any other error means that the test has no result."""
    try:
        return Test(matched=truth_of(tree, scope))
    except RenderError as error:
        is_missing = isinstance(error.__context__, UndefinedError)
        return Test(error=None if is_missing else str(error.within(name)))
