"""A workflow's input schema means what JSON Schema says."""

from fractions import Fraction
from random import Random

import jsonschema
import pytest

from app import values
from app.api.projections.input_details import labelled
from app.api.projections.input_entries import start_form
from app.definitions.input_schema import validation
from app.definitions.load import from_text
from app.definitions.source import DefinitionsError
from tests.support.definitions import one_step
from tests.support.destination import created
from tests.support.guards import Delivery, guarded
from tests.support.schemas import schema_and_maker

DRAFT_7 = "http://json-schema.org/draft-07/schema#"


def accepts(schema):
    validator = from_text(one_step(workflow={"input": schema})).workflows["w"].validator
    return lambda value: not validation.errors(validator, value)


def test_impossible_date_is_refused(bench):
    bench.define(one_step(workflow={"input": {"properties": {"on": {"format": "date"}}}}))
    refused = bench.api(
        "POST", "/runs", {"id": "r", "workflow": "w", "input": {"on": "31/02/2027"}}
    )
    assert refused.status == 422
    assert "On must be a date, such as 2030-01-31" in refused.text
    bench.start("w", input={"on": "2027-02-28"})


FORMATS = {
    "date": ("2028-02-29 0001-01-01", "2027-02-29 20270228 2027-W08-7 2027-2-28 2027-02-2\u09ea"),
    "time": (
        "14:05:00Z 14:05:00.123456789-08:00 15:59:60-08:00",
        "14:05 14:05:00 24:00:00Z 22:59:60Z 14:05:00+24:00",
    ),
    "date-time": (
        "2030-01-31T14:05:00Z 2030-01-31t14:05:00.5+01:00",
        "2030-01-31 2030-02-31T14:05:00Z 2030-01-31T14:05:00 2030-01-31_14:05:00Z",
    ),
    "email": (
        'a.b+c@example.com "a@b"@example.com a@[127.0.0.1] a@[IPv6:::1] josé@bücher.example',
        "a a@ @b a@b@c .a@b a..b@c a@b..c a@-b a@b=c a@[127.0.0.300] a@b,c@d <a@b> a\xa0b@c",
    ),
    "uri": (
        "https://u:p@example.com:8/a%20b?c=d#e mailto:a@b urn:a:b http://[::1]/ file:///a",
        "example.com //a/b /a http://a/%zz http://a:b/ http://[:::]/ http://a/é http://a/<b>",
    ),
    "uuid": (
        "123E4567-e89b-42d3-a456-426614174000",
        "123e4567e89b42d3a456426614174000 123e4567-e89b-42d3-a456-42661417400g",
    ),
}


@pytest.mark.parametrize("name", FORMATS)
def test_format_is_checked(name):
    is_valid, (good, bad) = accepts({"format": name}), (part.split(" ") for part in FORMATS[name])
    bad += ["", *(each + end for each in good for end in "\n ")]
    assert [each for each in good + bad if is_valid(each)] == good
    assert is_valid(7)


def test_other_formats_only_describe():
    assert accepts({"format": "ipv4"})("no address")


@pytest.mark.parametrize(
    ("pattern", "good", "bad"),
    [
        ("^[0-9]{5}$", "12345", "12345\n"),
        (r"^\d+$", "12", "١٢"),
        (r"^[\d-]+$", "1-2", "1-٢"),
        (r"^\D$", "٢", "2"),
        (r"^[^\W_]$", "a", "é"),
        (r"^[.-\w]+$", "a-.", "/"),
        (r"\bcaf\b", "café", "cafe"),
        (r"^\s$", "\ufeff", "\x1c"),
        (r"^[\S]$", "\x85", "\xa0"),
        ("^a.b$", "a b", "a\rb"),
        ("(?s)^a.b$", "a\nb", "a\nb\n"),
        (r"^\p{L}+$", "Ærø", "R2"),
        (r"^[\p{Script=Greek}$.]\$\\$", "λ$\\", "a$\\"),
        (r"^(?<c>.)\k<c>$", "aa", "ab"),
        (r"^\u{1F600}\ud83d\ude00\cJ[^]$", "😀😀\n\n", "😀😀\n"),
    ],
)
def test_pattern_is_read_as_ecma_262(pattern, good, bad):
    is_valid = accepts({"pattern": pattern})
    assert (is_valid(good), is_valid(bad)) == (True, False)
    for others in ("additionalProperties", "unevaluatedProperties"):
        is_valid = accepts({"patternProperties": {pattern: {}}, others: False})
        assert (is_valid({good: 1}), is_valid({bad: 1})) == (True, False)


@pytest.mark.parametrize("pattern", ["(", "[", r"\p{Nope}", "\\", r"\u{ffffff}", r"\u{"])
def test_pattern_that_cannot_be_read_is_refused(pattern):
    with pytest.raises(DefinitionsError, match="not valid JSON Schema"):
        accepts({"pattern": pattern})


