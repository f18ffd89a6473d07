"""Forms that are made from a workflow's schema, for starting and for correcting."""

import json
import threading
from random import Random

import pytest
from playwright.sync_api import expect
from werkzeug.serving import make_server

from app import values
from app.api.projections.input_entries import Entries
from app.api.projections.input_fields import Fields
from app.api.schemas.input_forms import InputForm
from app.definitions.input_schema import validation
from app.policy.model.enums import Role
from app.web.app import create_app
from app.web.sign_in import single_use_link
from tests.e2e.tab import Tab
from tests.support.browser import chromium
from tests.support.definitions import one_step
from tests.support.destination import reply
from tests.support.schemas import schema_and_maker

TEXT = {"type": "string"}
POSTCODE = {**TEXT, "title": "Postcode", "description": "Five digits.", "pattern": "^[0-9]{5}$"}
ADDRESS = {"required": ["town", "zip"], "properties": {"town": TEXT, "zip": POSTCODE}}
LINE = {
    "title": "Line",
    "required": ["product", "price"],
    "properties": {"product": TEXT, "price": {"type": "number", "minimum": 0}},
}
PAYMENTS = [
    {"title": title, "required": ["by", name], "properties": {"by": {"const": by}, name: TEXT}}
    for title, by, name in (("By card", "card", "card_number"), ("By invoice", "invoice", "payer"))
]
ORDER = {
    "type": "object",
    "required": ["address", "lines", "deliver_on", "payment", "note"],
    "properties": {
        "address": {"$ref": "#/$defs/address"},
        "billing_address": {"$ref": "#/$defs/address"},
        "lines": {"type": "array", "minItems": 1, "items": LINE},
        "deliver_on": {**TEXT, "format": "date"},
        "call_at": {**TEXT, "format": "date-time"},
        "payment": {"oneOf": PAYMENTS},
        "note": {"type": ["string", "null"]},
        "gift": {"type": "boolean", "default": False},
        "extras": {"type": "array", "uniqueItems": True, "items": {"enum": ["Wrap", "Insure"]}},
    },
    "$defs": {"address": ADDRESS},
}
GIVEN = {
    "address": {"zip": "10115", "town": "Berlin"},
    "lines": [{"product": "Desk", "price": 2**53 + 1}],
    "deliver_on": "2030-01-31",
    "payment": {"by": "card", "card_number": "4242-0000"},
    "note": None,
}
STORED = "JSON.stringify([{ ...sessionStorage }, { ...localStorage }])"


def define(bench, **more):
    step = {"revisable": ["address", "lines", "payment"]}
    bench.define(one_step(step, {"input": ORDER, "sensitive": ["payment.card_number"], **more}))


@pytest.fixture
def refused(bench, destination):
    """The run is played first: no event loop can start beside the browser's."""
    define(bench)
    destination.on("POST /book", reply(422, {"error": "No such address"}))
    bench.start("w", "r", GIVEN, who="initiator")
    bench.work()


@pytest.fixture
def tab(bench, refused):
    server, faults = make_server("127.0.0.1", 0, create_app(bench.engine), threaded=True), []
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    with chromium() as browser:
        page = browser.new_context().new_page()
        made = Tab(page, f"http://127.0.0.1:{server.server_port}", faults)
        link = single_use_link(bench.engine, made.base, "initiator", Role.INITIATOR)
        assert page.request.get(link).ok
        yield made
    server.shutdown()
    server.server_close()
    assert faults == []


def group(tab, name):
    return tab.page.get_by_role("group", name=name, exact=True)


def fill_order(tab, product="Lamp"):
    tab.go("/start/w")
    tab.field("Town").fill("Bonn")
    tab.field("Postcode").fill("53111")
    tab.field("Product").fill(product)
    tab.field("Price").fill("5")
    tab.field("Deliver on").fill("2030-02-01")
    tab.page.get_by_role("radio", name="By invoice").check()
    tab.field("Payer").fill("Finance")


