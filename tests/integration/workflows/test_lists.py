"""`for_each`: each item is an ordinary step, and later steps wait for all of them."""

import pytest

from app.engine.core import journal
from app.storage.runtime import runs
from tests.support.calls import action
from tests.support.definitions import lookup
from tests.support.destination import created, hang_up, named_by_key, reply
from tests.support.flows import PAY, REFUSED, RESERVE, flow, lines, states
from tests.support.keeping import DAY, kept, purge

pytestmark = pytest.mark.both_databases
READS_ALL = {**PAY, "input": {"held": "{{ steps.reserve.references }}"}}


def test_each_item_has_its_own_key_and_later_steps_read_them_in_order(bench, destination):
    destination.on("POST /hold", lambda sent: reply(201, {"id": sent.json["sku"], "price": 5}))
    destination.on("POST /pay", created())
    pay = {**PAY, "input": {**READS_ALL["input"], "sum": "{{ steps.reserve.results | sum }}"}}
    bench.define(flow({"reserve": RESERVE, "pay": pay}, hold={"result": "{{ reply.json.price }}"}))
    bench.start("w", input=lines(12))
    bench.work()
    assert len({*destination.keys("POST /hold")}) == 12
    held = [f"sku-{number}" for number in range(1, 13)]
    assert destination.got("POST /pay")[0].json == {"held": held, "sum": 60}
    assert [*states(bench)] == [*(f"reserve.{number}" for number in range(1, 13)), "pay"]
    assert bench.run()["fulfilled"]


def test_an_item_without_a_mapping_is_sent_as_it_is(bench, destination, ledger):
    bench.define(flow({"reserve": {"for_each": "{{ input.lines }}", "adapter": "hold"}}))
    bench.start("w", input=lines(2))
    bench.work()
    assert sorted(sent.json["sku"] for sent in destination.got("POST /hold")) == ["sku-1", "sku-2"]


def test_one_item_in_doubt_holds_later_steps_until_it_is_settled(bench, destination):
    destination.on("POST /hold", lambda r: None if r.json["sku"] == "sku-2" else named_by_key(r))
    destination.on("POST /pay", created())
    bench.define(flow({"reserve": RESERVE, "pay": READS_ALL})).start("w", input=lines(3))
    bench.work(60)
    assert (states(bench)["reserve.2"], states(bench)["pay"]) == ("unknown", "pending")
    assert [row["name"] for row in bench.get("/steps?dead=true")["items"]] == ["reserve.2"]
    bench.act("attach_receipt", "r/reserve.2", **bench.receipt("r/reserve.2", reference="found"))
    bench.work()
    assert destination.got("POST /pay")[0].json["held"][1] == "found"
    assert len(destination.got("POST /hold")) == 3


def test_an_empty_list_is_not_needed(bench, destination, ledger):
    bench.define(flow({"reserve": RESERVE, "pay": READS_ALL})).start("w", input=lines(0))
    bench.work()
    assert states(bench) == {"reserve": "not_needed", "pay": "verified_success"}
    assert destination.got("POST /pay")[0].json == {"held": []}
    assert bench.run()["fulfilled"]


def test_a_condition_can_choose_among_the_items(bench, destination, ledger):
    reserve = {**RESERVE, "when": "{{ item.sku != 'sku-2' }}"}
    bench.define(flow({"reserve": reserve, "pay": READS_ALL})).start("w", input=lines(3))
    bench.work()
    assert states(bench)["reserve.2"] == "not_needed"
    assert len(destination.got("POST /pay")[0].json["held"]) == 2
    assert bench.run()["fulfilled"]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (lines(1001), "a list may have 1,000 items, and this has 1,001"),
        ({"lines": "a, b"}, "it must give a list, and this gave text"),
        ({"lines": {"sku": "a"}}, "this gave an object"),
        ({"lines": None}, "this gave null"),
        ({}, "lines"),
    ],
)
def test_an_input_without_a_usable_list_starts_nothing(bench, given, words):
    bench.define(flow({"pay": PAY, "reserve": RESERVE}))
    answer = bench.api("POST", "/runs", {"id": "r", "workflow": "w", "input": given})
    assert answer.status == 422
    [message] = answer.json["errors"]["input.lines"]
    assert "`for_each` of step reserve" in message
    assert words in message
    assert bench.get("/runs")["total"] == 0


