"""Compiles values that contain `{{ … }}`, and evaluates them against a scope."""

import copy
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from typing import Any

from jinja2 import TemplateSyntaxError, nodes
from jinja2.visitor import NodeTransformer

from app import values
from app.definitions.expressions.formatting import NULL_AS_TEXT
from app.definitions.expressions.json_values import as_json, describe
from app.definitions.expressions.reads import path_of, paths_in
from app.definitions.expressions.sandbox import FILTERS, SANDBOX, function_of
from app.definitions.expressions.shortcuts import shortcut
from app.definitions.suggestions import suggestion

Scope = dict[str, Any]


class BadExpression(ValueError):
    """An expression cannot be compiled. `path` locates it within the value."""

    def __init__(self, message: str, path: tuple[str | int, ...] = ()) -> None:
        super().__init__(message)
        self.path = path


class RenderError(Exception):
    """An expression cannot be evaluated."""

    def __init__(self, problem: str, field: str = "", is_setting: bool = False) -> None:
        super().__init__(problem)
        self.problem, self.field, self.is_setting = problem, field, is_setting

    def within(self, name: str | int) -> "RenderError":
        field = f"{name}.{self.field}" if self.field else str(name)
        return RenderError(self.problem, field, self.is_setting)

    def __str__(self) -> str:
        return f"{self.field}: {self.problem}" if self.field else self.problem


@dataclass(frozen=True)
class Expression:
    function: Callable[[Scope], Any]
    names: frozenset[str]
    variables: tuple[str, ...]  # The arguments of env().
    secrets: tuple[str, ...]
    steps: tuple[str, ...]  # The names of the steps that it reads.
    reads: frozenset[tuple[str, ...]]
    copies: tuple[str, ...] | None  # The field, if it does nothing but fetch one.
    filters: frozenset[str]
    literals: frozenset[str]  # Its string literals, not counting field names.
    alternatives: "tuple[Expression, ...]"  # The two sides, if it is `a or b`.

    def evaluate(self, scope: Scope) -> Any:
        try:
            return as_json(self.function(scope))
        except RenderError:
            raise
        except Exception as error:
            raise RenderError(str(error) or type(error).__name__) from None


Evaluate = Callable[[Expression], Any]


@dataclass(frozen=True)
class Text:
    parts: tuple[str | Expression, ...]

    def render(self, evaluate: Evaluate) -> Any:
        if len(self.parts) == 1 and isinstance(only := self.parts[0], Expression):
            return evaluate(only)
        return "".join(
            part if isinstance(part, str) else as_text(evaluate(part)) for part in self.parts
        )


def compile_value(value: Any, names: Collection[str]) -> Any:
    """Return the same tree, with a `Text` for each string that holds an expression."""
    if isinstance(value, str):
        return _compile_text(value, (*names,)) if "{{" in value or "{%" in value else value
    if not isinstance(value, dict | list):
        return value
    made = {}
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        try:
            if "{{" in str(key):
                raise BadExpression("A name cannot hold an expression. Put it in the value.")
            made[key] = compile_value(item, names)
        except BadExpression as error:
            raise BadExpression(str(error), (key, *error.path)) from None
    return made if isinstance(value, dict) else list(made.values())


def render(tree: Any, evaluate: Evaluate) -> Any:
    if isinstance(tree, Text):
        return tree.render(evaluate)
    if not isinstance(tree, dict | list):
        return without_exponents(tree) if isinstance(tree, float | Decimal) else tree
    made = {}
    for key, item in tree.items() if isinstance(tree, dict) else enumerate(tree):
        try:
            made[key] = render(item, evaluate)
        except RenderError as error:
            raise error.within(key) from None
    return made if isinstance(tree, dict) else list(made.values())


def value_of(tree: Any, scope: Scope) -> Any:
    return render(tree, lambda expression: expression.evaluate(scope))


def truth_of(tree: Any, scope: Scope) -> bool:
    """Evaluate a test. Only a boolean or null is accepted, or the text "false" would be true."""
    value = value_of(tree, scope)
    if value is None or isinstance(value, bool):
        return bool(value)
    raise RenderError(f"a test must give true or false, and this gave {describe(value)}")


def as_text(value: Any) -> str:
    if value is None:
        raise RenderError(NULL_AS_TEXT)
    return value if isinstance(value, str) else values.text(without_exponents(value))


def without_exponents(value: Any) -> Any:
    """Prepare a JSON value for sending. The result of an expression is already prepared."""
    try:
        return as_json(value)
    except OverflowError as error:
        raise RenderError(str(error)) from None


def expressions_in(*trees: Any) -> Iterator[Expression]:
    for tree in trees:
        if isinstance(tree, Text):
            yield from (part for part in tree.parts if isinstance(part, Expression))
        elif isinstance(tree, dict | list):
            yield from expressions_in(*(tree.values() if isinstance(tree, dict) else tree))


