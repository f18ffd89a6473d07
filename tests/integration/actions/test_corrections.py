"""Revising a field of the run's input corrects the request."""

import json

import pytest

from app.engine.maintenance.verify import verify
from tests.support.calls import action
from tests.support.definitions import adapter, document, lookup
from tests.support.destination import created, hang_up, named_by_key, reply
from tests.support.keeping import HOUR, kept, purge
from tests.support.keys import key_of

pytestmark = pytest.mark.both_databases

PAT = "pat:initiator"
SCHEMA = {
    "type": "object",
    "properties": {"amount": {"type": "integer", "maximum": 100}, "city": {"type": "string"}},
}
ORDER = {"amount": 20, "city": "Lnodon"}
CITY = {"town": "{{ input.city }}"}
FIRST = {"input": {**CITY, "sum": "{{ input.amount }}"}, "revisable": ["town", "sum"]}


def refusing(request):
    return reply(422, {"error": "No such city"}) if b"Lnodon" in request.body else created()


@pytest.fixture
def shop(bench, destination):
    """Defines a workflow of these steps, starts it, and lets the worker do what it can."""

    def start(steps, given=ORDER, workflow=None, **contracts):
        adapters = {name: adapter(name, **contracts.get(name, {})) for name in ("a", "b", "undo")}
        steps = {name: {"adapter": name, **step} for name, step in steps.items()}
        bench.define(kept(document(adapters, steps, {"input": SCHEMA, **(workflow or {})})))
        bench.start("w", input=given, who=PAT)
        bench.work()

    for name in ("a", "b"):
        destination.on(f"POST /{name}", refusing)
    destination.on("POST /undo", named_by_key)
    yield start
    assert verify(bench.engine).differences == []


def sent(destination, name):
    return [
        (each.headers["Idempotency-Key"], each.json) for each in destination.got(f"POST /{name}")
    ]


@pytest.mark.parametrize("who", [PAT, "admin"])
def test_a_correction_must_pass_the_schema(bench, destination, shop, who):
    shop({"a": FIRST})
    answer = bench.try_to("revise", "r/a", who, input={"town": "London", "sum": 5000})
    assert (answer.status, [*answer.json.get("errors", ())]) == (422, ["input.sum"])
    bench.work(HOUR)
    assert len(destination.received) == 1


def test_later_steps_and_every_page_use_the_correction(bench, destination, shop):
    shop({"a": FIRST, "b": {"input": CITY}}, workflow={"outcome": "Deliver to {{ input.city }}"})
    bench.act("revise", "r/a", PAT, input={"town": "London"})
    bench.work()
    assert sent(destination, "b") == [(key_of("r/b"), {"town": "London"})]
    run, step = bench.run(who=PAT), bench.step("r/b")
    assert (run["fulfilled"], run["input"]) == (True, {"amount": 20, "city": "London"})
    assert run["outcome"] == step["outcome"] == "Deliver to London"
    for page in (run, step):
        said = [each["text"] for each in page["corrections"]]
        assert said == ["pat changed “city” from “Lnodon” to “London”."]
    assert bench.count("query=London") == 2


def test_the_original_request_is_still_a_repeat_and_both_are_warned_of(bench, destination, shop):
    destination.on("POST /b", hang_up)
    shop({"a": FIRST, "b": {}})
    bench.act("revise", "r/a", PAT, input={"town": "London"})
    bench.work()
    again = {"id": "r", "workflow": "w", "input": ORDER}
    assert bench.api("POST", "/runs", again, who=PAT).status == 200
    for city, found in (("Lnodon", ["r"]), ("London", ["r"]), ("Leeds", [])):
        other = {"id": "other", "workflow": "w", "input": {**ORDER, "city": city}}
        alike = bench.api("POST", "/run-previews", other, who=PAT).json["alike"]
        assert [each["id"] for each in alike] == found


@pytest.mark.parametrize(
    ("template", "given", "after"),
    [
        ({"town": "{{ input.to.city }}"}, {"to": {"city": "Lnodon"}}, {"to": {"city": "London"}}),
        ("{{ input['to'] }}", {"to": {"town": "Lnodon"}}, {"to": {"town": "London"}}),
        ({"town": "{{ input.to[1] }}"}, {"to": ["Ayr", "Lnodon"]}, {"to": ["Ayr", "London"]}),
        ({"town": "{{ input.get('city') }}\n"}, {"city": "Lnodon"}, {"city": "London"}),
        (None, {"town": "Lnodon"}, {"town": "London"}),
    ],
)
def test_each_way_of_passing_a_field_on(bench, destination, shop, template, given, after):
    shop(
        {"a": {"revisable": ["town"], **({"input": template} if template else {})}, "b": {}}, given
    )
    bench.act("revise", "r/a", PAT, input={"town": "London"})
    bench.work()
    assert sent(destination, "b") == [(key_of("r/b"), after)]


def test_two_fields_with_one_source_get_one_checked_value(bench, destination, shop):
    twice = {**FIRST["input"], "again": "{{ input.amount }}"}
    shop({"a": {"input": twice, "revisable": ["town", "sum", "again"]}})
    bench.act("revise", "r/a", PAT, input={"town": "London", "sum": 5000, "again": 30})
    bench.work()
    assert sent(destination, "a")[-1][1] == {"town": "London", "sum": 30, "again": 30}