def test_a_list_from_an_earlier_step_that_is_no_list_asks_a_person(bench, destination):
    destination.on("POST /pay", reply(201, {"id": "p", "parcels": 3}))
    steps = {"pay": PAY, "ship": {"for_each": "{{ steps.pay.result }}", "adapter": "deliver"}}
    bench.define(flow(steps, pay={"result": "{{ reply.json.parcels }}"})).start("w")
    bench.work()
    step = bench.step("r/ship")
    assert step["dead"]
    assert "for_each: it must give a list, and this gave a number" in step["claim"]


def test_a_missing_result_leaves_no_shorter_list(bench, destination):
    destination.on("POST /hold", reply(201, {"id": "a", "price": 5}), hang_up)
    pay = {**PAY, "input": {"sum": "{{ steps.reserve.results | sum }}"}}
    hold = {"result": "{{ reply.json.price }}", "concurrency": 1}
    bench.define(flow({"reserve": RESERVE, "pay": pay}, hold=hold)).start("w", input=lines(2))
    bench.work()
    [doubted] = [f"r/{name}" for name, state in states(bench).items() if state == "unknown"]
    bench.act("attach_receipt", doubted, **bench.receipt(doubted, reference="b"))
    bench.work()
    assert bench.step("r/pay")["dead"]
    assert not destination.got("POST /pay")


def test_a_stop_skips_the_unsent_items_and_owes_a_decision_on_the_others(bench, destination):
    destination.on("POST /hold", lambda r: REFUSED if r.json["sku"] == "sku-2" else named_by_key(r))
    destination.on("POST /unhold", named_by_key)
    bench.define(flow({"reserve": RESERVE, "pay": PAY})).start("w", input=lines(2))
    bench.work()
    bench.act("stop", "r")
    [reference] = bench.step("r/reserve.1")["references"]
    assert bench.run()["state"] == "open"
    bench.act("withdraw", "r/reserve.1", reference=reference, reason="Stopped.")
    bench.work()
    assert destination.got("POST /unhold")[0].json == {"id": reference, "sku": "sku-1"}
    assert states(bench) == {
        "reserve.1": "counteracted",
        "reserve.1.withdraw-1": "verified_success",
        "reserve.2": "verified_absence",
        "pay": "skipped",
    }
    assert bench.run()["state"] == "closed"


def test_items_are_released_once_the_work_has_ended(bench, destination, ledger):
    reserve = {**RESERVE, "release": RESERVE["withdraw"]}
    bench.define(flow({"reserve": reserve, "pay": PAY})).start("w", input=lines(9))
    bench.work()
    assert [sent.path for sent in destination.received] == ["/hold"] * 9 + ["/pay"] + [
        "/unhold"
    ] * 9
    assert bench.run()["fulfilled"]


def test_a_field_that_a_list_was_made_from_cannot_be_corrected(bench, destination):
    destination.on("POST /hold", named_by_key)
    destination.on("POST /pay", REFUSED)
    pay = {**PAY, "revisable": ["lines", "card"]}
    bench.define(flow({"reserve": RESERVE, "pay": pay}))
    bench.start("w", input={**lines(1), "card": "1"})
    bench.work()
    assert bench.try_to("revise", "r/pay", input={"lines": []}).status == 422
    bench.act("revise", "r/pay", input={"card": "2"})


def test_sensitive_fields_of_items_are_masked_and_purged(bench, destination):
    destination.on("POST /hold", lambda r: reply(201, {"id": "h", "echo": r.json["sku"]}))
    destination.on("POST /pay", created())
    item = {"properties": {"sku": {}}}
    workflow = {"input": {"properties": {"lines": {"items": item}}}, "sensitive": ["lines.sku"]}
    pay = {**PAY, "input": {"all": "{{ steps.reserve.results }}"}}
    steps = {"reserve": RESERVE, "pay": pay}
    bench.define(kept(flow(steps, workflow, hold={"result": "{{ reply.json.echo }}"})))
    bench.start("w", input={"lines": [{"sku": "very-private-1"}]})
    bench.work()
    assert destination.got("POST /pay")[0].json == {"all": ["very-private-1"]}
    for path in ("/runs/r", "/runs/r/steps/reserve.1", "/runs/r/steps/pay", "/steps?q=private"):
        assert "very-private" not in bench.api("GET", path).text
    bench.wait(31 * DAY)
    purge(bench)
    assert b"very-private" not in bench.stored()


