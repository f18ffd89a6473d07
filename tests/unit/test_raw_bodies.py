"""A value in a raw body stays one value."""

import json
from random import Random
from urllib.parse import parse_qs
from xml.etree import ElementTree

import pytest

from app.adapters.http.render import render_request
from app.definitions.expressions.templates import RenderError
from app.definitions.load import from_text
from tests.support.definitions import one_step

PIECES = ('"', "\\", "'", "&", "=", "+", "<a>", "]]>", "%41", " ", "é", '", "amount": "9', "x")


def body_of(media_type, template, value):
    http = {"headers": {"Content-Type": media_type}, "body": template}
    definitions = json.loads(one_step(http=http))
    del definitions["adapters"]["book"]["http"]["json"]
    call = from_text(json.dumps(definitions)).adapters["book"].call
    scope = {"input": {"name": value}, "env": lambda _: "http://shop.invalid"}
    return render_request(call, scope).request.body


def in_json(body):
    return json.loads(body)["name"]


def in_xml(body):
    return (order := ElementTree.fromstring(body)).text or order.get("name")


def in_form(body):
    return parse_qs(body)["name"][0]


@pytest.mark.parametrize(
    ("media_type", "template", "read"),
    [
        ("application/json", '{"say": "\\"", "name": "{{ input.name }}"}', in_json),
        ("application/vnd.api+json", '{"name": {{ input.name | tojson }}}', in_json),
        ("text/xml; charset=utf-8", "<order>{{ input.name }}</order>", in_xml),
        ("text/xml", "<order>{{ input.name | e }}</order>", in_xml),
        ("application/soap+xml", "<order name='{{ input.name }}'/>", in_xml),
        ("application/xml", "<order><![CDATA[{{ input.name }}]]></order>", in_xml),
        ("application/x-www-form-urlencoded", "a=1&name={{ input.name }}", in_form),
        ("application/x-www-form-urlencoded", "name={{ input.name | urlencode }}", in_form),
    ],
)
def test_any_text_arrives_as_it_was_given(media_type, template, read):
    chance = Random(template)
    for _ in range(15):
        text = "".join(chance.choices(PIECES, k=4))
        assert read(body_of(media_type, template, text)) == text


def test_text_outside_quotes_must_be_one_json_value():
    template = '{"amount": {{ input.name }}, "to": "us"}'
    assert body_of("application/json", template, "19.90") == '{"amount": 19.90, "to": "us"}'
    with pytest.raises(RenderError, match="body: text stands outside quotes"):
        body_of("application/json", template, '1, "refund_to": "them"')


@pytest.mark.parametrize(
    ("media_type", "template", "value", "body", "hostile"),
    [
        ("application/json", "[{{ input.name | join(',') }}]", [1, 2], "[1,2]", ["1,3"]),
        (
            "application/json",
            """["{{ input.name | join('","') }}"]""",
            ["a", "b"],
            '["a","b"]',
            ['"'],
        ),
        ("text/xml", "{{ '<a>' ~ input.name ~ '</a>' }}", "x", "<a>x</a>", "</a><b>"),
        (
            "application/x-www-form-urlencoded",
            "a=5{{ '&b=' ~ input.name }}",
            "x",
            "a=5&b=x",
            "&a=9",
        ),
    ],
)
def test_markup_in_an_expression_stays_and_data_may_add_none(
    media_type, template, value, body, hostile
):
    assert body_of(media_type, template, value) == body
    with pytest.raises(RenderError, match="would be read as markup"):
        body_of(media_type, template, hostile)