def submitted(tab, bench, button="Submit the request"):
    tab.press(button)
    expect(tab.state).to_be_focused()
    return bench.get(f"/runs/{tab.page.url.rpartition('/')[2]}")


def test_order_is_started_with_real_controls_and_plain_errors(bench, tab):
    define(bench, confirm_within="15m")
    fill_order(tab)
    assert tab.page.locator("textarea").count() == 0
    expect(tab.field("Postcode")).to_have_attribute("inputmode", "numeric")
    expect(tab.field("Postcode")).to_have_attribute("autocomplete", "postal-code")
    for number, price in ((2, "7"), (3, "-1")):
        tab.press("Add another item to Lines")
        expect(group(tab, f"Line {number}").get_by_label("Product")).to_be_focused()
        tab.page.keyboard.type(f"Shelf {number}")
        group(tab, f"Line {number}").get_by_label("Price").fill(price)
    tab.press("Remove Line 2")
    expect(tab.button("Add another item to Lines")).to_be_focused()
    tab.hears("Line 2 was removed. The list now has 2 items.")
    tab.field("Postcode").fill("1011")
    tab.field("Insure").check()
    tab.page.get_by_role("radio", name="By card").check()
    tab.field("Card number").fill("4242-1111")
    tab.field("Call at (optional)").press("1")
    tab.press("Submit the request")
    expect(tab.summary).to_contain_text("Call at: Complete this")
    tab.field("Call at (optional)").fill("2030-01-30T09:30")
    tab.press("Submit the request")
    expect(tab.summary.get_by_role("link")).to_have_text(
        [
            "Address: Postcode is not written in the expected way. Five digits.",
            "Lines, Line 2: Price must be 0 or more.",
        ]
    )
    price = group(tab, "Line 2").get_by_label("Price")
    tab.summary.get_by_role("link").last.click()
    expect(price).to_be_focused()
    expect(price).to_have_accessible_description("Price must be 0 or more.")
    tab.assert_usable()

    price.fill("0.1000000000000000000001")
    tab.field("Postcode").fill("10115")
    assert "4242-1111" not in tab.page.evaluate(STORED)
    tab.page.reload()
    tab.press("Submit the request")
    expect(tab.summary).to_contain_text("Payment, Card number: Enter this again.")
    tab.field("Card number").fill("4242-1111")
    run = submitted(tab, bench)
    assert values.parse(run["input_text"]) == {
        "address": {"town": "Bonn", "zip": "10115"},
        "lines": [
            {"product": "Lamp", "price": 5},
            {"product": "Shelf 3", "price": values.parse("0.1000000000000000000001")},
        ],
        "deliver_on": "2030-02-01",
        "call_at": "2030-01-30T09:30:00Z",
        "payment": {"by": "card", "card_number": "[sensitive]"},
        "note": None,
        "gift": False,
        "extras": ["Insure"],
    }
    tab.open("Confirm this request")
    for place in (tab.dialog, tab.page.get_by_role("region", name="What was asked")):
        expect(place).to_contain_text("Call at 2030-01-30 09:30:00 UTC", use_inner_text=True)
        expect(place).to_contain_text("Price 0.1000000000000000000001", use_inner_text=True)
        expect(place).not_to_contain_text("{")
    tab.assert_usable()


