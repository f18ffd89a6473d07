"""Rules 10 to 12: stopping, withdrawals, releases and closing."""

import pytest

from tests.support.calls import action, available
from tests.support.definitions import KEYED, adapter, document, lookup, one_step, order
from tests.support.destination import created, hang_up, reply
from tests.support.keys import key_of

pytestmark = pytest.mark.both_databases

REFUSED = reply(422, {"error": "no_such_address"})


@pytest.fixture
def shop(bench, destination):
    """Starts an order in which the named adapters answer as given."""

    def start(definitions=None, **answers):
        for name in ("hold", "unhold", "pay", "refund", "deliver", "notify"):
            destination.on(f"POST /{name}", *answers.get(name, [created(f"{name}-1")]))
        bench.define(definitions or order()).start("w")
        bench.work()

    return start


def claims(bench):
    return {step["name"]: step["ending"] or step["state"] for step in bench.run()["steps"]}


def test_run_that_stops_short_releases_its_hold_and_owes_a_decision(bench, destination, shop):
    shop(deliver=[REFUSED])
    assert bench.run()["held"][0]["references"] == ["hold-1"]
    stop = action(bench.step("r/deliver"), "stop")
    assert "The booking has already been made, and is not undone." in stop["will"]
    bench.act("stop", "r")
    bench.work()
    assert claims(bench) == {
        "hold": "verified_success",
        "hold.release": "verified_success",
        "pay": "verified_success",
        "deliver": "verified_absence",
        "notify": "skipped",
    }
    run = bench.run()
    assert (run["state"], [each["step"] for each in run["keeps_open"]]) == ("open", ["pay"])
    assert run["recovery_plan"]["primary"]
    assert [each["step"] for each in run["recovery_plan"]["effects"]] == ["pay", "hold"]
    assert bench.get("/steps?category=compensation_incomplete")["items"][0]["name"] == "pay"
    assert destination.got("POST /refund") == []


@pytest.mark.parametrize(
    ("name", "fields", "ending"),
    [("withdraw", {"reference": "pay-1"}, "counteracted"), ("waive", {"proceed": False}, "waived")],
)
def test_run_closes_once_the_owed_decision_is_made(bench, shop, name, fields, ending):
    shop(deliver=[REFUSED])
    bench.act("stop", "r")
    bench.act(name, "r/pay", reason="Agreed with the customer.", **fields)
    bench.work()
    assert (claims(bench)["pay"], bench.run()["state"]) == (ending, "closed")


def test_withdrawal_is_a_step_with_its_own_key_doubt_and_receipt(bench, destination, shop):
    shop(refund=[hang_up])
    assert bench.try_to("withdraw", "r/pay", reference="other", reason="A mistake.").status == 422
    operation = bench.act("withdraw", "r/pay", reference="pay-1", reason="A mistake.")
    bench.work(3600)
    [refund] = destination.got("POST /refund")
    assert refund.headers["Idempotency-Key"] == key_of("r/pay.withdraw-1")
    assert refund.json == {"charge": "pay-1"}
    assert (claims(bench)["pay"], claims(bench)["pay.withdraw-1"]) == (
        "compensation_incomplete",
        "unknown",
    )
    assert bench.run()["state"] == "open"
    assert "withdraw" not in available(bench.step("r/pay"))
    assert bench.get(f"/operations/{operation['id']}")["completion"] == "needs_review"

    link = "r/pay.withdraw-1"
    receipt = bench.receipt(link, reference="re-1", target="pay-2")
    assert {*bench.try_to("attach_receipt", link, **receipt).json["errors"]} == {
        "target",
        "resulting_state",
    }
    bench.act(
        "attach_receipt", link, **{**receipt, "target": "pay-1", "resulting_state": "refunded"}
    )
    assert (claims(bench)["pay"], bench.run()["state"]) == ("counteracted", "closed")
    assert bench.get(f"/operations/{operation['id']}")["completion"] == "completed"


def test_withdrawing_the_only_effect_blocks_unsent_dependants(bench, destination, shop):
    shop(deliver=[reply(429, Retry_After=60), created()])
    bench.act("withdraw", "r/pay", reference="pay-1", reason="Cancelled.")
    bench.work(3600)
    assert len(destination.got("POST /deliver")) == 1
    assert bench.step("r/deliver")["dead"]


def test_release_waits_while_a_doubt_is_open_unless_an_operator_asks(bench, destination, shop):
    shop(pay=[hang_up])
    bench.act("stop", "r")
    bench.work(3600)
    assert (claims(bench)["pay"], destination.got("POST /unhold")) == ("unknown", [])
    bench.act("withdraw", "r/hold", who="operator", reference="hold-1", reason="Stock is short.")
    bench.work()
    assert claims(bench)["hold.release"] == "verified_success"