def test_only_an_operator_revises_a_computed_field(bench, destination, shop):
    cents = {"cents": "{{ input.amount * 100 }}"}
    shop({"a": {"input": {**CITY, **cents}, "revisable": ["town", "cents"]}})
    form = bench.run(who=PAT)["plain"]["question"]["form"]
    assert [each["name"] for each in form["fields"]] == ["town"]
    assert bench.try_to("revise", "r/a", PAT, input={"cents": 500000}).status == 403
    bench.act("revise", "r/a", "operator", input={"cents": 1900})
    bench.work()
    bench.act("revise", "r/a", PAT, input={"town": "London"})
    bench.work()
    assert sent(destination, "a")[-1] == (key_of("r/a", 3), {"town": "London", "cents": 1900})
    assert bench.run()["input"]["amount"] == 20


def test_an_initiator_is_not_asked_for_what_they_may_not_change(bench, shop):
    shop({"a": {"input": {"town": "{{ input.city | trim }}"}, "revisable": ["town"]}})
    assert bench.run(who=PAT)["plain"]["question"] is None
    assert bench.try_to("revise", "r/a", PAT, input={"town": "London"}).status == 403


def test_an_attempted_step_whose_input_changes_gets_a_new_key(bench, destination, shop):
    shop({"a": FIRST, "b": {"input": CITY, "needs": []}})
    bench.act("revise", "r/a", PAT, input={"town": "London"})
    bench.work()
    assert sent(destination, "b") == [
        (key_of("r/b"), {"town": "Lnodon"}),
        (key_of("r/b", 2), {"town": "London"}),
    ]


def test_a_step_in_doubt_keeps_its_request_until_absence_is_shown(bench, destination, shop):
    destination.on("POST /b", hang_up, created())
    destination.on("GET /b", reply(200, {"data": []}))
    shop({"a": FIRST, "b": {"input": CITY, "needs": []}}, b={"lookup": lookup("b")})
    assert "may have gone through" in " ".join(action(bench.step("r/a"), "revise")["will"])
    bench.act("revise", "r/a", PAT, input={"town": "London"})
    bench.work(30)
    assert bench.step("r/b")["key"] == key_of("r/b")
    bench.work(60)
    assert sent(destination, "b")[1:] == [(key_of("r/b", 2), {"town": "London"})]


def test_a_withdrawal_uses_the_input_that_its_effect_was_made_with(bench, destination, shop):
    destination.on("POST /b", created())
    undo = {"withdraw": {"adapter": "undo", "input": CITY}}
    shop({"b": {"input": CITY, **undo}, "a": {**FIRST, **undo}})
    warned = "(step b) already went through with the old value"
    assert warned in " ".join(bench.run(who=PAT)["plain"]["question"]["will"])
    bench.act("revise", "r/a", PAT, input={"town": "London"})
    bench.work()
    for name in ("b", "a"):
        bench.act("withdraw", f"r/{name}", reference="x-1", reason="Sent to the wrong place.")
        bench.work()
    assert [body["town"] for _, body in sent(destination, "undo")] == ["Lnodon", "London"]


def test_a_step_that_cannot_take_the_correction_is_not_sent_the_old_value(bench, destination, shop):
    share = {"share": "{{ 100 // input.amount }}"}
    destination.on("POST /b", reply(429, Retry_After=60), created())
    shop({"a": FIRST, "b": {"input": share, "needs": []}})
    bench.act("revise", "r/a", PAT, input={"sum": 0})
    bench.work(HOUR)
    assert (len(sent(destination, "b")), bench.step("r/b")["error"]) == (1, "request_invalid")
    bench.act("revise", "r/a", PAT, input={"sum": 50})
    bench.work()
    assert sent(destination, "b")[1:] == [(key_of("r/b", 2), {"share": 2})]


def test_a_sensitive_correction_is_masked_and_purged(bench, shop):
    shop({"a": FIRST, "b": {}}, workflow={"sensitive": ["city"]})
    bench.act("revise", "r/a", PAT, input={"town": "Llandudno"})
    bench.work()
    pages = json.dumps([bench.run(), bench.step("r/a"), bench.step("r/b"), bench.get("/steps")])
    assert "Llandudno" not in pages
    assert "Lnodon" not in pages
    assert (bench.count("query=Llandudno"), bench.count("query=Lnodon")) == (0, 0)
    revealed = bench.api("POST", "/runs/r/reveals", {"field": "input.city"})
    assert revealed.json["value"] == "Llandudno"
    bench.wait(31 * 24 * HOUR)
    purge(bench)
    assert [each["text"] for each in bench.run()["corrections"]] == ["pat changed “city”."]


def test_after_a_restore_a_step_that_reads_a_correctable_field_is_not_shown_absent(
    bench, destination, shop, keeper
):
    destination.on("POST /b", reply(429, Retry_After=60), created())
    destination.on("GET /b", reply(200, {"data": []}))
    shop({"a": FIRST, "b": {"input": CITY, "needs": []}}, b={"lookup": lookup("b")})
    keeper.back_up()
    bench.act("revise", "r/a", PAT, input={"town": "London"})
    bench.work(HOUR)
    keeper.restore()
    keeper.resume()
    bench.work(HOUR)
    assert (bench.step("r/b")["state"], len(sent(destination, "b"))) == ("unknown", 2)


def test_only_an_operator_changes_what_a_finished_read_was_made_from(bench, destination, shop):
    destination.on("POST /b", created("price-of-20"))
    quote = {"input": {"sum": "{{ input.amount }}"}}
    priced = {**FIRST, "input": {**FIRST["input"], "price": "{{ steps.b.reference }}"}}
    shop({"b": quote, "a": priced}, b={"mode": "read", "http": {"method": "POST"}})
    assert bench.try_to("revise", "r/a", PAT, input={"sum": 100}).status == 403
    assert "will still use it" in " ".join(action(bench.step("r/a"), "revise")["will"])
    bench.act("revise", "r/a", PAT, input={"town": "London"})
