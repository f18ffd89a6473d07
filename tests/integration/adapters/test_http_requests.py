"""What goes on the wire: exact values, and people's text as text."""

import random
import uuid
from decimal import Decimal
from urllib.parse import parse_qs, unquote

import pytest

from app import values
from app.adapters.http.render import render_request
from app.definitions.expressions.templates import RenderError, compile_value, value_of
from app.definitions.load import from_text
from tests.support.definitions import one_step
from tests.support.destination import created
from tests.support.keys import key_of

KEY = key_of("r/book")

AWKWARD = [*"/?#&=%+ @:\\\"'<>{}\r\n\t\x00\x1bé✓𝄞", "..", "%2F", "{{ 7*7 }}", "a"]


def sent(bench, destination, given, **http):
    destination.on("POST /book", created())
    bench.define(one_step(http=http))
    body = b'{"id": "r", "workflow": "w", "input": %s}' % given
    assert bench.api("POST", "/runs", body).status == 201
    bench.work()
    return destination.received


def rendered(given, **http):
    adapter = from_text(one_step(http=http)).adapters["book"]
    scope = {"input": given, "key": KEY, "env": lambda _: "https://shop.invalid/v1"}
    return render_request(adapter.call, scope).request


def test_case_11_every_digit_survives(bench, destination):
    given = b'{"account":9007199254740993,"amount":19.90,"rate":0.12345678901234567890123}'
    [request] = sent(bench, destination, given)
    assert request.body == given.replace(b"19.90", b"19.9")
    assert request.headers["Content-Type"] == "application/json"
    text = bench.step("r/book")["evidence"]["intent"]["input_text"]
    assert "9007199254740993" in text
    assert "0.12345678901234567890123" in text


def test_form_body(bench, destination):
    form = {"amount": "{{ input.amount }}", "meta[key]": "{{ key }}", "on": True, "tag": ["a", "é"]}
    [request] = sent(bench, destination, b'{"amount": 5}', json=None, form=form)
    assert request.body == f"amount=5&meta%5Bkey%5D={KEY}&on=true&tag=a&tag=%C3%A9".encode()
    assert request.headers["Content-Type"] == "application/x-www-form-urlencoded"


def test_raw_body_with_its_own_content_type(bench, destination):
    http = {
        "json": None,
        "body": "<a>{{ input.a | e }}</a>\n",
        "headers": {"content-type": "text/xml"},
    }
    [request] = sent(bench, destination, b'{"a": "<b>"}', **http)
    assert request.body == b"<a>&lt;b&gt;</a>\n"
    assert request.headers.get_all("Content-Type") == ["text/xml"]


def test_key_uuid_is_fixed_by_the_key(bench, destination):
    [request] = sent(bench, destination, b"{}", headers={"Key": "{{ key_uuid }}"})
    namespace = uuid.UUID("b6f1f0a4-7c0e-4f55-9d3a-6c1f0e2a9c41")
    assert request.headers["Key"] == str(uuid.uuid5(namespace, KEY))


@pytest.mark.parametrize(
    ("http", "field"),
    [
        ({"json": {"to": {"city": "{{ input.town }}"}}}, "http.json.to.city"),
        ({"json": "{{ [1, {'a': input.town}] }}"}, "http.json"),
        ({"headers": {"Note": "{{ input.lines }}"}}, "http.headers.Note"),
        ({"query": {"q": "{{ input.nothing }}"}}, "http.query.q"),
        ({"url": "{{ env('URL') }}/book/{{ input.dots }}"}, "http.url"),
        ({"url": "{{ env('URL') }}{{ input.lines }}"}, "http.url"),
    ],
)
def test_request_that_cannot_be_rendered_is_not_sent_and_names_its_field(
    bench, destination, http, field
):
    given = b'{"lines": "a\\r\\nX-Other: b", "nothing": null, "dots": ".."}'
    assert sent(bench, destination, given, **http) == []
    step = bench.step("r/book")
    assert (step["state"], step["error"], step["dead"]) == ("retryable", "request_invalid", True)
    assert f"({field}: " in step["claim"]


def test_any_text_arrives_as_the_same_text_in_path_query_form_and_json():
    chance = random.Random(1)
    http = {"url": "{{ env('URL') }}/a/{{ input }}/b", "query": {"q": "{{ input }}"}}
    for _ in range(60):
        text = "x" + "".join(chance.choices(AWKWARD, k=chance.randrange(8)))
        request = rendered(text, **http, json=None, form={"f": "{{ input }}"})
        path, query = request.url.removeprefix("https://shop.invalid/v1/a/").split("?")
        assert [unquote(part) for part in path.split("/")] == [text, "b"]
        assert (parse_qs(query), parse_qs(request.body)) == ({"q": [text]}, {"f": [text]})
        assert values.parse(rendered(text).body) == text


def test_any_number_keeps_its_value_through_parsing_and_storage():
    chance = random.Random(2)
    for _ in range(2000):
        digits = [str(chance.randrange(10 ** chance.randrange(1, 30))) for _ in range(2)]
        text = digits[0] + chance.choice(["", f".{digits[1]}", f"e{chance.randrange(-400, 400)}"])
        again = values.decode(values.encode(values.parse(text)))
        assert Decimal(values.text(again)) == Decimal(text)


def evaluate(text, **given):
    return value_of(compile_value(text, ["input"]), {"input": given})


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("{{ input.n }}", 19.9),
        ("{{ input.n }}\n", 19.9),
        ("n={{ input.n }}", "n=19.9"),
        ("{{ (input.n * 100) | int }}", 1990),
        ("{{ input.items }}", [1]),
        ("{{ input.get('other', 3) }}", 3),
        ("{{ input.other | default(4) }}", 4),
        ("{{ input.items | map('string') }}", ["1"]),
        ("{{ input.items | tojson }}", "[1]"),
    ],
)
def test_expression_keeps_its_type_and_its_value(text, value):
    assert repr(evaluate(text, n=19.9, items=[1])) == repr(value)


@pytest.mark.parametrize(
    "text",
    [
        "{{ input.other }}",
        "a{{ input.other }}",
        "a{{ input.null }}",
        "{{ input.keys }}",
        "{{ input.null | list }}",
        "{{ input.word | map('upper') | list }}",
        "{{ input | selectattr('a') | list }}",
        "{{ input.word | int }}",
        "{{ input.word.__class__ }}",
        "{{ input.word.__len__() }}",
        "{{ input.clear() }}",
    ],
)
def test_expression_fails_where_jinja_would_guess(text):
    with pytest.raises(RenderError):
        evaluate(text, null=None, word="abc")