@pytest.mark.parametrize("is_stopped", [False, True])
def test_items_sent_in_a_lost_interval_are_found(bench, keeper, ledger, is_stopped):
    steps = {"pay": PAY, "reserve": RESERVE}
    bench.define(flow(steps, pay={"lookup": lookup("pay")}, hold={"lookup": lookup("hold")}))
    bench.start("w", input=lines(3))
    keeper.back_up()
    bench.work(1)
    keeper.restore()
    if is_stopped:
        bench.act("stop", "r")
    keeper.resume()
    bench.work(300)
    assert len(ledger.effects) == 4
    assert {*states(bench).values()} == {"verified_success"}


@pytest.mark.sqlite_only
@pytest.mark.parametrize("concurrency", [1, 8])
@pytest.mark.parametrize("pay", [created(), REFUSED], ids=["fulfilled", "rolled back"])
def test_the_work_grows_with_the_items(bench, destination, monkeypatch, concurrency, pay):
    for name in ("hold", "unhold", "deliver"):
        destination.on(f"POST /{name}", named_by_key)
    destination.on("POST /pay", pay)
    ship = {"for_each": "{{ steps.reserve.references }}", "adapter": "deliver"}
    steps = {"reserve": RESERVE, "ship": ship, "pay": PAY}
    limited = {"concurrency": concurrency}
    bench.define(flow(steps, {"on_rejected": "withdraw"}, hold=limited, deliver=limited))
    bench.start("w", input=lines(60))
    derived, loads, columns_of, load = [], [], journal.columns_of, runs.load
    monkeypatch.setattr(journal, "columns_of", lambda ctx: derived.append(1) or columns_of(ctx))
    monkeypatch.setattr(runs, "load", lambda *given: loads.append(1) or load(*given))
    bench.work()
    assert len(loads) == 1
    assert len(derived) < 20 * 120
    assert bench.run()["state"] == "closed"


@pytest.mark.parametrize("source", [{}, {"for_each": "{{ input.lines }}"}], ids=["step", "list"])
@pytest.mark.parametrize(
    "reader", [{}, {"for_each": "{{ input.lines }}"}], ids=["by step", "by item"]
)
def test_a_lookup_by_input_clears_nothing_that_drew_on_a_lost_read(
    bench, destination, keeper, source, reader
):
    def find(sent):
        paid = [str(each.json["price"]) for each in destination.got("POST /pay")]
        return reply(200, {"data": [{"id": "p"}] * (sent.query["price"][0] in paid)})

    destination.on("POST /hold", *(reply(200, {"id": "q", "price": price}) for price in (5, 6)))
    destination.on("POST /pay", created("p"))
    destination.on("GET /pay", find)
    by_price = {"url": "{{ env('URL') }}/pay", "query": {"price": "{{ input.price }}"}}
    price = "{{ steps.quote.results[0] }}" if source else "{{ steps.quote.result }}"
    steps = {
        "quote": {"adapter": "hold", **source},
        "pay": {"adapter": "pay", "input": {"price": price}, **reader},
    }
    read = {"mode": "read", "http": {"method": "POST"}, "result": "{{ reply.json.price }}"}
    bench.define(flow(steps, hold=read, pay={"lookup": lookup(http=by_price)}))
    bench.start("w", input=lines(1))
    keeper.back_up()
    bench.work(1)
    keeper.restore()
    keeper.resume()
    bench.work(DAY)
    assert len(destination.got("POST /pay")) == 1
    assert bench.count("state=unknown&dead=true") == 1


def test_a_stop_does_not_promise_to_end_a_list_with_an_item_in_doubt(bench, destination):
    destination.on("POST /hold", hang_up)
    bench.define(flow({"reserve": RESERVE, "pay": PAY})).start("w", input=lines(1))
    bench.work()
    declared = action(bench.step("r/reserve"), "stop")["outcomes"]
    bench.act("stop", "r/reserve")
    assert bench.step("r/reserve")["state"] in declared
