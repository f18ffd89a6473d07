"""`on_rejected`: a rejection closes the run, or rolls it back, without a person."""

import shutil

import pytest

from app.engine.core.engine import Engine
from app.storage.store import Store
from tests.support.calls import available
from tests.support.definitions import KEYED, lookup, progress
from tests.support.destination import created, hang_up, named_by_key, reply
from tests.support.flows import APPROVAL, PAY, REFUSED, RESERVE, flow, lines, states
from tests.support.keeping import DAY, run, url

pytestmark = pytest.mark.both_databases
CLOSE, WITHDRAW = {"on_rejected": "close"}, {"on_rejected": "withdraw"}
ORDER = {"reserve": RESERVE, "pay": PAY, "deliver": {"adapter": "deliver"}}


@pytest.fixture(autouse=True)
def accepting(destination):
    for name in ("hold", "unhold", "pay", "refund", "deliver"):
        destination.on(f"POST /{name}", named_by_key)


def undone(destination):
    undoing = (sent for sent in destination.received if sent.path in ("/unhold", "/refund"))
    return [sent.json.get("sku", "payment") for sent in undoing]


def test_a_declined_card_closes_the_run_and_needs_nobody(bench, destination):
    destination.on("POST /pay", REFUSED)
    bench.define(flow({"pay": PAY, "deliver": {"adapter": "deliver"}}, CLOSE)).start("w")
    bench.work()
    run = bench.run()
    assert (run["state"], run["fulfilled"], run["rejected_step"]) == ("closed", False, "pay")
    assert states(bench) == {"pay": "verified_absence", "deliver": "skipped"}
    assert run["plain"]["text"] == "The booking was refused. Reason: Out of stock."
    assert "Reason: Out of stock." in bench.step("r/pay")["claim"]
    assert bench.count("category=review_required") == 0


def test_close_leaves_an_earlier_effect_to_a_person(bench, destination):
    destination.on("POST /deliver", REFUSED)
    bench.define(flow(ORDER, CLOSE)).start("w", input=lines(0))
    bench.work(60)
    assert bench.step("r/pay")["category"] == "compensation_incomplete"
    assert (bench.run()["plain"]["heading"], undone(destination)) == ("Needs review", [])


def test_withdraw_undoes_the_effects_last_first(bench, destination):
    destination.on("POST /deliver", REFUSED)
    bench.define(flow(ORDER, WITHDRAW)).start("w", input=lines(9))
    while claims := bench.claim():
        assert (
            bench.count("dead=true")
            == bench.count("state=resolved&category=compensation_incomplete")
            == 0
        )
        bench.record(bench.send(claims))
    assert undone(destination) == ["payment", *(f"sku-{number}" for number in range(9, 0, -1))]
    assert bench.run()["state"] == "closed"
    assert bench.run()["plain"]["text"].endswith("What was done has been undone.")


def test_a_rollback_waits_for_a_doubt(bench, destination):
    answers = {"sku-1": named_by_key, "sku-2": hang_up, "sku-3": lambda _: REFUSED}
    destination.on("POST /hold", lambda sent: answers[sent.json["sku"]](sent))
    bench.define(flow(ORDER, WITHDRAW)).start("w", input=lines(3))
    bench.work(DAY)
    assert undone(destination) == []
    bench.act("attach_receipt", "r/reserve.2", **bench.receipt("r/reserve.2", reference="found"))
    bench.work()
    assert undone(destination) == ["sku-2", "sku-1"]
    assert bench.run()["state"] == "closed"


@pytest.mark.parametrize("workflow", [WITHDRAW, CLOSE])
def test_a_doubt_is_repeated_under_its_key_only_if_it_will_be_withdrawn(
    bench, destination, workflow
):
    first = iter([None])
    destination.on(
        "POST /hold", lambda r: REFUSED if r.json["sku"] == "sku-2" else next(first, created())
    )
    bench.define(flow(ORDER, workflow, hold=KEYED)).start("w", input=lines(2))
    bench.work(60)
    assert states(bench)["reserve.1"] == ("counteracted" if workflow is WITHDRAW else "unknown")


def test_a_rollback_waits_for_queued_work(bench, destination):
    destination.on("POST /pay", created("p"))
    destination.on("GET /pay/p", reply(200, {"status": "open"}), reply(200, {"status": "done"}))
    destination.on("POST /deliver", REFUSED)
    steps = {"pay": PAY, "deliver": {"adapter": "deliver", "needs": []}}
    bench.define(flow(steps, WITHDRAW, pay={"progress": progress("pay")})).start("w")
    bench.work(31)
    assert undone(destination) == []
    bench.work(31)
    assert undone(destination) == ["payment"]


