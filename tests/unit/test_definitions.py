"""counterfoil.yaml: what is refused, and how the error reads."""

import pytest

from app.definitions.load import from_text, load
from app.definitions.source import DefinitionsError
from app.errors import CounterfoilError
from tests.support.definitions import adapter, document

GOOD = """\
adapters:
  charge:
    effect: a card charge
    http:
      url: "{{ env('URL') }}/charges"
      headers: {Idempotency-Key: "{{ key }}"}
      json: {amount: "{{ input.amount }}", gift: no, day: 2030-01-31}
    timeout: 10s
    reference: "{{ reply.json.id }}"
    rejected: "{{ reply.status == 402 }}"
    idempotency: {holds_for: 24h}
    retry: {attempts: 3}
workflows:
  order:
    input: {type: object}
    steps:
      pay:
        adapter: charge
      tip:
        adapter: charge
        input: {amount: 1, after: "{{ steps.pay.reference }}"}
        revisable: [amount]
policy:
  large: {adapter: charge, when: "{{ input.amount > 5 }}", then: approval}
"""


@pytest.mark.parametrize(
    ("old", "new", "line", "said"),
    [
        ("timeout:", "timout:", 8, "Did you mean `timeout`?"),
        ("attempts:", "tries:", 12, "Choose from: attempts, backoff, max_backoff."),
        ("timeout: 10s", "timeout: 10", 8, "a number and a unit"),
        ("timeout: 10s", "timeout: 0s", 8, "longer than zero"),
        ("timeout: 10s", "effect: another", 8, "`effect` is already on line 3"),
        ("timeout: 10s", "mode: wrote", 8, "Did you mean `write`?"),
        ("timeout: 10s", "mode: read", 11, "no effect that could be in doubt"),
        ("    timeout", "\ttimeout", 8, "spaces, not tabs"),
        ("attempts: 3", "attempts: 0", 12, "from 1 to"),
        ("attempts: 3", "attempts: true", 12, "whole number"),
        ('    reference: "{{ reply.json.id }}"\n', "", 2, "needs the name of its effect"),
        ('"{{ reply.json.id }}"', "{{ reply.json.id }}", 9, "Put quotes around"),
        ('"{{ reply.json.id }}"', "reply.json.id", 9, "in braces"),
        ("reply.json.id }}", "reply.json.id }", 9, "cannot be read"),
        ("reply.json.id", "repyl.json.id", 9, "Did you mean `reply`?"),
        ("reply.json.id", "reply.json.id | uper", 9, "Did you mean `upper`?"),
        ("reply.json.id", "secret('A')", 9, "`secret` is not known here"),
        ('"{{ reply.status == 402 }}"', "reply.status == 402", 10, "one expression"),
        ("{{ reply.status == 402 }}", "{{ reply.status }} == 402", 10, "one expression"),
        ("{{ key }}", "fixed", 11, "never sends it"),
        ("{{ input.amount }}", "{{ reply.status }}", 7, "`reply` is not known here"),
        ("{{ input.amount }}", "{% if input %}1{% endif %}", 7, "not supported"),
        ("gift: no", "gift: .inf", 7, "not a JSON value"),
        ("gift: no", "gift: !!python/name:os.getcwd ''", 7, "not a JSON value"),
        ("env('URL')", "env(input.name)", 5, "one name in quotes"),
        ("{{ env('URL') }}/", "{{ input.url }}/", 5, "cannot come from data"),
        ("{{ env('URL') }}/", "https://{{ input.shop }}.invalid/", 5, "cannot come from data"),
        ("{{ env('URL') }}/", "shop.invalid/", 5, "https://"),
        ("      headers:", "      form: {}\n      headers:", 6, "one body"),
        ("Idempotency-Key", "Content-Length", 6, "sets this header itself"),
        ("{type: object}", "{type: thing}", 15, "not valid JSON Schema"),
        ("{type: object}", "{$ref: 'https://schemas.invalid/a'}", 15, "Nothing is fetched"),
        ("charge\n      tip", "chrage\n      tip", 18, "Did you mean `charge`?"),
        ("      tip:", "        needs: [tip]\n      tip:", 19, "wait for each other"),
        ("      tip:", "        needs: [top]\n      tip:", 19, "Did you mean `tip`?"),
        ("      tip:", "      tip.top:", 19, "A name is"),
        ("steps.pay", "steps.tip", 21, "not a step that this one waits for"),
        ("[amount]", "[amonut]", 22, "Did you mean `amount`?"),
        ("then: approval", "then: allow", 24, "approval, deny"),
        ("{adapter: charge, when", "{adapter: x, when", 24, "no adapter `x`"),
    ],
)
def test_error_gives_file_line_and_fix(old, new, line, said):
    assert old in GOOD
    with pytest.raises(DefinitionsError) as refusal:
        from_text(GOOD.replace(old, new, 1))
    [message] = str(refusal.value).splitlines()
    assert message.startswith(f"counterfoil.yaml:{line}: ")
    assert said in message


