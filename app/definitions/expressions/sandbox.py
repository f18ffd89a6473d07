"""The Jinja environment in which expressions run. No binary float takes part in any of them."""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from jinja2 import StrictUndefined, nodes
from jinja2.lexer import TOKEN_FLOAT, Lexer, Token
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from app import values
from app.definitions.expressions import arithmetic, bounds, filters, formatting, operators

# Filters that `_Exact` inserts. No expression can spell their names.
_DECIMALS, _NUMBER, _TEXT = "<decimals>", "<number>", "<text>"


class _DecimalLexer(Lexer):
    """Keeps every digit of a number that is typed in an expression."""

    def wrap(
        self,
        stream: Iterable[tuple[int, str, str]],
        name: str | None = None,
        filename: str | None = None,
    ) -> Iterator[Token]:
        for line, kind, text in stream:
            if kind == TOKEN_FLOAT:
                number: Any = values.with_decimals(values.exact(text))
                yield Token(line, kind, number)
            else:
                yield from super().wrap([(line, kind, text)], name, filename)


class Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = arithmetic.OPERATORS
    intercepted_unops = frozenset("+-")

    @functools.cached_property
    def lexer(self) -> Lexer:
        return _DecimalLexer(self)

    def getitem(self, obj: Any, argument: Any) -> Any:
        """Look up a field and never a method, so that `reply.json.items` is the field."""
        try:
            return obj[argument]
        except (TypeError, LookupError):
            return self.undefined(f"there is no field {argument!r}")

    def getattr(self, obj: Any, attribute: str) -> Any:
        if attribute == "is_integer" and arithmetic.is_number(obj):  # Only a float has its own.
            return lambda: arithmetic.fraction_of(obj).denominator == 1
        return super().getattr(obj, attribute)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        return operators.apply(operator, left, right)

    def call_unop(self, context: Context, operator: str, arg: Any) -> Any:
        return arithmetic.calculate(operator, 0, operators.number(arg, operator))

    def call(self, context: Context, function: Any, /, *arguments: Any, **options: Any) -> Any:
        is_of_text = isinstance(getattr(function, "__self__", None), str)
        if is_of_text and function.__name__ in ("join", "replace"):
            arguments = tuple([*each] if isinstance(each, Iterator) else each for each in arguments)
            formatting.check_writable([[*a] if isinstance(a, dict) else a for a in arguments])
        bounds.of_method(function, arguments, options)
        return super().call(context, function, *arguments, **options)

    def wrap_str_format(self, value: Any) -> Callable[..., str] | None:
        if super().wrap_str_format(value) is None:
            return None
        template: str = value.__self__

        def formatted(*arguments: Any, **named: Any) -> str:
            if value.__name__ == "format_map":
                [named], arguments = arguments, ()
            formatter = formatting.Formatter(self, template)
            return type(template)(formatter.vformat(template, arguments, named))

        return formatted


class _Exact(NodeTransformer):
    """Rewrites an expression so that it reads data as decimals, and `~` refuses null."""

    def visit(self, node: nodes.Node, *_: Any, **__: Any) -> nodes.Node:
        match node:
            case nodes.Const(value=values.Plain() as number):
                return _filtered(nodes.Const(str(number)), _NUMBER)
            case nodes.Name() | nodes.Getitem() | nodes.Call():
                return _filtered(self.source(node), _DECIMALS)
            case nodes.Concat():
                node.nodes = [_filtered(self.visit(part), _TEXT) for part in node.nodes]
                return node
        return self.generic_visit(node)

    def source(self, node: Any) -> Any:
        """Rewrite a value without copying it, since only one of its fields is read."""
        match node:
            case nodes.Name():
                return node
            case nodes.Getitem() | nodes.Getattr(attr="get") | nodes.Call():
                inner, node.node = self.source(node.node), nodes.Const(None)
                self.generic_visit(node)
                node.node = inner
                return node
        return self.visit(node)


def _filtered(node: nodes.Node, name: str) -> nodes.Filter:
    return nodes.Filter(node, name, [], [], None, None, lineno=1)


def function_of(expression: nodes.Node) -> Callable[[dict[str, Any]], Any]:
    """Compile an expression, which is changed in place, to a function of its scope."""
    store = nodes.Assign(nodes.Name("value", "store"), _Exact().visit(expression), lineno=1)
    tree = nodes.Template([store], lineno=1)
    tree.set_environment(SANDBOX)
    template = SANDBOX.from_string(tree)

    def run(scope: dict[str, Any]) -> Any:
        context = template.new_context(scope, shared=True)
        for _ in template.root_render_func(context):
            pass
        return context.vars["value"]

    return run


# Jinja's optimizer would compute constant parts by Python's rules.
SANDBOX = Sandbox(undefined=StrictUndefined, keep_trailing_newline=True, optimized=False)
SANDBOX.globals.clear()
filters.install(SANDBOX)
FILTERS = tuple(SANDBOX.filters)
SANDBOX.filters.update(
    {_DECIMALS: values.with_decimals, _NUMBER: values.Plain, _TEXT: formatting.text_of}
)