def test_a_rejected_withdrawal_asks_a_person_and_holds_up_the_rest(bench, destination):
    destination.on("POST /deliver", REFUSED)
    destination.on("POST /refund", REFUSED)
    bench.define(flow(ORDER, WITHDRAW)).start("w", input=lines(1))
    bench.work(DAY)
    assert [row["name"] for row in bench.get("/steps?dead=true")["items"]] == ["pay.withdraw-1"]
    assert (bench.run()["plain"]["heading"], undone(destination)) == ("Needs review", ["payment"])
    bench.act("waive", "r/pay.withdraw-1", proceed=False, reason="Refunded by hand.")
    bench.work()
    assert (bench.run()["state"], undone(destination)) == ("closed", ["payment", "sku-1"])


@pytest.mark.parametrize("status", [401, 403])
def test_our_own_credentials_always_ask_a_person(bench, destination, status):
    destination.on("POST /pay", reply(status, {"error": "Bad key"}), REFUSED)
    contract = {"rejected": "{{ reply.status >= 400 and reply.status < 500 }}"}
    bench.define(flow(ORDER, WITHDRAW, pay=contract)).start("w", input=lines(1))
    bench.work(DAY)
    assert (states(bench)["pay"], bench.run()["stopped"]) == ("rejected", False)
    bench.act("retry", "r/pay")
    bench.work()
    assert undone(destination) == ["sku-1"]


def test_a_signal_that_times_out_rolls_the_run_back(bench, destination):
    steps = {"reserve": RESERVE, "approval": APPROVAL, "pay": PAY}
    bench.define(flow(steps, WITHDRAW)).start("w", input=lines(2))
    bench.work(7 * DAY)
    assert (bench.run()["state"], undone(destination)) == ("closed", ["sku-2", "sku-1"])
    assert "did not arrive" in bench.run()["plain"]["text"]


def test_a_stop_by_a_person_withdraws_nothing(bench, destination):
    bench.define(flow({"pay": PAY, "approval": APPROVAL}, WITHDRAW)).start("w")
    bench.work()
    bench.act("stop", "r")
    bench.work(8 * DAY)
    assert undone(destination) == []


def test_a_late_401_does_not_turn_a_newer_one_into_a_rejection(bench, destination):
    destination.on("POST /pay", reply(401, {"error": "Bad key"}))
    destination.on("GET /pay", reply(200, {"data": []}))
    contract = {"rejected": "{{ reply.status == 401 }}", "lookup": lookup("pay")}
    bench.define(flow({"pay": PAY}, WITHDRAW, pay=contract)).start("w")
    late = bench.send(bench.claim())
    bench.work(DAY)
    assert len(destination.got("POST /pay")) == 2
    bench.record(late)
    assert (states(bench)["pay"], bench.run()["stopped"]) == ("rejected", False)


def test_nobody_can_risk_a_duplicate_of_a_step_that_is_being_rolled_back(bench, destination):
    destination.on("POST /hold", lambda sent: REFUSED if sent.json["sku"] == "sku-2" else None)
    bench.define(flow(ORDER, WITHDRAW)).start("w", input=lines(2))
    bench.work(DAY)
    step = bench.step("r/reserve.1")
    assert step["state"] == "unknown"
    assert "risk_duplicate" not in available(step)


@pytest.mark.sqlite_only
def test_a_separate_copy_lists_the_effects_that_it_will_not_roll_back(bench, destination):
    destination.on("POST /pay", REFUSED)
    destination.on("POST /unhold", REFUSED)
    bench.define(flow(ORDER, WITHDRAW)).start("w", input=lines(2))
    bench.work()
    bench.engine.store.close()
    copy = url(shutil.copy(bench.engine.store.file, bench.folder / "copy.db"))
    run(copy, "restore", "--in-place", "--as-new", "--keep-access")
    bench.engine = Engine(Store(copy), bench.now)
    bench.client.application.extensions["counterfoil"] = bench.engine
    bench.work(DAY)
    assert bench.step("r/reserve.1")["category"] == "compensation_incomplete"


def test_after_a_restore_a_write_that_builds_on_a_lost_rollback_asks_a_person(
    bench, destination, keeper
):
    destination.on("POST /pay", REFUSED, created())
    for name in ("pay", "deliver"):
        destination.on(f"GET /{name}", reply(200, {"data": []}))
    lookups = {name: {"lookup": lookup(name)} for name in ("pay", "deliver")}
    bench.define(flow(ORDER, WITHDRAW, **lookups)).start("w", input=lines(1))
    bench.record(bench.send(bench.claim()))
    keeper.back_up()
    bench.work(1)
    assert undone(destination) == ["sku-1"]
    keeper.restore()
    keeper.resume()
    bench.work(DAY)
    assert (len(destination.got("POST /pay")), bench.run()["fulfilled"]) == (1, False)
    assert "rolled the run back" in bench.step("r/pay")["outlook"]
    bench.act("approve", "r/pay", reason="Reserved again by hand.")
    bench.work(60)
    assert bench.run()["fulfilled"]