@pytest.mark.parametrize("text", ["", "[]", "words", "adapters:", "adapters: []", "a: *b", "\x00"])
def test_file_of_another_shape_is_refused(text):
    with pytest.raises(DefinitionsError, match=r"^counterfoil\.yaml:1: "):
        from_text(text)


def test_every_error_is_listed():
    with pytest.raises(DefinitionsError) as refusal:
        from_text(GOOD.replace("10s", "ten").replace("[amount]", "amount"))
    assert [problem.line for problem in refusal.value.problems] == [8, 22]


def test_it_is_yaml_1_2_and_dates_stay_text():
    body = from_text(GOOD).adapters["charge"].call.json
    assert (body["gift"], body["day"]) == ("no", "2030-01-31")


@pytest.mark.parametrize(
    "saved",
    [
        GOOD.encode("utf-8-sig"),
        GOOD.encode("utf-16"),
        GOOD.replace("\n", "\r\n").encode(),
        GOOD.replace("\n", "  \n\n").encode(),
        f"# A comment\n---\n{GOOD}".rstrip().encode(),
    ],
    ids=["bom", "utf-16", "crlf", "blank lines", "comment"],
)
def test_file_as_people_save_it_is_the_same_version(tmp_path, saved):
    (tmp_path / "c.yaml").write_bytes(saved)
    assert load(tmp_path / "c.yaml").version == from_text(GOOD).version


def test_version_follows_its_own_definition_only():
    old, new = from_text(GOOD), from_text(GOOD.replace("10s", "11s"))
    assert old.contracts["charge"].version != new.contracts["charge"].version
    assert old.workflows["order"].plan.version == new.workflows["order"].plan.version


def test_anchors_and_merges():
    text = GOOD.replace("  charge:\n", "  charge: &base\n", 1)
    merged = from_text(
        text.replace("workflows:", "  slow: {<<: *base, timeout: 1m30s}\nworkflows:")
    )
    assert (merged.contracts["slow"].timeout, merged.contracts["slow"].holds_for) == (90, 86400)


def test_steps_are_put_after_what_they_need():
    steps = {
        "c": {"adapter": "a", "needs": ["a", "b"]},
        "a": {"adapter": "a", "needs": []},
        "b": {"adapter": "a"},
    }
    plan = from_text(document({"a": adapter("a")}, steps)).workflows["w"].plan
    assert {name: step.ancestors for name, step in plan.steps.items()} == {
        "a": (),
        "b": ("a",),
        "c": ("a", "b"),
    }
    assert [*plan.steps] == ["a", "b", "c"]


def test_limits(tmp_path):
    def of(count):
        return document({"a": adapter("a")}, {f"s{n}": {"adapter": "a"} for n in range(count)})

    assert len(from_text(of(200)).workflows["w"].plan.steps) == 200
    with pytest.raises(DefinitionsError, match="1 to 200 steps, and this one has 201"):
        from_text(of(201))
    doubling = "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
    for text in (doubling, "a: &a [*a]"):
        with pytest.raises(DefinitionsError, match="expands to more than"):
            from_text(text)
    (tmp_path / "c.yaml").write_text("#" * (2**20 + 1))
    with pytest.raises(CounterfoilError, match="1 MiB"):
        load(tmp_path / "c.yaml")
