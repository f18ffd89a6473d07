"""Expressions agree with exact arithmetic, and no number leaves with an exponent."""

import math
import operator
import re
from decimal import Decimal
from fractions import Fraction
from random import Random
from urllib.parse import parse_qs

import pytest

from app import values
from app.definitions.expressions import templates
from app.definitions.expressions.templates import RenderError, compile_value, value_of
from app.definitions.load import from_text
from tests.integration.manual.pages import ROOT
from tests.support.definitions import one_step
from tests.support.destination import created, reply

OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
OPERATORS |= {"//": operator.floordiv, "%": operator.mod}
COMPARISONS = {"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le}
COMPARISONS |= {">": operator.gt, ">=": operator.ge}


def written(expression, given="{}"):
    tree = compile_value(f"{{{{ {expression} }}}}", ["input"])
    return values.text(value_of(tree, {"input": values.parse(given)}))


def any_number(chance):
    whole = chance.randrange(10 ** chance.choice((1, 2, 4, 19)))
    places = chance.choice((0, 1, 2, 2, 3, 8, 22))
    fraction = f".{chance.randrange(10**places):0{places}d}" if places else ""
    power = chance.choice(("", "", "", "", "e-7", "e21"))
    return f"{chance.choice(('', '', '-'))}{whole}{fraction}{power}"


def half_away(number, places=0):
    whole, rest = divmod(abs(number) * Fraction(10) ** places, 1)
    return (whole + (rest * 2 >= 1)) * (1 if number > 0 else -1) / Fraction(10) ** places


def any_calculation(chance, numbers, depth):
    """An expression, and its exact value."""
    if not depth:
        index = chance.randrange(len(numbers))
        forms = (f"input[{index}]", f"({numbers[index]})", f"('{numbers[index]}' | float)")
        return chance.choice(forms), Fraction(numbers[index])
    (a, x), (b, y) = (any_calculation(chance, numbers, chance.randrange(depth)) for _ in "ab")
    places, power = chance.randint(-1, 4), chance.randint(-2, 3)
    scale, each = Fraction(10) ** places, [*map(Fraction, numbers)]
    made = [(f"{a} {sign} {b}", do(x, y)) for sign, do in OPERATORS.items() if y] + [
        (f"-{a}", -x),
        (f"{a} | abs", abs(x)),
        (f"{a} | int", math.trunc(x)),
        (f"{a} | round", half_away(x)),
        (f"{a} | round({places})", half_away(x, places)),
        (f"{a} | round({places}, 'floor')", math.floor(x * scale) / scale),
        (f"{a} | round({places}, 'ceil')", math.ceil(x * scale) / scale),
        (f"[{a}, {b}] | sum", x + y),
        (f"[{{'n': {a}}}] | sum(attribute='n', start={b})", x + y),
        (f"[{a}, {b}] | max", max(x, y)),
        (f"[{a}, {b}] | min", min(x, y)),
        (f"([{a}, {b}] | sort | first) * 1", min(x, y)),
        ("input | sum", sum(each)),
        ("input | map('round', 1) | sum", sum(half_away(n, 1) for n in each)),
        (f"input | select('>', {a}) | sum", sum(n for n in each if n > x)),
        *([(f"{a} ** {power}", x**power)] if x and depth == 1 else []),
    ]
    source, exact = chance.choice(made)
    return f"({source})", Fraction(exact)


@pytest.mark.parametrize("seed", range(4))
def test_every_operator_and_filter_is_exact(seed):
    chance = Random(seed)
    for _ in range(200):
        numbers = [any_number(chance) for _ in range(4)]
        source, exact = any_calculation(chance, numbers, chance.randint(1, 3))
        text = written(source, f"[{','.join(numbers)}]")
        assert re.fullmatch(r"-?\d+" if exact.denominator == 1 else r"-?\d+\.\d+", text), source
        ends = (exact * 10**400).denominator == 1
        assert abs(Fraction(text) - exact) <= (0 if ends else abs(exact) / 10**27), source


@pytest.mark.parametrize("path", ["shortcut", "jinja"])
def test_comparisons_are_exact_between_any_forms(path, monkeypatch):
    if path == "jinja":
        monkeypatch.setattr(templates, "shortcut", lambda _: None)
    templates._compile_text.cache_clear()
    chance = Random(1)
    for _ in range(150):
        a = chance.choice((any_number(chance), "0.1", "1e23", "0.3", "9007199254740993"))
        near = (f"{Decimal(a):f}", f"{Decimal(float(a)):f}", f"{Decimal(a).next_plus():f}")
        b = chance.choice((*near, repr(float(a))))
        x, y, given = Fraction(a), Fraction(b), f'{{"a": {a}, "b": {b}, "all": [{b}]}}'
        cases = {f"input.a {sign} input.b": do(x, y) for sign, do in COMPARISONS.items()}
        cases |= {f"input.a < {b}": x < y, f"input.a in [{b}]": x == y}
        cases |= {"input.a in input.all": x == y, "input.a is ge(input.b)": x >= y}
        cases |= {"input.all.count(input.a) == 1": x == y, "input.get('a') > input.b": x > y}
        for source, expected in cases.items():
            assert written(source, given) == values.text(expected), (source, given)


def test_formats_round_halves_away_from_zero():
    chance = Random(1)
    forms = "['%.*f' % (input.p, input.n), '%.*f' | format(input.p, input.n), "
    forms += "'{:.{}f}'.format(input.n, input.p)]"
    for _ in range(300):
        places = chance.randint(0, 4)
        half = f"{chance.randint(-999, 999)}.{'7' * places}5"
        number = chance.choice((half, any_number(chance)))
        texts = values.parse(written(forms, f'{{"n": {number}, "p": {places}}}'))
        assert {*map(Fraction, texts)} == {half_away(Fraction(number), places)}, number
        assert {len(text.partition(".")[2]) for text in texts} == {places}


@pytest.mark.parametrize(
    "template",
    "%s %r %d %5d %-7.2f| %+08.2f %f %e %.3g %10s %.2s {} {!r} {:>9} {:,} {:_.2f} {:+010,.1f} "  # noqa: SIM905
    "{:.1%} {:.2e} {:g} {:.3} {:*^12.2f}".split(),
)
def test_formats_are_as_in_python_where_nothing_is_a_half(template):
    for number in (1234.5678, -0.26, 20.0):
        is_percent = template.startswith("%")
        source = f"'{template}' % input" if is_percent else f"'{template}'.format(input)"
        expected = template % number if is_percent else template.format(number)
        assert written(source, repr(number)) == f'"{expected}"'


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("([0.70, 0.10] | sum * 100) | int", "80"),
        ("19.99 | round(2, 'floor')", "19.99"),
        ("2.675 | round(2)", "2.68"),
        ("[2.5 | round, -2.5 | round, 25 | round(-1)]", "[3,-3,30]"),
        ("19.99 // 0.01", "1999"),
        ("19.90 * 100", "1990"),
        ("(100 / 3 * 3) | int", "100"),
        ("1 / 3", "0." + "3" * 28),
        ("[2.25 ** 0.5, 8 ** (1 / 3), 10 ** -2]", "[1.5,2,0.01]"),
        ("(1.0001 ** 10000) | round(6)", "2.718146"),
        ("0.12345678901234567890123", "0.12345678901234567890123"),
        ("[19.99 is divisibleby 0.01, -3.0 is odd, 0.5 is float]", "[true,true,true]"),
        ("[(19.99 * 100).is_integer(), (0.5).is_integer()]", "[true,false]"),
        ("('a' if false) ~ ('b' if false) | upper ~ 'c'", '"c"'),
        ("1250 | filesizeformat", '"1.3 kB"'),
        ("['19.99' | float * 100, '19.00' | int, 'n/a' | int(0)]", "[1999,19,0]"),
        ("['10' ~ '5', 'a' + '5', 2.0 ~ '']", '["105","a5","2.0"]'),
        ("('<b>%s{}' | safe).format('<') % '&'", '"<b>&amp;&lt;"'),
    ],
)
def test_amounts_come_out_as_on_paper(expression, expected):
    assert written(expression) == expected