def test_unevaluated_properties_agree_with_the_library():
    chance = Random(1)

    def any_schema(depth):
        name = chance.choice("abc")
        made = [{"properties": {name: {"const": 1}}}, {"patternProperties": {name: {}}}]
        made += [{"$ref": "#/$defs/a"}, {"required": [name]}]
        if depth:
            one, two, three = (any_schema(depth - 1) for _ in range(3))
            made += [{word: [one, two]} for word in ("allOf", "anyOf", "oneOf")]
            made += [{"if": one, "then": two, "else": three}, {"dependentSchemas": {name: one}}]
        return chance.choice(made) | chance.choice(made)

    for _ in range(150):
        schema = any_schema(2) | {"unevaluatedProperties": chance.choice((False, {"const": 2}))}
        schema["$defs"] = {"a": {"properties": {"a": {}}}}
        ours, theirs = validation.validator(schema), jsonschema.Draft202012Validator(schema)
        for _ in range(6):
            value = {name: chance.choice((1, 1, 2)) for name in "abc" if chance.random() < 0.6}
            assert ours.is_valid(value) == theirs.is_valid(value), (schema, value)


def test_reference_into_a_draft_7_tuple():
    pair = {"items": [{"type": "integer"}, {"$ref": "#/properties/pair/items/0"}]}
    is_valid = accepts({"$schema": DRAFT_7, "properties": {"pair": pair}})
    assert (is_valid({"pair": [1, 2]}), is_valid({"pair": [1, "2"]})) == (True, False)


def test_reference_to_no_part_of_a_list_is_refused():
    with pytest.raises(DefinitionsError, match="is not in this schema"):
        accepts({"required": ["a"], "$ref": "#/required/a"})


def test_subschema_that_names_its_draft_is_as_strict():
    is_valid = accepts({"$schema": DRAFT_7, "items": {"$schema": DRAFT_7, "pattern": "^a$"}})
    assert (is_valid(["a"]), is_valid(["a\n"])) == (True, False)


def test_limits_on_numbers_are_exact():
    numbers = ["0.1", "0.1000000000000000000001", "0.0999999999999999999999", "0.3", "19.90", "1"]
    numbers += ["1e23", "100000000000000000000000", "99999999999999991611392.0", "0.01"]
    rules = {
        "maximum": lambda value, limit: value <= limit,
        "minimum": lambda value, limit: value >= limit,
        "exclusiveMaximum": lambda value, limit: value < limit,
        "exclusiveMinimum": lambda value, limit: value > limit,
        "const": lambda value, limit: value == limit,
        "multipleOf": lambda value, limit: value % limit == 0,
    }
    for limit in numbers:
        for name, holds in rules.items():
            validator = validation.validator({name: values.parse(limit)})
            for value in numbers:
                is_valid = not validation.errors(validator, values.parse(value))
                assert is_valid == holds(Fraction(value), Fraction(limit)), (value, name, limit)
    assert not accepts({"uniqueItems": True})(values.parse(f"[1e23, {10**23}]"))
    assert accepts({"type": "integer"})(values.parse("12345678901234567890123.0"))


def test_whole_number_becomes_an_integer_only_where_the_schema_asks():
    from app.definitions.input_schema.integers import with_integers

    whole = {"type": ["integer", "null"]}
    fields = {"n": {"$ref": "#/$defs/n"}, "v": {"type": "number"}, "all": {"items": whole}}
    fields["pair"] = {"prefixItems": [{}, {"anyOf": [whole]}]}
    schema = {"properties": fields, "additionalProperties": whole, "$defs": {"n": whole}}
    given = '{"n":500.0,"v":2.0,"all":[1e3,null],"pair":[1.0,1.0],"x":1e23}'
    expected = f'{{"n":500,"v":2.0,"all":[1000,null],"pair":[1.0,1],"x":{10**23}}}'
    assert values.text(with_integers(schema, values.parse(given))) == expected
    assert with_integers(schema, same := {"n": 5, "v": 2.0}) is same


def test_defaults_in_the_api_description_are_accepted(bench):
    described = bench.define(one_step()).get("/openapi.json")["paths"]["/api/v1/summary"]
    defaults = {
        each["name"]: each["schema"].get("default") for each in described["get"]["parameters"]
    }
    query = "&".join(f"{name}={value}" for name, value in defaults.items() if value)
    assert "trend_window=" in query
    assert bench.get(f"/summary?{query}")["trend"] == bench.get("/summary")["trend"]


WHOLE = {"input": {"properties": {"amount": {"type": "integer"}}}}


@pytest.mark.parametrize("step", [{}, {"input": "{{ input }}"}])
def test_integer_is_sent_without_a_fraction(bench, destination, step):
    destination.on("POST /book", created())
    body = {"id": "r", "workflow": "w", "input": {"amount": 500.0, "version": 2.0}}
    assert bench.define(one_step(step, WHOLE)).api("POST", "/runs", body).status == 201
    bench.work()
    assert destination.received[0].body == b'{"amount":500,"version":2.0}'
    assert bench.api("POST", "/runs", body).status == 200


def test_guard_is_given_plain_numbers(bench):
    bench.define(guarded(WHOLE))
    delivery = Delivery(bench, workflow="w", input={"amount": 500.0, "rate": 0.00000425})
    assert '"input":{"amount":500,"rate":0.00000425}' in delivery.reply.text


