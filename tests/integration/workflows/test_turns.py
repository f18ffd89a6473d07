"""`one_at_a_time`: a run waits until earlier runs with the same value have closed."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from app.engine.core import journal
from app.engine.core.engine import Engine
from app.storage.store import Store
from tests.support.definitions import adapter
from tests.support.destination import hang_up, named_by_key
from tests.support.flows import PAY, REFUSED, states
from tests.support.keeping import DAY, kept, purge

pytestmark = pytest.mark.both_databases
TURN = {"one_at_a_time": "{{ input.customer }}", "on_rejected": "close"}
SHOP = json.dumps(
    {
        "adapters": {name: adapter(name) for name in ("pay", "refund", "cancel")},
        "workflows": {
            "create": {**TURN, "steps": {"pay": PAY}},
            "cancel": {**TURN, "steps": {"cancel": {"adapter": "cancel"}}},
        },
    }
)


@pytest.fixture(autouse=True)
def accepting(destination):
    for name in ("pay", "refund", "cancel"):
        destination.on(f"POST /{name}", named_by_key)


def test_a_cancellation_waits_while_the_create_is_in_doubt(bench, destination):
    destination.on("POST /pay", hang_up)
    bench.define(SHOP).start("create", "first", {"customer": 42})
    bench.start("cancel", "second", {"customer": "42"}, who="initiator")
    bench.start("cancel", "other", {"customer": 43})
    bench.work(DAY)
    assert [sent.json["customer"] for sent in destination.got("POST /cancel")] == [43]
    assert bench.count("dead=true") == 1
    assert "Run first" in bench.run("second")["waits"][0]["text"]
    own = bench.api("GET", "/runs/second", who="initiator")
    assert own.json["plain"]["heading"] == "Waiting"
    assert "first" not in own.text
    bench.act("attach_receipt", "first/pay", **bench.receipt("first/pay", reference="p"))
    bench.work()
    assert bench.run("second")["fulfilled"]


def test_runs_of_one_batch_go_in_order_one_after_the_other(bench, destination):
    destination.on("POST /pay", REFUSED, named_by_key)
    inputs = [{"customer": "c", "number": number} for number in range(6)]
    runs = [{"id": f"r-{each['number']}", "workflow": "create", "input": each} for each in inputs]
    bench.define(SHOP).api("POST", "/run-batches", {"runs": runs})
    bench.act("stop", "r-3")
    while claims := bench.claim():
        assert len(claims) == 1
        bench.record(bench.send(claims))
    assert [sent.json["number"] for sent in destination.received] == [0, 1, 2, 4, 5]


def test_a_run_that_is_opened_again_holds_up_new_ones(bench, destination):
    destination.on("POST /refund", hang_up)
    bench.define(SHOP).start("create", "first", {"customer": "c"})
    bench.work()
    [reference] = bench.step("first/pay")["references"]
    bench.act("withdraw", "first/pay", reference=reference, reason="A mistake.")
    bench.start("cancel", "second", {"customer": "c"})
    bench.work(60)
    assert states(bench, "second") == {"cancel": "pending"}


@pytest.mark.parametrize("given", [{}, {"customer": None}, {"customer": " "}])
def test_a_run_without_the_value_is_refused(bench, given):
    answer = bench.define(SHOP).api(
        "POST", "/runs", {"id": "r", "workflow": "create", "input": given}
    )
    assert "one_at_a_time" in answer.json["errors"]["input.customer"][0]


def test_the_value_is_purged_with_the_input(bench):
    bench.define(kept(SHOP)).start("create", input={"customer": "very-private"})
    bench.work()
    bench.wait(31 * DAY)
    purge(bench)
    assert b"very-private" not in bench.stored()
    bench.start("create", "later", {"customer": "very-private"})
    assert states(bench, "later") == {"pay": "ready"}


@pytest.mark.postgresql_only
def test_starts_and_stops_at_the_same_time_leave_one_run_with_the_turn(bench):
    bench.define(SHOP).token("admin")

    def start_and_stop(number):
        bench.start("create", f"r-{number}", {"customer": "c"})
        if number % 4:
            while bench.try_to("stop", f"r-{number}").status != 202:
                pass

    with ThreadPoolExecutor(6) as pool:
        [*pool.map(start_and_stop, range(40))]
    bench.wait(1)
    assert (bench.count("state=ready"), bench.count("state=pending")) == (1, 9)


def test_a_run_whose_closing_could_not_be_saved_keeps_its_turn(bench, monkeypatch):
    def columns_of(ctx):
        if ctx.run.id == "first" and ctx.step.ending:
            raise ZeroDivisionError
        return usual(ctx)

    bench.define(SHOP).start("create", "first", {"customer": "c"})
    bench.start("cancel", "second", {"customer": "c"})
    usual = journal.columns_of
    with monkeypatch.context() as patched:
        patched.setattr(journal, "columns_of", columns_of)
        bench.record(bench.send(bench.claim()))
    assert (bench.run("first")["state"], states(bench, "second")) == ("open", {"cancel": "pending"})
    bench.work(DAY)
    assert bench.run("second")["fulfilled"]


@pytest.mark.sqlite_only
def test_a_turn_that_is_due_ends_no_step_in_a_copy_of_the_store(bench):
    skipped = {**TURN, "steps": {"pay": {**PAY, "when": "{{ false }}"}}}
    shop = json.loads(SHOP)
    shop["workflows"] |= {
        "skip": skipped,
        "timed": {**shop["workflows"]["cancel"], "deadline": "1h"},
    }
    bench.define(json.dumps(shop))
    for workflow in ("create", "skip", "timed"):
        bench.start(workflow, workflow, {"customer": "c"})
    bench.act("stop", "create")  # That closes two runs, and leaves the third to the scheduler.
    bench.engine.store.close()
    copy = shutil.copy(bench.folder / "counterfoil.db", bench.folder / "copy.db")
    bench.engine = Engine(Store(copy), bench.now)
    bench.client.application.extensions["counterfoil"] = bench.engine
    bench.wait(DAY)
    bench.wait(1)
    assert states(bench, "timed") == {"cancel": "pending"}
