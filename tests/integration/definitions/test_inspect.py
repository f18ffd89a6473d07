"""An adapter's `inspect` links a step to the destination's own page."""

from urllib.parse import quote

import pytest

from app.definitions.differences import differences
from app.definitions.load import from_text
from app.definitions.source import DefinitionsError
from app.engine.maintenance.verify import verify
from tests.support.definitions import KEYED, one_step
from tests.support.destination import created, hang_up
from tests.support.keys import key_of

BY_KEY = "https://courier.example/find?key={{ key }}"
SENSITIVE = {"input": {"properties": {"pin": {}, "name": {}}}, "sensitive": ["pin"]}


def links(bench):
    return [link["url"] for link in bench.step("r/book")["inspect"]]


def sent(bench, destination, inspect, answer=hang_up, workflow=None, **given):
    destination.on("POST /book", answer)
    bench.define(one_step(workflow=workflow, inspect=inspect)).start("w", input=given)
    assert links(bench) == []
    bench.work(5)
    return links(bench)


def test_link_that_is_added_later_helps_a_doubt_and_changes_nothing_else(bench, destination):
    contract = {**KEYED, "retry": {"attempts": 1}}
    destination.on("POST /book", hang_up)
    bench.define(one_step(**contract)).start("w")
    bench.work()
    before = bench.step("r/book")
    bench.define(one_step(**contract, inspect=BY_KEY))
    assert links(bench) == [f"https://courier.example/find?key={key_of('r/book')}"]
    assert {**bench.step("r/book"), "inspect": []} == before
    assert verify(bench.engine).differences == []


def test_apply_names_a_new_link_and_no_changed_adapter():
    found = differences(from_text(one_step()), from_text(one_step(inspect=BY_KEY)))
    assert (found["added"], found["changed"]) == (["inspect link of book"], [])


def test_values_are_escaped(bench, destination):
    reference = "a/b?c=<d>&e#f é"
    found = sent(bench, destination, "https://c.example/#/{{ reference }}", created(reference))
    assert found == [f"https://c.example/#/{quote(reference, safe='')}"]


@pytest.mark.parametrize(
    "value", ["reference", "input.absent", "env('NOT_SET')", "input.pin", "input.pin | upper"]
)
def test_link_is_left_out_if_a_value_is_missing_or_sensitive(bench, destination, value):
    inspect = f"https://c.example/?q={{{{ {value} }}}}"
    assert sent(bench, destination, inspect, workflow=SENSITIVE, pin="s3cr3t-pin") == []


def test_reference_that_repeats_a_sensitive_value_is_not_linked(bench, destination):
    inspect = "https://c.example/{{ input.name }}?q={{ reference or key }}"
    found = sent(
        bench, destination, inspect, created("s3cr3t-pin"), SENSITIVE, pin="s3cr3t-pin", name="n"
    )
    assert found == [f"https://c.example/n?q={key_of('r/book')}"]


def test_setting_that_the_web_process_lacks_comes_from_the_write(bench, destination):
    found = sent(bench, destination, "{{ env('URL') }}/page")
    assert found == [f"{bench.environment['URL']}/page"]


@pytest.mark.parametrize(
    ("setting", "is_linked"),
    [
        ("https://c.example", True),
        ("javascript:alert(1)//x", False),
        ("https://a:pw@c.example", False),
    ],
)
def test_setting_must_give_a_web_address(bench, destination, monkeypatch, setting, is_linked):
    monkeypatch.setenv("DASHBOARD", setting)
    assert (
        sent(bench, destination, "{{ env('DASHBOARD') }}/page") == [f"{setting}/page"] * is_linked
    )


def test_doubt_under_an_earlier_key_links_to_that_key(bench, destination):
    first = sent(bench, destination, BY_KEY, amount=1)
    bench.act("attach_receipt", "r/book", **bench.receipt("r/book", "absent"))
    bench.act("revise", "r/book", input={"amount": 2})
    bench.act("retract", "r/book", reason="It was there.")
    assert links(bench) == first


@pytest.mark.parametrize(
    ("inspect", "message"),
    [
        ("javascript:alert('{{ key }}')", "cannot come from data"),
        ("ftp://c.example/", "Start the URL with https://"),
        ("{{ reference }}", "cannot come from data"),
        ("https://{{ input.host }}/x", "cannot come from data"),
        ("https://c.example/?token={{ secret('TOKEN') }}", "cannot use secret"),
        ("https://c.example/{{ reply.json.id }}", "`reply` is not known"),
        ({"url": "https://c.example/"}, "Write this as text"),
    ],
)
def test_unsafe_template_is_refused(inspect, message):
    with pytest.raises(DefinitionsError, match=message):
        from_text(one_step(inspect=inspect))
