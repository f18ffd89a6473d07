"""A small expression, or a small input, cannot make a huge value."""

import tracemalloc
from decimal import Decimal

import pytest

from app.definitions.expressions.templates import (
    BadExpression,
    RenderError,
    compile_value,
    value_of,
)

INPUT = {"n": 10**9, "text": "a\n" * 20_000, "amount": "19", "list": ["a"] * 20_000}
INPUT["huge"] = Decimal("1e999999999")


def value(expression):
    return value_of(compile_value(f"{{{{ {expression} }}}}", ("input",)), {"input": INPUT})


@pytest.mark.parametrize(
    "expression",
    [
        "'a' * 10**9",
        "input.n * [0]",
        "[input.text] * 1000",
        "9 ** input.n",
        "'%1000000000s' % 'a'",
        "'%*s' % (input.n, 'a')",
        "'%%%s%.*f' | format('a', input.n, 1.5)",
        "'%*s' % (-input.n, 'a')",
        "'{:{}{}}'.format('a', 99999, '99999')",
        "'{a:{w[0]}}'.format_map({'a': 'a', 'w': [input.n]})",
        "'%.1000000000f' | format(1.5)",
        "'{:>1000000000}'.format('a')",
        "'{:>{}}'.format('a', input.n)",
        "'a' | center(1000000000)",
        "'%d' % input.huge",
        "'%d' | format(input.huge)",
        "'{:.2f}'.format(input.huge)",
        "input.huge | round(0, 'ceil')",
        "'a'.zfill(input.n)",
        "'a'.ljust(input.n)",
        "'\t'.expandtabs(input.n)",
        "input.text | indent(width=20000)",
        "input.text | replace('a', input.text)",
        "input.text.replace('', input.text)",
        "input.list | map('upper') | join(input.text)",
        "input.text.join(input.list)",
        "[1] | batch(input.n, 0) | list",
        "[1] | slice(input.n) | list",
        "1.5 | round(input.n, 'ceil')",
    ],
)
def test_huge_value_is_refused_before_it_is_made(expression):
    tracemalloc.start()
    try:
        with pytest.raises(RenderError, match=r"8 MiB|digits|at most|width"):
            value(expression)
        assert tracemalloc.get_traced_memory()[1] < 20 * 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("'-' * 3", "---"),
        ("[2 ** 10, 7 % 4, 1 ** input.n]", [1024, 3, 1]),
        ("'%05.2f' % 1.5 ~ '%s' | format(input.n)", "01.501000000000"),
        ("'{:>3}{}'.format('a', input.n) ~ '7'.zfill(3)", "  a1000000000007"),
        ("[{'a': 1}, {'a': 2}] | join('-', attribute='a')", "1-2"),
        ("[1, 2] | map('string') | join", "12"),
        ("input.amount | int * 100", 1900),
        ("'0' * (4 - input.amount | length) ~ input.amount", "0019"),
        ("'%0*d' % (12, input.n)", "001000000000"),
        ("'%s %0*d' | format(input.n, 3, 7)", "1000000000 007"),
        ("'{:0{}d}'.format(input.n, 12)", "001000000000"),
    ],
)
def test_ordinary_uses_are_as_in_jinja(expression, expected):
    assert value(expression) == expected


def test_amount_given_as_text_is_not_repeated_in_place_of_multiplied():
    with pytest.raises(RenderError, match="written as text"):
        value("input.amount * 100")


@pytest.mark.parametrize(
    "expression", ["(" * 3000 + "1" + ")" * 3000, "input" + " | abs" * 3000, "9" * 5000], ids=len
)
def test_expression_that_python_cannot_compile_is_refused_at_load(expression):
    with pytest.raises(BadExpression):
        value(expression)