@pytest.mark.parametrize(
    "expression",
    [
        "'19.99' | int * 100",
        "'19.99' | int(0)",
        "['1', '2.5'] | map('int') | sum",
        "'2024_01' | int",
        "'10' + '5'",
        "'.5' + '1,000.00'",
        "['10', '5'] | sum(start='0')",
        "'1e3' * 2",
    ],
)
def test_text_is_not_misread_as_a_number(expression):
    with pytest.raises(RenderError, match="text"):
        written(expression)


FILTERS = "string upper lower title capitalize trim urlencode e forceescape safe striptags center"
FILTERS += " wordcount pprint urlize format replace('a','b') truncate indent wordwrap b64encode"


@pytest.mark.parametrize(
    "expression",
    [
        *(f"input.no | {name}" for name in FILTERS.split()),
        "'Dear ' ~ input.no",
        "'Dear ' ~ none",
        "'Dear ' ~ [input.no]",
        "'Dear ' + input.no",
        "['a', input.no] | join",
        "['a', 'b'] | join(input.no)",
        "[input] | join(attribute='no')",
        "[input.no] | map('string') | list",
        "'a' | replace('a', input.no)",
        "'a' | replace(old='a', new=input.no)",
        "('a' | e).replace('a', input.no)",
        "('a' | e).join([input.no])",
        "input | urlencode",
        "input | items | urlencode",
        "'%s' % input.no",
        "'%(no)s' % input",
        "'%s' | format(input.no)",
        "'{}'.format(input.no)",
        "'{0[no]!s}'.format(input)",
        "'{no}'.format_map(input)",
        "{input.no: 1}",
    ],
)
def test_null_is_never_text(expression):
    with pytest.raises(RenderError, match="null"):
        written(expression, '{"no": null}')


def test_address_in_memory_is_never_text():
    with pytest.raises(RenderError, match="cannot be written as text"):
        written("'ids: ' ~ [1] | map('abs')")