def test_nested_address_is_corrected_in_its_own_fields(bench, tab):
    tab.go("/requests/r")
    tab.open("Correct the request")
    expect(tab.field("Card number")).to_have_value("[sensitive]")
    tab.field("Postcode").fill("1011")
    tab.press("Send with this correction")
    expect(tab.field("Postcode")).to_have_accessible_description(
        "Five digits. Postcode is not written in the expected way. Five digits."
    )
    tab.field("Postcode").fill("10117")
    tab.field("Card number").fill("4242-2222")
    assert "4242-2222" not in tab.page.evaluate(STORED)
    tab.page.reload()
    tab.field("Card number").fill("4242-3333")
    tab.press("Add another item to Lines")
    expect(tab.dialog).to_contain_text("Line 2 was added.")
    tab.press("Remove Line 2")
    changes = tab.dialog.get_by_role("table", name="What changes").get_by_role("cell")
    expect(changes).to_have_text(["10115", "10117", "[sensitive]", "4242-3333"])
    tab.assert_usable()
    tab.press("Send with this correction")
    expect(tab.dialog).to_have_count(0)
    now = bench.get("/runs/r")["input"]
    assert (now["address"], now["lines"]) == ({"zip": "10117", "town": "Berlin"}, GIVEN["lines"])
    asked = {"field": "input.payment.card_number"}
    assert bench.api("POST", "/runs/r/reveals", asked).json["value"] == "4242-3333"


def copy_of(tab):
    with tab.page.context.expect_page() as opened:
        tab.page.evaluate("void open(location.href)")  # This copies the tab's storage too.
    return Tab(opened.value, tab.base, [])


def test_copied_tab_that_is_changed_makes_a_second_request(bench, tab):
    fill_order(tab)
    copy = copy_of(tab)
    expect(copy.field("Product")).to_have_value("Lamp")
    copy.field("Product").fill("Chair")
    runs = [submitted(each, bench) for each in (tab, copy)]
    assert [run["input"]["lines"][0]["product"] for run in runs] == ["Lamp", "Chair"]

    fill_order(tab, "Stool")
    tab.page.route("**/api/v1/runs", lambda route: route.abort())
    tab.press("Submit the request")
    expect(tab.summary).to_contain_text("not known whether this was started")
    tab.page.unroute_all()
    copy = copy_of(tab)
    copy.field("Product").fill("Bench")
    first = submitted(tab, bench)
    copy.press("Submit the request")
    warning = group(copy, "Your earlier submission had arrived")
    expect(warning).to_contain_text("Product Stool", use_inner_text=True)
    copy.assert_usable()
    second = submitted(copy, bench, "Start a second one")
    assert [run["input"]["lines"][0]["product"] for run in (first, second)] == ["Stool", "Bench"]


def test_workflow_with_its_own_ids_starts_once_and_refuses_other_content(bench, tab):
    define(bench, id="order-{{ input.deliver_on }}")
    for words in ("Your request was received.", "had been received before"):
        fill_order(tab)
        assert submitted(tab, bench)["id"] == "order-2030-02-01"
        expect(tab.notice).to_contain_text(words)
    fill_order(tab, "Chair")
    tab.press("Submit the request")
    expect(tab.summary).to_contain_text("order-2030-02-01")


ROUND_TRIP = """async (text) => {
  const from = document.querySelector("script[src*='pages/']").src;
  const [{ inputTree }, { bodyOf }, { isTyped, storable }] = await Promise.all(
    ["input_tree", "bodies", "fields"].map((name) => import(new URL(`../${name}.js`, from))),
  );
  return JSON.parse(text).map((form) => {
    inputTree({ ...form, entry: { node: 0 } }); // A blank form can be built too.
    const kept = JSON.parse(JSON.stringify(storable([inputTree(form)])));
    return kept.some(isTyped) ? null : bodyOf(kept).text;
  });
}"""


def test_every_allowed_value_survives_the_form(tab):
    chance, cases, forms = Random(1), [], []
    for _ in range(100):
        schema, make = schema_and_maker(chance)
        validator = validation.validator(schema)
        for value in (make() for _ in range(3)):
            assert not validation.errors(validator, value)
            entries = Entries(fields := Fields(schema))
            entry = entries.of(fields.node([schema], frozenset()), value)
            forms.append(InputForm().dump(entries.form(entry)))
            cases.append((schema, value))
    tab.go("/start/w")
    bodies = tab.page.evaluate(ROUND_TRIP, json.dumps(forms))
    for (schema, value), body in zip(cases, bodies, strict=True):
        assert values.text(values.parse(body or "0")) == values.text({"input": value}), schema