def computes(tree: Any) -> bool:
    """Tell whether any expression does more with data than fetch a field."""
    return any(each.names & {"input", "steps"} and not each.copies for each in expressions_in(tree))


def names_in(*trees: Any) -> frozenset[str]:
    return frozenset(name for found in expressions_in(*trees) for name in found.names)


class _FieldsAsItems(NodeTransformer):
    """Rewrites `a.b` to read a field, so that only `a.b(…)` reaches a method."""

    def visit_Getattr(self, node: nodes.Getattr) -> nodes.Node:  # noqa: N802
        return nodes.Getitem(self.visit(node.node), nodes.Const(node.attr), "load", lineno=1)

    def visit_Call(self, node: nodes.Call) -> nodes.Node:  # noqa: N802
        method = node.node
        self.generic_visit(node)
        if isinstance(method, nodes.Getattr) and isinstance(node.node, nodes.Getitem):
            node.node = nodes.Getattr(node.node.node, method.attr, "load", lineno=1)
        return node


@lru_cache(maxsize=2048)  # Each stored version and binding of an adapter repeats most of them.
def _compile_text(source: str, names: tuple[str, ...]) -> Text:
    try:
        body = SANDBOX.parse(source).body
        if not all(isinstance(node, nodes.Output) for node in body):
            raise BadExpression("{% … %} is not supported. Write {{ a if test else b }}.")
        parts = [
            node.data if isinstance(node, nodes.TemplateData) else _compile(node, names)
            for output in body
            for node in output.iter_child_nodes()
        ]
    except TemplateSyntaxError as error:
        raise BadExpression(f"The expression cannot be read: {error.message}") from None
    except (RecursionError, SyntaxError, MemoryError):  # The last two are Python's parser's.
        raise BadExpression("The expression is nested too deeply. Simplify it.") from None
    except ArithmeticError:
        raise BadExpression("A number's exponent is too large.") from None
    except ValueError as error:
        raise BadExpression(str(error)) from None
    # A YAML block ends in a line break, which should not turn a lone expression into text.
    is_lone = len(parts) == 2 and isinstance(parts[0], Expression) and parts[1] == "\n"
    return Text(tuple(parts[:1] if is_lone else parts))


def _compile(node: nodes.Node, allowed: Collection[str]) -> Expression:
    sides = (node.left, node.right) if isinstance(node, nodes.Or) else ()
    alternatives = tuple(_compile(_copy_of(side), allowed) for side in sides)
    typed = (found.value for found in nodes.Output([node]).find_all(nodes.Const))
    literals = frozenset(text for text in typed if isinstance(text, str))
    store = nodes.Assign(nodes.Name("value", "store"), _FieldsAsItems().visit(node), lineno=1)
    tree = nodes.Template([store], lineno=1)
    used = [name.name for name in tree.find_all(nodes.Name) if name.ctx == "load"]
    for name in used:
        if name not in allowed:
            raise BadExpression(f"`{name}` is not known here. {suggestion(name, allowed)}")
    for found in tree.find_all(nodes.Filter):
        if found.name not in FILTERS:
            fix = suggestion(found.name, FILTERS)
            raise BadExpression(f"There is no filter `{found.name}`. {fix}")
    steps = [
        str(item.arg.value)
        for item in tree.find_all(nodes.Getitem)
        if _is_name(item.node, "steps") and isinstance(item.arg, nodes.Const)
    ]
    variables, secrets = (_arguments(tree, name, used.count(name)) for name in ("env", "secret"))
    reads = frozenset(paths_in(store.node)), path_of(store.node)
    filters = frozenset(found.name for found in tree.find_all(nodes.Filter))
    function = shortcut(store.node) or function_of(store.node)
    named = (frozenset(used), variables, secrets, tuple(steps))
    return Expression(function, *named, *reads, filters, literals, alternatives)


def _copy_of(node: nodes.Node) -> nodes.Node:
    """Copy a node, since compiling changes it in place. The copy shares the environment."""
    return copy.deepcopy(node, {id(SANDBOX): SANDBOX})


def _arguments(tree: nodes.Node, function: str, uses: int) -> tuple[str, ...]:
    """Return the names passed to env() or secret().

    They must be literals, so that data can never choose which setting is read.
    """
    found = [
        call.args[0].value
        for call in tree.find_all(nodes.Call)
        if _is_name(call.node, function)
        and len(call.args) == 1
        and isinstance(call.args[0], nodes.Const)
        and isinstance(call.args[0].value, str)
    ]
    if len(found) != uses:
        raise BadExpression(f"{function}() takes one name in quotes, as in {function}('NAME').")
    return tuple(found)


def _is_name(node: nodes.Node, name: str) -> bool:
    return isinstance(node, nodes.Name) and node.name == name
