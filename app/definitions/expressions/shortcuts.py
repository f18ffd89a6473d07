"""Evaluates expressions that only read and compare fields, without the cost of a Jinja context.

Most expressions are of this kind. The results are the same as Jinja's.
"""

import operator
from collections.abc import Callable
from typing import Any

from jinja2 import nodes

from app.definitions.expressions.sandbox import SANDBOX
from app.values import with_decimals

Function = Callable[[dict[str, Any]], Any]
_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "eq": operator.eq,
    "ne": operator.ne,
    "lt": operator.lt,
    "lteq": operator.le,
    "gt": operator.gt,
    "gteq": operator.ge,
    "in": lambda item, among: item in among,
    "notin": lambda item, among: item not in among,
}


def shortcut(node: nodes.Node) -> Function | None:
    match node:
        case nodes.Const(value=value):
            return lambda _: value
        case nodes.Name(name=name):
            return lambda scope: scope[name] if name in scope else SANDBOX.undefined(name=name)
        case nodes.Getitem(arg=nodes.Const(value=field)) if inner := shortcut(node.node):
            return lambda scope: SANDBOX.getitem(inner(scope), field)
        case nodes.Call(node=nodes.Name(name="env" | "secret" as read), args=[nodes.Const() as of]):
            return lambda scope: scope[read](of.value)
        case nodes.List(items=items):
            constants = [item.value for item in items if isinstance(item, nodes.Const)]
            if len(constants) == len(items):
                return lambda _: [*constants]
        case nodes.Compare(ops=[nodes.Operand(op=way, expr=other)]):
            if (left := shortcut(node.expr)) and (right := shortcut(other)):
                return lambda scope: _compare(way, left(scope), right(scope))
        case nodes.And() | nodes.Or():
            if (first := shortcut(node.left)) and (second := shortcut(node.right)):
                if isinstance(node, nodes.And):
                    return lambda scope: first(scope) and second(scope)
                return lambda scope: first(scope) or second(scope)
    return None


def _compare(way: str, left: Any, right: Any) -> Any:
    if type(left) is not str:  # Text equals no number, so a large right side need not be copied.
        left, right = with_decimals(left), with_decimals(right)
    return _COMPARISONS[way](left, right)