def test_null_id_verifies_nothing(bench, destination):
    destination.on("POST /book", reply(201, {"id": None}))
    bench.define(one_step(reference="{{ reply.json.id | string }}")).start("w")
    bench.work()
    assert bench.step("r/book")["state"] == "unknown"


def test_rule_on_a_sum_holds_at_its_threshold(bench, destination):
    destination.on("POST /book", created())
    rule = {"adapter": "book", "when": "{{ input.lines | sum >= 100 }}", "then": "approval"}
    bench.define(one_step(policy={"large": rule}))
    bench.start("w", input={"lines": [34.23, 29.97, 35.80]})
    bench.start("w", "less", input={"lines": [34.23, 29.97, 35.79]})
    bench.work()
    assert [each.json["lines"][2] for each in destination.received] == [35.79]


@pytest.mark.parametrize("number", ["0.00000425", "1e21", "-1.2345678901234567890123e-9", "1e400"])
@pytest.mark.parametrize("step", [{}, {"input": {"amount": "{{ input.amount }}"}}])
def test_no_number_is_sent_with_an_exponent(bench, destination, number, step):
    plain, amount = f"{Decimal(number):f}", "{{ input.amount }}"
    http = {"url": "{{ env('URL') }}/book/" + amount, "query": {"n": amount, "typed": 1e-7}}
    texts = "{{ [input.amount ~ '', '%s' % input.amount, [input.amount] | join, input | tojson] }}"
    http |= {"headers": {"N": amount}, "json": ["{{ input }}", texts, 1e-7, 2.0]}
    destination.on(f"POST /book/{plain}", created())
    bench.define(one_step(step=step, http=http))
    body = f'{{"id": "r", "workflow": "w", "input": {{"amount": {number}}}}}'
    assert bench.api("POST", "/runs", body.encode()).status == 201
    bench.work()
    [request] = destination.received
    assert parse_qs(request.target.partition("?")[2]) == {"n": [plain], "typed": ["0.0000001"]}
    assert (request.path, request.headers["N"]) == (f"/book/{plain}", plain)
    expected = r'[{"amount":N},["N","N","N","{\"amount\":N}"],0.0000001,2.0]'
    assert request.body.decode() == expected.replace("N", plain)


def test_result_has_the_same_digest_once_it_is_stored():
    chance, tree = Random(1), compile_value(["{{ input }}", "{{ input / 7 }}"], ["input"])
    for _ in range(500):
        made = value_of(tree, {"input": values.parse(any_number(chance))})
        assert values.digest(values.decode(values.text(made))) == values.digest(made)


def test_bytes_behind_digests_and_versions_keep_their_exponents():
    given = values.parse("[0.00000425, 1e21, 500.0, 1e400]")
    assert values.canonical(given) == values.encode(given) == b"[4.25e-6,1e21,500.0,1E+400]"


@pytest.mark.parametrize("number", ["1e999999999", "-1e-999999999", "1e1001"])
def test_number_too_long_to_write_is_refused(bench, number):
    body = f'{{"id": "r", "workflow": "w", "input": {{"n": {number}}}}}'
    refused = bench.define(one_step()).api("POST", "/runs", body.encode())
    assert (refused.status, "1,000 zeros" in refused.text) == (422, True)
    for expression in ("input", "input ~ ''", "input + 1", "[input] | join", "input | round"):
        with pytest.raises(RenderError, match="digits"):
            written(expression, number)


def test_many_long_numbers_are_refused():
    with pytest.raises(RenderError, match="million digits"):
        written("input", f"[{','.join(['1e300'] * 4000)}]")


def typed(scalar):
    text = one_step(http={"json": {"n": "HERE"}}).replace('"HERE"', scalar + " ")
    return from_text(text).adapters["book"].document["http"]["json"]["n"]


@pytest.mark.parametrize("text", ["2024_01", "1_000.5", "0b11", "0_1", "12:30", "2030-01-31", "no"])
def test_yaml_text_that_resembles_a_number_stays_text(text):
    assert typed(text) == text


@pytest.mark.parametrize("text", ["01234", "+31612345678", "0x1F", "0o17", "00.5", "12e3456"])
def test_yaml_number_that_would_lose_characters_is_refused(text):
    with pytest.raises(Exception, match="quotes"):
        typed(text)


def test_yaml_number_keeps_every_digit():
    for text in ("0.12345678901234567890123", "-12345678901234567890123", "0", "0.5"):
        assert values.text(typed(text)) == text


def test_the_manuals_table_of_numbers_is_true():
    page = (ROOT / "docs/reference/expressions.md").read_text()
    rows = page.partition("| Expression | Result |\n|---|---|\n")[2].partition("\n\n")[0]
    found = re.findall(r"^\| `(.+)` \| (.+) \|$", rows.replace(r"\|", "|"), re.M)
    assert len(found) > 9
    for expression, expected in found:
        try:
            assert f"`{written(expression)}`" == expected
        except RenderError:
            assert expected == "an error"