def test_release_that_is_refused_keeps_the_run_open_until_waived(bench, shop):
    shop(unhold=[REFUSED])
    assert (claims(bench)["hold"], bench.run()["state"]) == ("compensation_incomplete", "open")
    bench.act("waive", "r/hold.release", reason="It lapses by itself.", proceed=True)
    assert (claims(bench)["hold"], bench.run()["state"]) == ("waived", "closed")


@pytest.mark.parametrize(
    ("name", "fields", "ending"),
    [
        ("withdraw", {"reference": "x-2"}, "duplicate_repaired"),
        ("waive", {"proceed": True}, "waived"),
    ],
)
def test_duplicate_is_repaired_or_waived(bench, destination, name, fields, ending):
    destination.on("POST /book", hang_up)
    destination.on("GET /book", reply(200, {"data": [{"id": "x-1"}, {"id": "x-2"}]}))
    destination.on("POST /cancel", created("c-1"))
    bench.define(one_step(lookup=lookup())).start("w")
    bench.work(5)
    bench.act(name, "r/book", reason="One is enough.", **fields)
    bench.work()
    assert (claims(bench)["book"], bench.run()["state"]) == (ending, "closed")


def test_stop_ends_repeats_and_not_lookups(bench, destination):
    destination.on("POST /book", hang_up)
    destination.on("GET /book", reply(200, {"data": []}))
    bench.define(one_step(**KEYED, lookup=lookup())).start("w")
    bench.work()
    bench.act("stop", "r/book")
    bench.work(30)
    assert claims(bench) == {"book": "unknown"}
    bench.work(3600)
    assert claims(bench) == {"book": "verified_absence"}
    assert len(destination.got("POST /book")) == 1


def test_deadline_stops_writes_keeps_doubt_and_blocks_no_withdrawal(bench, shop):
    shop(order({"deadline": "1h"}), deliver=[hang_up])
    bench.work(7200)
    assert (claims(bench)["deliver"], claims(bench)["notify"]) == ("unknown", "skipped")
    bench.act("withdraw", "r/pay", reference="pay-1", reason="Too late.")
    bench.work()
    assert claims(bench)["pay"] == "counteracted"


def test_proceeding_does_not_invent_the_reference_that_a_later_step_needs(bench, destination, shop):
    shop(pay=[hang_up])
    later = action(bench.step("r/pay"), "accept_uncertainty")["review"][-1]
    assert "Step deliver reads from this one" in later["sentences"][-1]
    bench.act("accept_uncertainty", "r/pay", reason="A regular customer.", proceed=True)
    bench.work(3600)
    assert (claims(bench)["deliver"], destination.got("POST /deliver")) == ("pending", [])
    bench.act("attach_receipt", "r/pay", **bench.receipt("r/pay", reference="pay-9"))
    bench.work()
    assert destination.got("POST /deliver")[0].json["paid"] == "pay-9"


@pytest.mark.parametrize(("proceed", "notify"), [(True, "verified_success"), (False, "skipped")])
def test_waiver_says_whether_later_steps_proceed(bench, shop, proceed, notify):
    shop(deliver=[REFUSED])
    bench.act("waive", "r/deliver", reason="Collected in person.", proceed=proceed)
    bench.work()
    assert (claims(bench)["deliver"], claims(bench)["notify"]) == ("waived", notify)


def test_branches_go_on_without_each_other_and_join(bench, destination):
    destination.on("POST /a", hang_up)
    destination.on("POST /b", created())
    steps = {
        "a": {"adapter": "a"},
        "b": {"adapter": "b", "needs": []},
        "c": {"adapter": "b", "needs": ["a", "b"]},
    }
    bench.define(document({"a": adapter("a"), "b": adapter("b")}, steps)).start("w")
    bench.work(60)
    assert claims(bench) == {"a": "unknown", "b": "verified_success", "c": "pending"}


@pytest.mark.parametrize(
    ("answer", "way_out", "fulfilled"),
    [(reply(500), "accept_uncertainty", False), (reply(422, {"error": "No."}), "waive", True)],
)
def test_run_is_not_fulfilled_while_its_effect_may_have_been_withdrawn(
    bench, destination, answer, way_out, fulfilled
):
    destination.on("POST /book", created("x-1"))
    destination.on("POST /cancel", answer)
    bench.define(one_step()).start("w")
    bench.work()
    bench.act("withdraw", "r/book", reference="x-1", reason="Not wanted.")
    bench.work()
    bench.act(way_out, "r/book.withdraw-1", reason="Enough.", proceed=False)
    assert (bench.run()["state"], bench.run()["fulfilled"]) == ("closed", fulfilled)