def test_sensitive_field_behind_a_reference_into_a_draft_7_tuple():
    fields = {"two": {"items": [{"required": ["pin"]}]}, "a": {"$ref": "#/properties/two/items/0"}}
    workflow = {"input": {"$schema": DRAFT_7, "properties": fields}, "sensitive": ["a.pin"]}
    assert from_text(one_step(workflow=workflow)).workflows["w"].sensitive == {("a", "pin")}


ZIP = {"title": "Postcode", "description": "Five digits", "pattern": "^[0-9]{5}$"}
NOT_A_ZIP = "Postcode is not written in the expected way. Five digits."
CARD = {"properties": {"by": {"const": "card"}, "zip": ZIP}}
CASH = {"properties": {"by": {"const": "cash"}}, "required": ["till"]}


@pytest.mark.parametrize(
    ("schema", "value", "place", "sentence"),
    [
        ({"$ref": "#/$defs/zip"}, "1011", "", NOT_A_ZIP),
        ({"anyOf": [ZIP, {"type": "null"}]}, "1011", "", NOT_A_ZIP),
        ({"items": {"allOf": [ZIP]}}, ["10115", "1011"], ".1", NOT_A_ZIP),
        ({"oneOf": [CARD, CASH]}, {"by": "card", "zip": "1011"}, ".zip", NOT_A_ZIP),
        ({"oneOf": [CARD, CASH]}, {"by": "card", "zip": "10115"}, "", None),
        ({"oneOf": [CARD, CASH]}, {"by": "cash"}, ".till", "This field is required."),
        ({"oneOf": [CARD, CASH]}, {"by": 7, "till": 1}, "", "To does not fit any of its options."),
        ({**CARD, "required": ["zip"]}, {}, ".zip", "Postcode is required. Five digits."),
        ({"dependentRequired": {"a": ["b"]}}, {"a": 1}, ".b", "This field is required."),
        ({"anyOf": [{"required": ["fax"]}, {"required": ["tel"]}]}, {}, "", "To needs Fax or Tel."),
        ({"anyOf": [{"type": "integer"}, {"const": "all"}]}, "", "", "a whole number or “all”."),
        (
            {"anyOf": [{"items": {"type": "string"}}, {"type": "null"}]},
            [1],
            ".0",
            "1 must be text.",
        ),
        ({"enum": ["s", "m", None]}, "xl", "", "To must be “s”, “m” or empty."),
        ({"exclusiveMinimum": 1e-7}, 0, "", "To must be more than 0.0000001."),
        ({"maxLength": 1}, "ab", "", "To must have at most 1 character."),
        ({"pattern": "^a", "examples": ["ab"]}, "b", "", "expected way. An example is ab."),
        ({"additionalProperties": False}, {"x": 1}, "", "To has a field that it cannot take: “x”."),
    ],
)
def test_error_is_a_plain_sentence_at_its_field(schema, value, place, sentence):
    validator = validation.validator({"properties": {"to": schema}, "$defs": {"zip": ZIP}})
    found = validation.errors(validator, {"to": value})
    assert [*found] == ([f"input.to{place}"] if sentence else [])
    assert all(said.endswith(sentence) for [said] in found.values())


def test_no_error_quotes_a_sensitive_value_or_a_schemas_words():
    chance, secret, said = Random(2), "s3cret", []
    wrong = [secret, [secret], {"n": secret}, {"a": [secret], "b": {"a": secret}}, None, 987654]
    for _ in range(150):
        schema, make = schema_and_maker(chance)
        validator = validation.validator(schema)
        for value in wrong:
            found = validation.errors(validator, dict.fromkeys(make(), value), frozenset({()}))
            said += [sentence for each in found.values() for sentence in each]
    assert len(said) > 300
    assert not [s for s in said for word in (secret, "987654", "anyOf", "None", "'") if word in s]


def test_form_of_a_recursive_schema_is_finite_and_keeps_a_defaults_digits():
    fields = {"n": {"type": "integer", "default": 2**53 + 1}, "next": {"$ref": "#"}}
    nodes = start_form({"properties": fields}, frozenset())["nodes"]
    number, following = (nodes[each["node"]] for each in nodes[0]["members"])
    assert number["default"]["text"] == "9007199254740993"
    assert nodes[following["members"][1]["node"]] is following


def test_input_is_labelled_and_a_long_one_says_that_it_is_cut():
    size = {"oneOf": [{"const": "s", "title": "Small"}, {"const": "l", "title": "Large"}]}
    schema = {"properties": {"to": {"properties": {"zip": ZIP}}, "size": size}}
    shown = labelled(schema, {"to": {"zip": "10115"}, "size": "l", "is_gift": True, "n": [1, 2]})
    assert [
        (group["heading"], row["label"], row["values"])
        for group in shown["groups"]
        for row in group["rows"]
    ] == [
        ("", "Size", ["Large"]),
        ("", "Is gift", ["Yes"]),
        ("", "N", ["1", "2"]),
        ("To", "Postcode", ["10115"]),
    ]
    assert shown["is_complete"]
    assert not labelled(None, {"n": [*range(5000)]})["is_complete"]
